// Package soak keeps real nodes under a steady load on a bounded data set, and checks that
// nothing they hold grows with time. It reads /proc, so it runs on Linux.
package soak
