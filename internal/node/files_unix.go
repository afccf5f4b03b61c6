//go:build unix

package node

import (
	"math"
	"syscall"
)

// openFilesLimit reads the soft limit, which Go has raised as far as the hard one allows.
func openFilesLimit() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}
