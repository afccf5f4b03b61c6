#include "go_asm.h"
#include "textflag.h"

// These are the loops of lookup.go, which checks that the batch is not empty, that there is
// an entry, and that a key can be read at each value. No cell is above the count of entries.

// Columns have left the cache by the time that they are encoded. A prefetch may point anywhere.
#define AHEAD 1024

// INDEX_IN turns a masked hash into the index that its cell has, or 0.
#define INDEX_IN(table, hash) \
	MOVL (table)(hash*4), hash \
	SUBL $1, hash              \
	ADCL $0, hash

// NOTE_MISS shifts a bit into AX, which is 1 unless difference is 0.
#define NOTE_MISS(difference) \
	NEGQ difference \
	ADCQ AX, AX

TEXT ·lookUpWordsAssembly(SB), NOSPLIT, $0-112
	MOVQ batch_base+0(FP), SI
	MOVQ batch_len+8(FP), CX
	MOVQ indexes_base+24(FP), DI
	MOVQ table_base+48(FP), R8
	MOVQ table_len+56(FP), R9
	DECQ R9
	MOVQ entries_base+72(FP), R10
	MOVQ seed+96(FP), R11
	MOVQ $0x9e3779b97f4a7c15, DX
	XORL AX, AX

word:
	PREFETCHT0 AHEAD(SI)(CX*8)
	MOVQ  -8(SI)(CX*8), BX
	MOVQ  BX, R12
	XORQ  R11, R12
	MULXQ R12, R12, R13
	XORQ  R13, R12
	ANDQ  R9, R12
	INDEX_IN(R8, R12)
	MOVL  R12, -4(DI)(CX*4)
	XORQ  (R10)(R12*8), BX
	NOTE_MISS(BX)
	DECQ  CX
	JNZ   word
	MOVQ  AX, missed+104(FP)
	RET

TEXT ·lookUpBytesAssembly(SB), NOSPLIT, $8-160
	MOVQ data_base+0(FP), SI
	MOVQ ends_base+24(FP), R8
	MOVQ ends_len+32(FP), CX
	MOVQ indexes_base+48(FP), DI
	MOVQ table_base+72(FP), R9
	MOVQ table_len+80(FP), AX
	DECQ AX
	MOVQ AX, mask-8(SP)
	MOVQ keys_base+96(FP), R10
	MOVQ shapes+120(FP), R11
	MOVQ start+128(FP), BX
	MOVL $const_keyBytes, R15
	XORL AX, AX

	// CX counts up to zero.
	LEAQ (R8)(CX*4), R8
	LEAQ (DI)(CX*4), DI
	NEGQ CX

value:
	// The key goes in R12 and R13.
	MOVQ    (SI)(BX*1), R12
	MOVQ    8(SI)(BX*1), R13
	MOVL    (R8)(CX*4), R14
	SUBL    BX, R14
	ADDL    R14, BX
	CMPL    R14, R15
	CMOVLHI R15, R14
	IMUL3L  $keyShape__size, R14, R14
	ANDQ    keyShape_headMask(R11)(R14*1), R12
	ANDQ    keyShape_tailMask(R11)(R14*1), R13
	ORQ     keyShape_length(R11)(R14*1), R13

	MOVQ  headSeed+136(FP), DX
	XORQ  R12, DX
	MOVQ  tailSeed+144(FP), R14
	XORQ  R13, R14
	MULXQ R14, R14, DX
	XORQ  DX, R14
	ANDQ  mask-8(SP), R14
	INDEX_IN(R9, R14)
	MOVL  R14, (DI)(CX*4)

	ADDQ R14, R14
	XORQ key_head(R10)(R14*8), R12
	XORQ key_tail(R10)(R14*8), R13
	ORQ  R13, R12
	NOTE_MISS(R12)
	INCQ CX
	JNZ  value
	MOVQ AX, missed+152(FP)
	RET
