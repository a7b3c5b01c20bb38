package main

import "syscall"

// dieWithParent keeps a node from outliving a "dynd dev" that is killed.
func dieWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }
