#include "go_asm.h"
#include "textflag.h"

// This is the loop of pairCoder.encode. The stream is whole words, at least one, and out has
// room for all. BX has the pending bits and CX their count. AX has a word's codes and DX their sum.

#define ADD_PAIR(offset) \
	MOVWLZX offset(SI), R12  \
	MOVQ    (R10)(R12*8), R12 \
	SHRXQ   R12, AX, AX      \
	ORQ     R12, AX          \
	ADDL    R12, DX

TEXT ·encodePairsAssembly(SB), NOSPLIT, $0-65
	MOVQ b+0(FP), DI
	MOVQ out_base+8(FP), R8
	ADDQ bitWriter_at(DI), R8
	MOVQ stream_base+32(FP), R9
	MOVQ stream_len+40(FP), SI
	ADDQ R9, SI
	MOVQ pairs+56(FP), R10
	MOVQ $0x8080808080808080, R11
	MOVQ bitWriter_pending(DI), BX
	MOVL bitWriter_count(DI), CX
	MOVB $0, ok+64(FP)

word:
	// Only pairs of ASCII bytes are within the table.
	SUBQ    $8, SI
	TESTQ   R11, (SI)
	JNZ     done
	MOVWLZX 6(SI), AX
	MOVQ    (R10)(AX*8), AX
	MOVL    AX, DX
	ADD_PAIR(4)
	ADD_PAIR(2)
	ADD_PAIR(0)

	// That leaves the width, or less than zero.
	SUBL $const_allKnown, DX
	JCS  done

	MOVL  DX, R12
	NEGL  R12
	SHRXQ R12, AX, AX
	SHLXQ CX, AX, AX
	ORQ   AX, BX
	ADDL  DX, CX
	MOVQ  BX, (R8)
	MOVL  CX, AX
	ANDL  $56, AX
	SHRXQ AX, BX, BX
	SHRL  $3, AX
	ADDQ  AX, R8
	ANDL  $7, CX
	CMPQ  SI, R9
	JNE   word

	SUBQ out_base+8(FP), R8
	MOVQ R8, bitWriter_at(DI)
	MOVQ BX, bitWriter_pending(DI)
	MOVL CX, bitWriter_count(DI)
	MOVB $1, ok+64(FP)

done:
	RET
