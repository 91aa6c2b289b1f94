#include "textflag.h"

#define ARGUMENTS(size) \
	MOVQ sums+0(FP), DI; MOVQ a+8(FP), SI; MOVQ b+16(FP), DX; MOVQ aDown+24(FP), R8; MOVQ aAcross+32(FP), R9; MOVQ bDown+40(FP), R10; \
	MOVQ depth+48(FP), CX; MOVQ ahead+56(FP), BX; LEAQ (SI)(BX*size), BX; IMUL3Q $size, R8, R8; LEAQ (R8)(R8*2), R11

#define NEXT_TERM(size) PREFETCHT1 (BX); LEAQ (SI)(R9*size), SI; LEAQ (DX)(R10*size), DX; ADDQ $(4*size), BX; DECQ CX; JNZ loop

// The block is in Y0 to Y11, three to a row, and a row of b in Y12 to Y14.

#define ROW(cell, x, y, z) \
	VBROADCASTSD cell, Y15; VFMADD231PD Y12, Y15, x; VFMADD231PD Y13, Y15, y; VFMADD231PD Y14, Y15, z
#define LOAD(at, x, y, z) VMOVUPD at(DI), x; VMOVUPD at+32(DI), y; VMOVUPD at+64(DI), z
#define STORE(at, x, y, z) VMOVUPD x, at(DI); VMOVUPD y, at+32(DI); VMOVUPD z, at+64(DI)

TEXT ·addDoubles(SB), NOSPLIT, $0-64
	ARGUMENTS(8)
	LOAD(0, Y0, Y1, Y2)
	LOAD(96, Y3, Y4, Y5)
	LOAD(192, Y6, Y7, Y8)
	LOAD(288, Y9, Y10, Y11)

loop:
	VMOVUPD (DX), Y12
	VMOVUPD 32(DX), Y13
	VMOVUPD 64(DX), Y14
	ROW((SI), Y0, Y1, Y2)
	ROW((SI)(R8*1), Y3, Y4, Y5)
	ROW((SI)(R8*2), Y6, Y7, Y8)
	ROW((SI)(R11*1), Y9, Y10, Y11)
	NEXT_TERM(8)

	STORE(0, Y0, Y1, Y2)
	STORE(96, Y3, Y4, Y5)
	STORE(192, Y6, Y7, Y8)
	STORE(288, Y9, Y10, Y11)
	VZEROUPPER
	RET

// In float32 a row has a register and a half. The sums start from 0, and join the block at the end.

#define SINGLE_ROW(cell, x, y) VBROADCASTSS cell, Y15; VFMADD231PS Y12, Y15, x; VFMADD231PS X13, X15, y
#define CLEAR(x, y) VXORPS x, x, x; VXORPS y, y, y
#define JOIN(at, x, y) VADDPS at(DI), x, x; VADDPS at+32(DI), y, y; VMOVUPS x, at(DI); VMOVUPS y, at+32(DI)

TEXT ·addSingles(SB), NOSPLIT, $0-64
	ARGUMENTS(4)
	CLEAR(Y0, X1); CLEAR(Y2, X3); CLEAR(Y4, X5); CLEAR(Y6, X7)

loop:
	VMOVUPS (DX), Y12
	VMOVUPS 32(DX), X13
	SINGLE_ROW((SI), Y0, X1)
	SINGLE_ROW((SI)(R8*1), Y2, X3)
	SINGLE_ROW((SI)(R8*2), Y4, X5)
	SINGLE_ROW((SI)(R11*1), Y6, X7)
	NEXT_TERM(4)

	JOIN(0, Y0, X1); JOIN(48, Y2, X3); JOIN(96, Y4, X5); JOIN(144, Y6, X7)
	VZEROUPPER
	RET
