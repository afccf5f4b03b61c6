package parquet

import "golang.org/x/sys/cpu"

// useAssembly is a variable so that tests can run both ways. The compiler's
// loops have twice the instructions, as they run out of registers.
var useAssembly = cpu.X86.HasBMI2

//go:noescape
func lookUpWordsAssembly(batch []int64, indexes, table []int32, entries []int64, seed uint64) (missed uint64)

// lookUpBytesAssembly has the last value's bit lowest.
//
//go:noescape
func lookUpBytesAssembly(data []byte, ends []uint32, indexes, table []int32, keys []key, shapes *[keyBytes + 1]keyShape, start, headSeed, tailSeed uint64) (missed uint64)
