package toolcache

import "syscall"

// DieWithParent are the attributes that end a server whose test has timed out. They
// also keep Ctrl-C from it, so that the test can end its servers in order.
func DieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
