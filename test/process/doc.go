// Package process tests dynd and dynctl as operators use them: real processes, sockets, disks and signals.
package process
