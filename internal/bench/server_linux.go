package bench

import "syscall"

// dieWithParent covers the case in which this process is killed outright.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
