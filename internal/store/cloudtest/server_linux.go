package cloudtest

import "syscall"

// dieWithParent ends a server whose test has timed out.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
