#include "go_asm.h"
#include "textflag.h"

// The loops of float32: those that the headers have for either type, and then its own.

#define SIZE 4
#define LANES 8
#define FRACTION_BITS 23
#define ONE 0x3f800000

#define ADD VADDPS
#define SUB VSUBPS
#define MUL VMULPS
#define DIV VDIVPS
#define MIN VMINPS
#define MAX VMAXPS
#define SQRT VSQRTPS
#define ROUND VROUNDPS
#define COMPARE VCMPPS
#define FMA213 VFMADD213PS
#define FMA231 VFMADD231PS
#define FMS231 VFMSUB231PS
#define BROADCAST VBROADCASTSS
#define ADD_BITS VPADDD
#define SUB_BITS VPSUBD
#define SHIFT_RIGHT VPSRLD

#define EXACT ·exact32
#define DOT ·dot32
#define ADD_SCALED ·addScaled32
#define LOG ·log32
#define BLOCK ·block32
#define LEAST ·least32
#define GREATEST ·greatest32
#define FILL ·fill32
#define SPREAD ·spread32
#define INTERLEAVE ·interleave32

#define FROM_DOUBLE(from, x) VMOVSD from, x; VCVTSD2SS x, x, x
#define TO_DOUBLE(x) VCVTSS2SD x, x, x
#define HALVE_TO_DOUBLES VEXTRACTF128 $1, Y0, X1; VCVTPS2PD X0, Y0; VCVTPS2PD X1, Y1; VADDPD Y1, Y0, Y0
#define ACROSS(op, x) VPERMILPD $1, x, X1; op X1, x, x; VMOVSHDUP x, X1; op X1, x, x
#define LOG_SERIES VMOVUPS FIGURE(13), Y5; VMOVUPS FIGURE(14), Y6
#define TWO_COLUMNS(a, b) VUNPCKLPD b, a, Y0; VUNPCKHPD b, a, Y1; VMOVUPS Y0, (DI); VMOVUPS Y1, (DI)(DX*1); LEAQ (DI)(DX*2), DI
#define TRANSPOSE \
	HALVES(SI, R10, X0, Y0); HALVES(BX, R11, X1, Y1); HALVES(R8, R12, X2, Y2); HALVES(R9, R13, X3, Y3); \
	VUNPCKLPS Y1, Y0, Y4; VUNPCKLPS Y3, Y2, Y5; VUNPCKHPS Y1, Y0, Y6; VUNPCKHPS Y3, Y2, Y7; TWO_COLUMNS(Y4, Y5); TWO_COLUMNS(Y6, Y7)

#include "loops_amd64.h"
#include "block_amd64.h"

// Folds each row of x, at SI, into Y0 and from there into a cell of dst. It starts with the last register of the row,
// which is at R8 and has the lanes of Y15. A row has R9 bytes.
#define EACH_ROW(start, step, end) \
	MOVQ dst_base+0(FP), DI; MOVQ dst_len+8(FP), CX; MOVQ x_base+24(FP), SI; MOVQ width+48(FP), R9; MOVQ last+56(FP), AX; \
	VMOVUPS (AX), Y15; LEAQ -1(R9), R8; ANDQ $-8, R8; SHLQ $2, R9; \
row: \
	VMASKMOVPS (SI)(R8*4), Y15, Y0; start; MOVQ R8, AX; SUBQ $8, AX; JLT done; \
loop: \
	VMOVUPS (SI)(AX*4), Y2; step; SUBQ $8, AX; JGE loop; \
done: \
	end; VMOVSS X0, (DI); ADDQ $4, DI; ADDQ R9, SI; DECQ CX; JNZ row; VZEROUPPER; RET

#define ADDEND(offset, sum) ADD offset(SI)(AX*4), sum, sum

TEXT ·sum32(SB), NOSPLIT, $0-32
	MOVQ x_base+0(FP), SI
	MOVQ x_len+8(FP), CX
	TOTAL(ADDEND)
	MOVSD X0, ret+24(FP)
	RET

TEXT ·widen(SB), NOSPLIT, $0-48
	MOVQ dst_base+0(FP), DI
	MOVQ dst_len+8(FP), CX
	MOVQ src_base+24(FP), SI
	XORQ AX, AX

