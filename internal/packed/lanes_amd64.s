#include "go_asm.h"
#include "textflag.h"

#define EACH_LANE(word, x, y) MOVQ $word, AX; VMOVQ AX, x; VPBROADCASTQ x, y

#define BYTE_OF(lane, to) MOVQ lane(R8), to; ADDQ R12, to; SHRQ $3, to

// func decodeLanes(dst, section []uint64, start int64, fields []uint64, count int, singles bool) bool
TEXT ·decodeLanes(SB), NOSPLIT, $0-97
	MOVQ         dst_base+0(FP), DI
	MOVQ         dst_len+8(FP), CX
	MOVQ         section_base+24(FP), SI
	MOVQ         start+48(FP), R12
	VMOVQ        R12, X10
	VPBROADCASTQ X10, Y10
	MOVQ         $7, AX
	VMOVQ        AX, X11
	VPBROADCASTQ X11, Y11
	MOVQ         $0x4330000000000000, AX // 2^52, whose low bits then hold a code
	VMOVQ        AX, X12
	VPBROADCASTQ X12, Y12
	VPXOR        Y13, Y13, Y13
	VPXOR        Y14, Y14, Y14
	EACH_LANE(0x8000000000000000, X8, Y8)
	EACH_LANE((0x4330000000000000+const_singleOffset), X9, Y9)
	MOVBQZX      singles+88(FP), R13
	MOVQ         fields_base+56(FP), R8  // the first three fields
	MOVQ         count+80(FP), DX
	SHLQ         $3, DX
	LEAQ         (R8)(DX*2), R9
	ADDQ         DX, R9                  // and the other three

next:
	BYTE_OF(0, AX)                       // four loads are quicker than a gather
	BYTE_OF(8, BX)
	BYTE_OF(16, R10)
	BYTE_OF(24, R11)
	VMOVQ        (SI)(AX*1), X3
	VMOVHPS      (SI)(BX*1), X3, X3
	VMOVQ        (SI)(R10*1), X2
	VMOVHPS      (SI)(R11*1), X2, X2
	VINSERTI128  $1, X2, Y3, Y3
	VPADDQ       (R8), Y10, Y0
	VPAND        Y11, Y0, Y0
	VPSRLVQ      Y0, Y3, Y3
	VPAND        (R8)(DX*1), Y3, Y3      // the codes
	VMOVDQU      (R8)(DX*2), Y4
	VPCMPGTQ     Y3, Y4, Y4              // the marks
	VPOR         Y12, Y3, Y3
	VADDPD       (R9), Y3, Y3            // the integers
	VMOVUPD      (R9)(DX*2), Y5
	VMULPD       Y5, Y3, Y6              // from here as in quotient
	VMOVAPD      Y3, Y7
	VFNMADD231PD (R9)(DX*1), Y6, Y3
	VFMADD231PD  Y5, Y3, Y6
	TESTQ        R13, R13
	JZ           store
	VANDNPD      Y7, Y8, Y0              // from here as in cell
	VADDPD       Y9, Y0, Y0
	VPSLLQ       $const_singleShift, Y0, Y0
	VANDPD       Y7, Y8, Y1
	VORPD        Y1, Y0, Y0
	VCMPPD       $0x04, Y14, Y7, Y1
	VANDPD       Y1, Y0, Y0
	VBLENDVPD    Y5, Y0, Y6, Y6

store:
	VPOR         Y4, Y6, Y6
	VPOR         Y4, Y13, Y13
	VMOVDQU      Y6, (DI)
	ADDQ         $32, DI
	ADDQ         $32, R8
	ADDQ         $32, R9
	SUBQ         $4, CX
	JG           next
	VPTEST       Y13, Y13
	SETNE        ret+96(FP)
	VZEROUPPER
	RET

// func encodeLanes(dst []int64, cells, power, inverse []float64, narrow, singles bool)
TEXT ·encodeLanes(SB), NOSPLIT, $0-98
	MOVQ dst_base+0(FP), DI
	MOVQ dst_len+8(FP), CX
	MOVQ cells_base+24(FP), SI
	MOVQ power_base+48(FP), R8
	MOVQ inverse_base+72(FP), R9
	EACH_LANE(0x4338000000000000, X10, Y10) // 1.5 times 2^52: adding it rounds, and leaves the integer in the low bits
	EACH_LANE(0x4320000000000000, X11, Y11) // 2^51, below which that holds
	EACH_LANE(0x8000000000000000, X12, Y12) // the sign's bit, and unsure
	EACH_LANE(const_singleOffset, X8, Y8)
	EACH_LANE((255<<23), X9, Y9)            // the integer of an infinity
	VPXOR Y13, Y13, Y13
	MOVB narrow+96(FP), DX
	MOVB singles+97(FP), R10
	XORQ BX, BX

next:
	VMOVUPD      (SI)(BX*8), Y0
	VMOVUPD      (R8)(BX*8), Y1
	VMOVUPD      (R9)(BX*8), Y2
	VMULPD       Y1, Y0, Y3
	VANDNPD      Y3, Y12, Y4
	VCMPPD       $0x11, Y11, Y4, Y4 // less, which NaN is not
	VADDPD       Y10, Y3, Y3
	VPSUBQ       Y10, Y3, Y5        // the integers
	VSUBPD       Y10, Y3, Y3
	VMULPD       Y2, Y3, Y6         // from here as in quotient
	VFNMADD231PD Y1, Y6, Y3
	VFMADD231PD  Y2, Y3, Y6
	TESTB        DX, DX
	JZ           compare
	VCVTPD2PSY   Y6, X6
	VCVTPS2PD    X6, Y6

compare:
	VPCMPEQQ     Y0, Y6, Y6
	VPAND        Y4, Y6, Y6
	VBLENDVPD    Y6, Y5, Y12, Y5
	TESTB        R10, R10
	JZ           store
	VANDNPD      Y0, Y12, Y3        // from here as in integer
	VPSRLQ       $const_singleShift, Y3, Y4
	VPSLLQ       $const_singleShift, Y4, Y6
	VPCMPEQQ     Y3, Y6, Y6         // no bit is lost
	VPSUBQ       Y8, Y4, Y4
	VPCMPGTQ     Y13, Y4, Y7
	VPAND        Y7, Y6, Y6
	VPCMPGTQ     Y4, Y9, Y7
	VPAND        Y7, Y6, Y6         // and it is in range
	VPSUBQ       Y4, Y13, Y7
	VBLENDVPD    Y0, Y7, Y4, Y4     // with its sign
	VBLENDVPD    Y6, Y4, Y12, Y4
	VPCMPEQQ     Y13, Y0, Y7
	VPANDN       Y4, Y7, Y4         // 0 stands for itself
	VBLENDVPD    Y2, Y4, Y5, Y5

store:
	VMOVDQU      Y5, (DI)(BX*8)
	ADDQ         $4, BX
	CMPQ         BX, CX
	JL           next
	VZEROUPPER
	RET
