// Package docs checks the manual's links. Package machines runs its commands.
package docs
