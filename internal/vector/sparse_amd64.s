#include "textflag.h"

// Each step takes one entry: its weight is broadcast to Y4, and BX points at its row of x.
#define ENTRY MOVLQSX (R8)(AX*4), BX; IMULQ R10, BX; ADDQ SI, BX; VBROADCASTSS (R9)(AX*4), Y4
#define AGAIN(label) INCQ AX; CMPQ AX, CX; JLT label
#define PUT(offset, sum) VADDPS offset(DI), sum, sum; VMOVUPS sum, offset(DI)

// Sums in registers, for 32 cells of dst at a time and then for the eight, or the last few, that Y15 marks.
TEXT ·addSingleRows(SB), NOSPLIT, $0-112
	MOVQ     dst_base+0(FP), DI
	MOVQ     dst_len+8(FP), DX
	MOVQ     x_base+24(FP), SI
	MOVQ     rows_base+48(FP), R8
	MOVQ     rows_len+56(FP), CX
	MOVQ     weights_base+72(FP), R9
	MOVQ     first+96(FP), BX
	MOVQ     last+104(FP), R11
	MOVQ     DX, R10
	SHLQ     $2, R10
	IMULQ    R10, BX
	SUBQ     BX, SI
	VPCMPEQD Y15, Y15, Y15

block:
	XORQ   AX, AX
	VXORPS Y0, Y0, Y0
	CMPQ   DX, $32
	JLT    few
	VXORPS Y1, Y1, Y1
	VXORPS Y2, Y2, Y2
	VXORPS Y3, Y3, Y3

four:
	ENTRY
	VFMADD231PS (BX), Y4, Y0
	VFMADD231PS 32(BX), Y4, Y1
	VFMADD231PS 64(BX), Y4, Y2
	VFMADD231PS 96(BX), Y4, Y3
	AGAIN(four)
	PUT(0, Y0); PUT(32, Y1); PUT(64, Y2); PUT(96, Y3)
	ADDQ        $128, DI
	ADDQ        $128, SI
	SUBQ        $32, DX
	JGT         block
	VZEROUPPER
	RET

few:
	CMPQ    DX, $8
	JGT     one
	VMOVUPS (R11), Y15

one:
	ENTRY
	VMASKMOVPS  (BX), Y15, Y1
	VFMADD231PS Y1, Y4, Y0
	AGAIN(one)
	VMASKMOVPS  (DI), Y15, Y1
	VADDPS      Y1, Y0, Y0
	VMASKMOVPS  Y0, Y15, (DI)
	ADDQ        $32, DI
	ADDQ        $32, SI
	SUBQ        $8, DX
	JGT         block
	VZEROUPPER
	RET
