//go:build !linux

package harness

import "syscall"

// diesWithParent has no means here: only Linux can signal a process when its parent ends.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }
