#include "go_asm.h"
#include "textflag.h"

// The loop is key, value, store, and key again, with a number read in line. Other values and
// rarer cases follow it, each under its own label. Every way out passes stop:
//
//	end      the root is closed
//	lend     the general path is to read the value at AT
//	lendKey  the general path is to read the key at AT
//	fault    the general path is to read the whole record
//
// No read checks for the text's end. Each starts at or before the first zero of the padding,
// which no token passes, or within an escape that starts before it, and takes at most 32 bytes.
// Nothing here writes a pointer or calls, so the collector need not know of it.

#define AT     SI  // the next byte of the text
#define ROOT   DI  // what places are counted from
#define FIELD  BX  // the field whose value is read
#define ROW    R8  // the row's bit
#define CELL   R9  // the offset of the row's cell or, in a list, the element's
#define LINK   R10 // the address of the place of the field that is expected next
#define OPEN   R11 // the struct whose members are read
#define LIST   R13 // where the list starts whose elements are being read, or 0
#define VALUES R15 // progress.values
#define HIGH   Y7  // all vectors of strings, ORed
// AX, CX, DX, R12 and R14 hold nothing from one part to the next, unless it says so.

// SPACES has a bit for each byte that is white space.
#define SPACES (1<<' ' | 1<<'\t' | 1<<'\n' | 1<<'\r')

#define TABLE(name) ·scanning+name(SB)

// SPACE passes one byte of white space and goes to again, or else goes to other.
#define SPACE(again, other) \
	MOVBLZX (AT), AX          \
	CMPL    AX, $' '          \
	JHI     other             \
	MOVQ    $SPACES, DX       \
	BTQ     AX, DX            \
	JCC     other             \
	INCQ    AT                \
	JMP     again

// DIFFERS clears the zero flag unless Y0 starts with the field's key.
#define DIFFERS \
	VPCMPEQB  field_key(FIELD), Y0, Y1 \
	VPMOVMSKB Y1, AX                   \
	ANDNL     field_keyBits(FIELD), AX, AX

// HEX adds a digit of a \u escape at CX to AX, which becomes negative if it is not one.
#define HEX(at) \
	MOVBLZX at(CX), R14        \
	MOVBLSX (DX)(R14*1), R14   \
	SHLL    $4, AX             \
	ORL     R14, AX

// func readMembers(c *progress, from stage, root *field, row int, text, source *byte, ahead int) stage
TEXT ·readMembers(SB), NOSPLIT, $24-64
	MOVQ  c+0(FP), DX
	MOVQ  root+16(FP), ROOT
	MOVQ  text+32(FP), AT
	MOVQ  source+40(FP), AX
	ADDQ  ahead+48(FP), AX
	SUBQ  AT, AX
	MOVQ  AX, toAhead-8(SP)
	ADDQ  progress_at(DX), AT
	MOVL  progress_current(DX), FIELD
	ADDQ  ROOT, FIELD
	MOVL  progress_open(DX), OPEN
	ADDQ  ROOT, OPEN
	MOVL  progress_link(DX), LINK
	ADDQ  ROOT, LINK
	MOVQ  progress_values(DX), VALUES
	MOVQ  row+24(FP), CELL
	XORL  ROW, ROW
	BTSQ  CELL, ROW
	SHLQ  $3, CELL
	XORL  LIST, LIST
	VPXOR HIGH, HIGH, HIGH
	VPXOR X6, X6, X6
	CMPQ  from+8(FP), $const_atValue
	JEQ   value
	JMP   after

	PCALIGN $32

key:
	CMPB    (AT), $' '
	JLS     spaceBeforeKey
	MOVL    (LINK), FIELD
	ADDQ    ROOT, FIELD
	VMOVDQU (AT), Y0
	DIFFERS
	JNE     find

	// FIELD has the key at AT. One that comes twice is a fault.
found:
	MOVQ       const_seenOffset(FIELD), AX
	TESTQ      ROW, AX
	JNE        fault
	ORQ        ROW, AX
	MOVQ       AX, const_seenOffset(FIELD)
	MOVQ       toAhead-8(SP), AX
	PREFETCHT0 (AT)(AX*1)
	MOVQ       AT, AX
	SUBQ       text+32(FP), AX
	MOVL       AX, field_keyAt(FIELD)
	LEAQ       field_next(FIELD), LINK
	MOVBLZX    field_keyBytes(FIELD), AX
	ADDQ       AX, AT

value:
	MOVL (AT), AX
	CMPB AL, $' '
	JLS  spaceBeforeValue
	CMPL AX, $0x6c6c756e // null
	JEQ  null
	CMPB field_op(FIELD), $const_opNumber
	JNE  notNumber

	// CX becomes the length, DX the place of the point and R14 the sign.
	VMOVDQU   (AT), X0
	VPADDB    TABLE(scanTables_toLowest), X0, X1
	VPCMPGTB  TABLE(scanTables_lastNumeric), X1, X1
	VPMOVMSKB X1, CX
	TZCNTL    CX, CX
	XORL      R14, R14
	CMPB      AL, $'-'
	SETEQ     R14
	CMPB      CL, field_shortBytes(FIELD)
	JHI       longNumber
	VPCMPEQB  TABLE(scanTables_points), X0, X1
	VPMOVMSKB X1, DX
	BTSL      CX, DX
	TZCNTL    DX, DX
	MOVL      CX, AX
	SHLL      $4, AX
	ADDL      DX, AX
	LEAL      (R14)(AX*2), AX
	SHLL      $5, AX
	LEAQ      ·numberShapes(SB), R12
	ADDQ      AX, R12

	// All that is picked must be digits, and an integer has no point.
	VPSUBB    TABLE(scanTables_zeros), X0, X0
	VPSHUFB   numberShape_digits(R12), X0, X0
	VPADDUSB  TABLE(scanTables_pastNine), X0, X1
	VPMOVMSKB X1, AX
	SUBL      CX, DX
	ANDB      field_whole(FIELD), DL
	MOVBLZX   DL, DX
	ORL       DX, AX
	JNE       lend

	VPMADDUBSW TABLE(scanTables_tens), X0, X0
	VPMADDWD   TABLE(scanTables_hundreds), X0, X0
	VPACKUSDW  X0, X0, X0
	VPMADDWD   TABLE(scanTables_myriads), X0, X0
	VMOVQ      X0, AX
	MOVL       AX, DX
	SHRQ       $32, AX
	IMUL3Q     $100000000, DX, DX
	ADDQ       DX, AX
	CMPQ       AX, numberShape_least(R12)
	JCS        lend

	// Both operands are exact, so the division rounds correctly. Making the integer
	// too costs less than a branch, which keys in any order would defeat.
	VCVTSI2SDQ AX, X6, X0
	VDIVSD     numberShape_divisor(R12), X0, X0
	VMOVQ      X0, DX
	NEGQ       R14
	XORQ       R14, AX
	SUBQ       R14, AX
	CMPB       field_whole(FIELD), $0
	CMOVQEQ    DX, AX
	ADDQ       AT, CX

	// AX is the cell and CX the value's end. What follows shows whether that was all of it.
store:
	MOVQ  AX, const_cellsOffset(FIELD)(CELL*1)
	TESTQ LIST, LIST
	JNE   element
	CMPB  (CX), $','
	JNE   storeLast
	ORQ   ROW, const_presentOffset(FIELD)
	INCQ  VALUES
	LEAQ  1(CX), AT
	JMP   key

storeLast:
	MOVBLZX (CX), AX
	ORL     $0x20, AX // lower case
	CMPL    AX, $'e' // an exponent
	JEQ     lend
	ORQ     ROW, const_presentOffset(FIELD)
	INCQ    VALUES
	MOVQ    CX, AT

after:
	CMPB (AT), $','
	JNE  notComma
	INCQ AT
	JMP  key

notComma:
	CMPB (AT), $'}'
	JNE  spaceAfter

	// A struct has ended, and is now the value just read.
close:
	INCQ AT
	CMPQ OPEN, ROOT
	JEQ  end
	LEAQ field_next(OPEN), LINK
	MOVL field_parent(OPEN), OPEN
	ADDQ ROOT, OPEN
	JMP  after