loop:
	VCVTPS2PD (SI)(AX*4), Y0
	VMOVUPD   Y0, (DI)(AX*8)
	NEXT(4)
	RET

TEXT ·narrow(SB), NOSPLIT, $0-48
	MOVQ dst_base+0(FP), DI
	MOVQ dst_len+8(FP), CX
	MOVQ src_base+24(FP), SI
	XORQ AX, AX

loop:
	VCVTPD2PSY (SI)(AX*8), X0
	VMOVUPS    X0, (DI)(AX*4)
	NEXT(4)
	RET

#define TERM(i) FMA213 FIGURE(i), Y0, Y3

// With a = k ln 2 + r, exp(a) is 2^k times the Taylor series in r. The power comes as two factors, so that the result can overflow
// or be subnormal. Lanes whose result is 0 compute on 0, since some processors are slow to underflow.
TEXT ·exp32(SB), NOSPLIT, $0-56
	MOVQ    dst_base+0(FP), DI
	MOVQ    dst_len+8(FP), CX
	MOVQ    a_base+24(FP), SI
	MOVQ    figures+48(FP), DX
	VMOVUPS FIGURE(1), Y14
	XORQ    AX, AX

loop:
	MIN          (SI)(AX*4), Y14, Y0 // keeps NaN
	COMPARE      $0x11, FIGURE(0), Y0, Y4
	VANDNPS      Y0, Y4, Y0
	VMOVUPS      FIGURE(3), Y1
	FMA231       FIGURE(2), Y0, Y1   // has k in its last bits
	SUB          FIGURE(3), Y1, Y2   // k
	VFNMADD231PS FIGURE(4), Y2, Y0
	VFNMADD231PS FIGURE(5), Y2, Y0   // r
	VMOVUPS      FIGURE(12), Y3
	TERM(11); TERM(10); TERM(9); TERM(8); TERM(7); TERM(6); TERM(6)
	VPSRLD       $1, Y1, Y2
	VPSUBD       Y2, Y1, Y1
	VPSLLD       $23, Y1, Y1
	VPSLLD       $23, Y2, Y2
	VPADDD       FIGURE(6), Y1, Y1
	VPADDD       FIGURE(6), Y2, Y2
	MUL          Y1, Y3, Y3
	MUL          Y2, Y3, Y3
	VANDNPS      Y3, Y4, Y3
	VMOVUPS      Y3, (DI)(AX*4)
	NEXT(8)
	RET

#define FOLD(op) VEXTRACTF128 $1, Y0, X1; op X1, X0, X0; ACROSS(op, X0)
#define NOTHING
#define SUM_STEP ADD Y2, Y0, Y0
#define DOT_START VMASKMOVPS (DX)(R8*4), Y15, Y1; MUL Y1, Y0, Y0
#define DOT_STEP FMA231 (DX)(AX*4), Y2, Y0
#define DOT_END FOLD(ADD); LEAQ (DX)(R10*4), DX

TEXT ·rowSums(SB), NOSPLIT, $0-64
	EACH_ROW(NOTHING, SUM_STEP, FOLD(ADD))

TEXT ·rowDots(SB), NOSPLIT, $0-96
	MOVQ y_base+64(FP), DX
	MOVQ yPitch+88(FP), R10
	EACH_ROW(DOT_START, DOT_STEP, DOT_END)

// The row's first cell fills the lanes past its end. Y3 marks the lanes that have met a NaN.
#define EXTREME_START VBROADCASTSS (SI), Y1; VBLENDVPS Y15, Y0, Y1, Y0; COMPARE $3, Y0, Y0, Y3
#define EXTREME_STEP(op) op Y2, Y0, Y0; COMPARE $3, Y2, Y2, Y2; VORPS Y2, Y3, Y3
#define EXTREME_END(op) FOLD(op); VTESTPS Y3, Y3; JZ ordered; VPCMPEQD X0, X0, X0; ordered: NOP

TEXT ·rowLeast(SB), NOSPLIT, $0-64
	EACH_ROW(EXTREME_START, EXTREME_STEP(MIN), EXTREME_END(MIN))

TEXT ·rowGreatest(SB), NOSPLIT, $0-64
	EACH_ROW(EXTREME_START, EXTREME_STEP(MAX), EXTREME_END(MAX))
