package sandbox

import "syscall"

// childAttributes keeps Ctrl-C from reaching children before the sandbox stops
// them in order, and ends them even if the sandbox is killed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
