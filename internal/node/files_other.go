//go:build !unix

package node

import "math"

func openFilesLimit() int { return math.MaxInt32 }
