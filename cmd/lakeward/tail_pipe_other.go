//go:build !linux

package main

// awaitClosedOutput cannot tell here, so the next write does.
func awaitClosedOutput() bool { return false }
