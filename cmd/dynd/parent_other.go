//go:build !linux

package main

import "syscall"

// dieWithParent has no means here: only Linux can signal a process when its parent ends.
func dieWithParent(*syscall.SysProcAttr) {}
