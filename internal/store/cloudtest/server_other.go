//go:build !linux

package cloudtest

import "syscall"

func dieWithParent() *syscall.SysProcAttr { return nil }
