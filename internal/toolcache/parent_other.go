//go:build !linux

package toolcache

import "syscall"

// DieWithParent asks for nothing: only Linux ends a process with its parent.
func DieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }
