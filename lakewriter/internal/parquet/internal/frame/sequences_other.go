//go:build !amd64

package frame

var useAssembly = false

func encodeAssembly(*sequenceWriter, []byte, []sequence, *[maxCodes]uint8) { panic("unreachable") }
