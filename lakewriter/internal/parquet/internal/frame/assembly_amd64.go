package frame

import "golang.org/x/sys/cpu"

// useAssembly is a variable so that tests can run both ways. The compiler's
// loops have far more instructions, as they run out of registers.
var useAssembly = cpu.X86.HasBMI2

//go:noescape
func encodeAssembly(w *sequenceWriter, out []byte, sequences []sequence, extraBits *[codesMax]uint8)

//go:noescape
func encodePairsAssembly(b *bitWriter, out, stream []byte, pairs *[pairMask + 1]uint64) (ok bool)
