//go:build !amd64

package frame

var useAssembly = false

func encodeAssembly(*sequenceWriter, []byte, []sequence, *[codesMax]uint8) { panic("unreachable") }

func encodePairsAssembly(*bitWriter, []byte, []byte, *[pairMask + 1]uint64) bool {
	panic("unreachable")
}