null:
	TESTQ LIST, LIST
	JNE   lend
	ADDQ  $4, AT
	JMP   after

spaceBeforeKey:
	SPACE(key, fault)

spaceBeforeValue:
	SPACE(value, fault)

spaceAfter:
	SPACE(after, fault)

	// The key in Y0 is not the expected one. It may be that one or two fields are left out.
find:
	MOVL field_next(FIELD), FIELD
	ADDQ ROOT, FIELD
	DIFFERS
	JEQ  found
	MOVL field_next(FIELD), FIELD
	ADDQ ROOT, FIELD
	DIFFERS
	JEQ  found

	// This is keyHash.
	VPCMPEQB  TABLE(scanTables_quotes), Y0, Y1
	VPMOVMSKB Y1, AX
	ANDL      $-2, AX
	TZCNTL    AX, AX
	LEAQ      ·scanning+(scanTables_keyMasks+const_keyBytesMax)(SB), R12
	SUBQ      AX, R12
	MOVQ      (AT), AX
	MOVQ      8(AT), CX
	MOVQ      16(AT), DX
	MOVQ      24(AT), R14
	ANDQ      (R12), AX
	ANDQ      8(R12), CX
	ANDQ      16(R12), DX
	ANDQ      24(R12), R14
	ROLQ      $13, CX
	ROLQ      $26, DX
	ROLQ      $39, R14
	ADDQ      CX, AX
	ADDQ      R14, DX
	ADDQ      DX, AX
	MOVQ      $const_keyHashFactor, DX
	IMULQ     DX, AX
	MOVWLZX   field_shift(OPEN), DX
	SHRXQ     DX, AX, AX
	MOVQ      field_table(OPEN), R12
	LEAQ      (R12)(AX*4), R12

	// The field that is found is expected in this place from now on.
probe:
	MOVL  (R12), CX
	TESTL CX, CX
	JEQ   lendKey
	ADDQ  $4, R12
	LEAQ  (ROOT)(CX*1), FIELD
	DIFFERS
	JNE   probe
	MOVL  CX, (LINK)
	JMP   found

	// AX has the value's first four bytes.
notNumber:
	MOVBLZX field_op(FIELD), DX
	CMPL    DX, $const_opString
	JNE     notString
	CMPB    AL, $'"'
	JNE     lend

	// The text from CX on is copied to R12, a vector at a time, while that is below limit.
	MOVQ field_data(FIELD), DX
	MOVQ (DX), R12
	MOVQ 16(DX), AX
	ADDQ R12, AX
	SUBQ $const_stringRoom, AX
	MOVQ AX, limit-16(SP)
	ADDQ 8(DX), R12
	LEAQ 1(AT), CX

copy:
	CMPQ      R12, limit-16(SP)
	JGE       lend
	VMOVDQU   (CX), Y0
	VPCMPEQB  TABLE(scanTables_quotes), Y0, Y1
	VPCMPEQB  TABLE(scanTables_backslashes), Y0, Y2
	VPMINUB   TABLE(scanTables_lastControls), Y0, Y3
	VPCMPEQB  Y0, Y3, Y3
	VPOR      Y1, Y2, Y1
	VPOR      Y1, Y3, Y1
	VPMOVMSKB Y1, AX
	VPOR      Y0, HIGH, HIGH
	VMOVDQU   Y0, (R12)
	TZCNTL    AX, AX
	JCC       stopped
	ADDQ      $32, CX
	ADDQ      $32, R12
	MOVQ      toAhead-8(SP), AX
	PREFETCHT0 (CX)(AX*1)
	JMP       copy

	// AX bytes on is a quote, a backslash or a control character. Only a whole string changes the length of data.
stopped:
	ADDQ AX, CX
	ADDQ AX, R12
	CMPB (CX), $'"'
	JNE  escape
	MOVQ field_data(FIELD), DX
	MOVQ R12, AX
	SUBQ (DX), AX
	MOVQ AX, 8(DX)
	INCQ CX
	JMP  store

escape:
	CMPB    (CX), $'\\'
	JNE     fault
	MOVBLZX 1(CX), AX
	CMPL    AX, $'u'
	JEQ     codeUnit
	LEAQ    TABLE(scanTables_unescaped), DX
	MOVBLZX (DX)(AX*1), AX
	TESTL   AX, AX
	JEQ     fault
	MOVB    AL, (R12)
	ADDQ    $2, CX
	INCQ    R12
	JMP     copy

codeUnit:
	LEAQ  TABLE(scanTables_hex), DX
	XORL  AX, AX
	HEX(2)
	HEX(3)
	HEX(4)
	HEX(5)
	ADDQ  $6, CX
	CMPL  AX, $0x80
	JCC   twoBytes
	MOVB  AL, (R12)
	INCQ  R12
	JMP   copy

twoBytes:
	CMPL AX, $0x800
	JCC  threeBytes
	MOVL $0x1f3f0000, DX
	MOVL $0xc0800000, R14
	MOVQ $2, size-24(SP)
	JMP  encode

threeBytes:
	CMPL AX, $0xffff
	JHI  fault
	LEAL -0xd800(AX), DX
	CMPL DX, $0x800
	JCS  surrogates
	MOVL $0x0f3f3f00, DX
	MOVL $0xe0808000, R14
	MOVQ $3, size-24(SP)
	JMP  encode

	// DX is the unit less 0xd800. Half a pair is lent.
surrogates:
	CMPL DX, $0x400
	JCC  lend
	CMPW (CX), $0x755c // \u
	JNE  lend
	SHLL $10, DX
	MOVQ DX, highHalf-24(SP)
	LEAQ TABLE(scanTables_hex), DX
	XORL AX, AX
	HEX(2)
	HEX(3)
	HEX(4)
	HEX(5)
	ADDQ $6, CX
	SUBL $0xdc00, AX
	CMPL AX, $0x400
	JCC  lend
	ADDQ highHalf-24(SP), AX
	ADDL $0x10000, AX
	MOVL $0x073f3f3f, DX
	MOVL $0xf0808080, R14
	MOVQ $4, size-24(SP)

	// AX is a code point. DX has where its bits go in UTF-8, first byte highest, and R14 the other bits.
encode:
	PDEPL  DX, AX, AX
	ORL    R14, AX
	BSWAPL AX
	MOVL   AX, (R12)
	ADDQ   size-24(SP), R12
	JMP    copy

	// DX is the op.
notString:
	CMPL DX, $const_opStruct
	JEQ  struct
	CMPL DX, $const_opList
	JEQ  list
	CMPL DX, $const_opBoolean
	JNE  lend

	// Which of the two it is cannot be foreseen, so that takes no branch.
	MOVQ    (AT), DX
	SHLQ    $24, DX
	MOVQ    $0x65736c6166000000, R12 // false
	XORL    R14, R14
	CMPL    AX, $0x65757274          // true
	SETEQ   R14
	CMOVQEQ R12, DX
	CMPQ    DX, R12
	JNE     lend
	LEAQ    5(AT), CX
	SUBQ    R14, CX
	MOVQ    R14, AX
	JMP     store

struct:
	CMPB AL, $'{'
	JNE  lend
	ORQ  ROW, const_presentOffset(FIELD)
	MOVQ FIELD, OPEN
	LEAQ field_first(FIELD), LINK
	INCQ AT

firstKey:
	CMPB (AT), $'"'
	JEQ  key
	CMPB (AT), $'}'
	JEQ  close
	SPACE(firstKey, fault)

	// Elements are read as values of the following field, each into the next of its cells.
list:
	CMPB AL, $'['
	JNE  lend
	MOVQ AT, LIST
	ADDQ $const_fieldBytes, FIELD
	XORL CELL, CELL
	INCQ AT
	CMPB (AT), $']'
	JNE  value
	JMP  closeList

element:
	ADDQ $8, CELL
	MOVQ CX, AT

afterElement:
	CMPB (AT), $','
	JNE  lastElement
	INCQ AT
	CMPQ CELL, $const_listCellBytes
	JCS  value
	JMP  lend

lastElement:
	CMPB (AT), $']'
	JEQ  closeList
	SPACE(afterElement, lend)

closeList:
	SUBQ   $const_fieldBytes, FIELD
	SHRL   $3, CELL
	MOVL   CELL, field_count(FIELD)
	ORQ    ROW, const_presentOffset(FIELD)
	MOVQ   row+24(FP), CELL
	SHLQ   $3, CELL
	XORL   LIST, LIST
	INCQ   AT
	JMP    after

	// Up to 19 digits, one at a time. More may overflow AX, and are lent once they are counted.
	// R14 is the sign, and R12 where the decimals start.
longNumber:
	CMPB    field_shortBytes(FIELD), $const_shortNumberBytes
	JNE     lend
	LEAQ    (AT)(R14*1), CX
	MOVBLZX (CX), AX
	SUBL    $'0', AX
	CMPL    AX, $9
	JHI     lend
	XORL    R12, R12
	TESTL   AX, AX
	JNE     digit
	CMPB    1(CX), $'.'
	JNE     lend

digit:
	INCQ    CX
	MOVBLZX (CX), DX
	SUBL    $'0', DX
	CMPL    DX, $9
	JHI     notDigit
	LEAQ    (AX)(AX*4), AX
	LEAQ    (DX)(AX*2), AX
	JMP     digit

notDigit:
	TESTQ R12, R12
	JNE   fraction
	LEAQ  1(CX), R12
	CMPB  (CX), $'.'
	JEQ   digit

	LEAQ  19(AT)(R14*1), DX
	CMPQ  CX, DX
	JHI   lend
	CMPB  field_whole(FIELD), $0
	JEQ   lend
	TESTQ AX, AX
	JMI   lend
	NEGQ  R14
	XORQ  R14, AX
	SUBQ  R14, AX
	JMP   store

	// The digits and the power of ten are moved to the top of their words and divided. The quotient
	// has at least 62 bits, and its last says whether anything remains, so it rounds correctly.
fraction:
	LEAQ  20(AT)(R14*1), DX
	CMPQ  CX, DX
	JHI   lend
	CMPB  field_whole(FIELD), $0
	JNE   lend
	NEGQ  R12
	ADDQ  CX, R12
	JEQ   lend
	LEAQ  TABLE(scanTables_powers), DX
	MOVQ  (DX)(R12*8), R12
	SHLQ  $11, R14
	BSRQ  AX, DX
	JEQ   lend
	ADDQ  DX, R14
	NOTL  DX
	SHLXQ DX, AX, AX
	BSRQ  R12, DX
	SUBQ  DX, R14
	NOTL  DX
	SHLXQ DX, R12, R12
	MOVQ  AX, DX
	SHRQ  $2, DX
	SHLQ  $62, AX
	DIVQ  R12
	TESTQ DX, DX
	SETNE DL
	ORB   DL, AL

	// R14 has the sign, and what undoes the moves, as the double's top 12 bits.
	VCVTSI2SDQ AX, X6, X0
	VMOVQ      X0, AX
	SUBQ       $62, R14
	SHLQ       $52, R14
	ADDQ       R14, AX
	JMP        store

	// A list is lent as a whole.
lend:
	MOVQ  $const_atValue, CX
	TESTQ LIST, LIST
	JEQ   stop
	MOVQ  LIST, AT
	SUBQ  $const_fieldBytes, FIELD
	JMP   stop

lendKey:
	MOVQ $const_atKey, CX
	JMP  stop

fault:
	MOVQ $const_atFault, CX
	JMP  stop

end:
	MOVQ $const_atEnd, CX

stop:
	MOVQ      c+0(FP), DX
	SUBQ      text+32(FP), AT
	MOVQ      AT, progress_at(DX)
	SUBQ      ROOT, FIELD
	MOVL      FIELD, progress_current(DX)
	SUBQ      ROOT, OPEN
	MOVL      OPEN, progress_open(DX)
	SUBQ      ROOT, LINK
	MOVL      LINK, progress_link(DX)
	MOVQ      VALUES, progress_values(DX)
	VPMOVMSKB HIGH, AX
	ORL       AX, progress_high(DX)
	VZEROUPPER
	MOVQ      CX, ret+56(FP)
	RET
