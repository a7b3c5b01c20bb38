package harness

import "syscall"

// diesWithParent covers the ends that run no cleanup: a test's time-out, a panic, kill -9.
func diesWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
