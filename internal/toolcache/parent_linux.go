package toolcache

import "syscall"

// DieWithParent are the attributes that end a server whose test has timed out.
func DieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
