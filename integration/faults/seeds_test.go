package faults

import (
	"runtime/debug"
	"slices"
)

// defaultSeeds is smaller under the race detector, which makes a run ten times as slow.
func defaultSeeds() uint64 {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return 30
	}
	return 300
}
