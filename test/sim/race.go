//go:build race

package sim

import "runtime"

// Under synctest, Go 1.26 fires a timer that is already due on the thread that meets it,
// with a race context that the whole bubble shares. Two threads doing so at once crash the
// race detector (compare go.dev/issue/78156). It still finds races on one thread,
// since it goes by happens-before and not by overlap.
func init() { runtime.GOMAXPROCS(1) }
