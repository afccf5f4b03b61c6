//go:build !amd64

package parquet

var useAssembly = false

func lookUpWordsAssembly([]int64, []int32, []int32, []int64, uint64) uint64 { panic("unreachable") }

func lookUpBytesAssembly([]byte, []uint32, []int32, []int32, []key, *[keyBytes + 1]keyShape, uint64, uint64, uint64) uint64 {
	panic("unreachable")
}
