// The product of six rows by one, two or four registers of columns, for either type.
//
// c is at DI, a at SI and its fourth row at R11, and b at DX. Their pitches in bytes are R8, R9 and R10, and the terms of a are R12 apart.

// A shape names its registers. For each row, it starts with the row's cell of a and a register for that.
// Then it goes through the row's sums, each with its offset, that register, and the register of b.
#define ROW1(start, do, cell, x, b, s) start(cell, x); do(0, x, b, s)
#define ROW2(start, do, cell, x, size, b, c, s, t) ROW1(start, do, cell, x, b, s); do(size, x, c, t)
#define ROW4(start, do, cell, s, t, u, v) ROW2(start, do, cell, Z14, 64, Z28, Z29, s, t); do(128, Z14, Z30, u); do(192, Z14, Z31, v)

#define ONE_WIDE(start, do, x, b, r0, r1, r2, r3, r4, r5) \
	ROW1(start, do, (SI), x, b, r0); ROW1(start, do, (SI)(R9*1), x, b, r1); ROW1(start, do, (SI)(R9*2), x, b, r2); \
	ROW1(start, do, (R11), x, b, r3); ROW1(start, do, (R11)(R9*1), x, b, r4); ROW1(start, do, (R11)(R9*2), x, b, r5)
#define TWO_WIDE(start, do, x, size, b, c, r0, r1, r2, r3, r4, r5, r6, r7, r8, r9, r10, r11) \
	ROW2(start, do, (SI), x, size, b, c, r0, r1); ROW2(start, do, (SI)(R9*1), x, size, b, c, r2, r3); \
	ROW2(start, do, (SI)(R9*2), x, size, b, c, r4, r5); ROW2(start, do, (R11), x, size, b, c, r6, r7); \
	ROW2(start, do, (R11)(R9*1), x, size, b, c, r8, r9); ROW2(start, do, (R11)(R9*2), x, size, b, c, r10, r11)

#define SHAPE_Y1(start, do) ONE_WIDE(start, do, Y14, Y12, Y0, Y1, Y2, Y3, Y4, Y5)
#define SHAPE_Z1(start, do) ONE_WIDE(start, do, Z14, Z12, Z0, Z1, Z2, Z3, Z4, Z5)
#define SHAPE_Y2(start, do) TWO_WIDE(start, do, Y14, 32, Y12, Y13, Y0, Y1, Y2, Y3, Y4, Y5, Y6, Y7, Y8, Y9, Y10, Y11)
#define SHAPE_Z2(start, do) TWO_WIDE(start, do, Z14, 64, Z12, Z13, Z0, Z1, Z2, Z3, Z4, Z5, Z6, Z7, Z8, Z9, Z10, Z11)
#define SHAPE_Z4(start, do) \
	ROW4(start, do, (SI), Z0, Z1, Z2, Z3); ROW4(start, do, (SI)(R9*1), Z4, Z5, Z6, Z7); ROW4(start, do, (SI)(R9*2), Z8, Z9, Z10, Z11); \
	ROW4(start, do, (R11), Z16, Z17, Z18, Z19); ROW4(start, do, (R11)(R9*1), Z20, Z21, Z22, Z23); ROW4(start, do, (R11)(R9*2), Z24, Z25, Z26, Z27)

#define B_Y1 VMOVUPS (DX), Y12
#define B_Z1 VMOVUPS (DX), Z12
#define B_Y2 B_Y1; VMOVUPS 32(DX), Y13
#define B_Z2 B_Z1; VMOVUPS 64(DX), Z13
#define B_Z4 VMOVUPS (DX), Z28; VMOVUPS 64(DX), Z29; VMOVUPS 128(DX), Z30; VMOVUPS 192(DX), Z31

// AX goes down the rows of c, from the one before the first.
#define DOWN(cell, x) ADDQ R8, AX
#define CELL(cell, x) BROADCAST cell, x
#define CLEAR(at, x, b, sum) VXORPS sum, sum, sum
#define LOAD(at, x, b, sum) VMOVUPS at(AX), sum
#define MULTIPLY(at, x, b, sum) FMA231 b, x, sum
#define JOIN(at, x, b, sum) ADD at(AX), sum, sum
#define STORE(at, x, b, sum) VMOVUPS sum, at(AX)

#define RUN(shape, row_of_b, entry, term, store) \
entry: \
	shape(DOWN, CLEAR); CMPQ BX, $const_startFromC; JNE term; MOVQ DI, AX; shape(DOWN, LOAD); \
term: \
	row_of_b; shape(CELL, MULTIPLY); ADDQ R12, SI; ADDQ R12, R11; ADDQ R10, DX; DECQ CX; JNZ term; \
	CMPQ BX, $const_addToC; JNE store; MOVQ DI, AX; shape(DOWN, JOIN); \
store: \
	MOVQ DI, AX; shape(DOWN, STORE); VZEROUPPER; RET

TEXT BLOCK(SB), NOSPLIT, $0-32
	MOVQ   c+0(FP), DI
	MOVQ   a+8(FP), SI
	MOVQ   b+16(FP), DX
	MOVQ   k+24(FP), AX
	IMUL3Q $SIZE, block_cPitch(AX), R8
	IMUL3Q $SIZE, block_aPitch(AX), R9
	IMUL3Q $SIZE, block_bPitch(AX), R10
	IMUL3Q $SIZE, block_aStep(AX), R12
	MOVQ   block_terms(AX), CX
	MOVQ   block_start(AX), BX
	IMUL3Q $SIZE, block_cols(AX), AX
	LEAQ   (SI)(R9*2), R11
	ADDQ   R9, R11
	SUBQ   R8, DI
	CMPQ   AX, $128
	JGT    z4
	JEQ    z2
	CMPQ   AX, $32
	JEQ    y1
	CMPB   ·widest(SB), $0
	JNE    z1
	RUN(SHAPE_Y2, B_Y2, y2, y2term, y2store)
	RUN(SHAPE_Y1, B_Y1, y1, y1term, y1store)
	RUN(SHAPE_Z1, B_Z1, z1, z1term, z1store)
	RUN(SHAPE_Z2, B_Z2, z2, z2term, z2store)
	RUN(SHAPE_Z4, B_Z4, z4, z4term, z4store)
