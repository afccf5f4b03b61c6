#include "go_asm.h"
#include "textflag.h"

// This is the loop of sequenceWriter.encode. There is at least one sequence, and out has
// room for all. BX has the pending bits and CX their count. DI is the writer.

// ADD_BITS is bitWriter.add, with the width in DX.
#define ADD_BITS(value) \
	BZHIL DX, value, R13 \
	SHLXQ CX, R13, R13   \
	ORQ   R13, BX        \
	ADDL  DX, CX

// STEP is stateTable.step for the code in AX, and adds the bits that the state sheds.
#define STEP(table, state) \
	MOVL    (table+stateTable_codes+codeStates_widthBias)(DI)(AX*8), DX   \
	ADDL    state, DX                                                     \
	SHRL    $16, DX                                                       \
	ADD_BITS(state)                                                       \
	SHRXL   DX, state, state                                              \
	ADDL    (table+stateTable_codes+codeStates_nextBias)(DI)(AX*8), state \
	ANDL    $(const_states-1), state                                      \
	MOVBLZX (table+stateTable_next)(DI)(state*1), state

TEXT ·encodeAssembly(SB), NOSPLIT, $0-64
	MOVQ   w+0(FP), DI
	MOVQ   out_base+8(FP), R8
	ADDQ   (sequenceWriter_bits+bitWriter_at)(DI), R8
	MOVQ   sequences_base+32(FP), R9
	MOVQ   sequences_len+40(FP), SI
	IMUL3Q $sequence__size, SI, SI
	ADDQ   R9, SI
	MOVQ   extraBits+56(FP), R14
	MOVQ   (sequenceWriter_bits+bitWriter_pending)(DI), BX
	MOVL   (sequenceWriter_bits+bitWriter_count)(DI), CX
	MOVL   sequenceWriter_literalsState(DI), R10
	MOVL   sequenceWriter_offsetState(DI), R11
	MOVL   sequenceWriter_lengthState(DI), R12

sequence:
	SUBQ    $sequence__size, SI
	MOVBLZX sequence_offsetCode(SI), AX
	STEP(sequenceWriter_offsets, R11)
	MOVBLZX sequence_length(SI), AX
	SUBL    $const_matchBytesMin, AX
	STEP(sequenceWriter_lengths, R12)
	MOVBLZX sequence_literalsCode(SI), AX
	STEP(sequenceWriter_literals, R10)

	MOVBLZX (R14)(AX*1), DX
	ADD_BITS(sequence_literals(SI))
	MOVBLZX sequence_offsetCode(SI), DX
	MOVL    sequence_offset(SI), AX
	ADDL    $const_repeatOffsets, AX
	ADD_BITS(AX)

	MOVQ  BX, (R8)
	MOVL  CX, AX
	ANDL  $56, AX
	SHRXQ AX, BX, BX
	SHRL  $3, AX
	ADDQ  AX, R8
	ANDL  $7, CX
	CMPQ  SI, R9
	JNE   sequence

	SUBQ out_base+8(FP), R8
	MOVQ R8, (sequenceWriter_bits+bitWriter_at)(DI)
	MOVQ BX, (sequenceWriter_bits+bitWriter_pending)(DI)
	MOVL CX, (sequenceWriter_bits+bitWriter_count)(DI)
	MOVL R10, sequenceWriter_literalsState(DI)
	MOVL R11, sequenceWriter_offsetState(DI)
	MOVL R12, sequenceWriter_lengthState(DI)
	RET
