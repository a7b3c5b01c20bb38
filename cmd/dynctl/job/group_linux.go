package job

import "syscall"

// ownGroup also has the kernel kill the command if this process and its watchdog die together.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
