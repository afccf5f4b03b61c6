//go:build !unix

package load

import "time"

// ProcessCPU is not measured here, so the weight follows the budgets and the bytes alone.
func ProcessCPU() time.Duration { return 0 }
