package frame

import "golang.org/x/sys/cpu"

// useAssembly is a variable so that tests can run both ways. The compiler's
// loop has twice the instructions, as it runs out of registers.
var useAssembly = cpu.X86.HasBMI2

//go:noescape
func encodeAssembly(w *sequenceWriter, out []byte, sequences []sequence, extraBits *[maxCodes]uint8)
