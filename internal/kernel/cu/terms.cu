// Products on the matrix units, in the ARITHMETIC that stands before this: 0 for float64, 1 for float32 and 2 for TF32.
// A sum is a Real. A factor's cell becomes a Term, and multiply_add takes those in the places that dialect.cu describes.

#if ARITHMETIC == 0

typedef double Real;
typedef double Term;
FUNCTION Term term(Real x) { return x; }

#else

typedef float Real;

// The units take the 11 leading bits of each factor, and round their sums toward zero.
FUNCTION void multiply_add_tf32(float* d, float a0, float a1, float a2, float a3, float b0, float b1) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(__float_as_uint(a0)), "r"(__float_as_uint(a1)), "r"(__float_as_uint(a2)), "r"(__float_as_uint(a3)),
        "r"(__float_as_uint(b0)), "r"(__float_as_uint(b1)));
#else
  const auto cut = [](float x) { return (double)__uint_as_float(__float_as_uint(x) & 0xffffe000u); };
  double sums[4] = {d[0], d[1], d[2], d[3]};
  multiply_add(sums, cut(a0), cut(a1), cut(a2), cut(a3), cut(b0), cut(b1));
  for (int i = 0; i < 4; i++) d[i] = (float)sums[i];
#endif
}

#if ARITHMETIC == 1

// A float32 as the sum of two numbers that the units can take.
struct __align__(8) Term {
  float high, low;
};

// What is not finite goes into low, beside a high of 1 with its sign. So it meets the other factor once, and never a low of 0.
FUNCTION Term term(float x) {
  const unsigned word = __float_as_uint(x);
  const float high = __uint_as_float(fabs(x) < 0x1.ffcp127f ? (word + 0x1000u) & 0xffffe000u : word & 0xbf800000u);
  return {high, x - high};
}

// The terms are summed apart from d, since rounding d toward zero at each step would add up to a bias.
FUNCTION void multiply_add(float* d, Term a0, Term a1, Term a2, Term a3, Term b0, Term b1) {
  float sums[4] = {};
  multiply_add_tf32(sums, a0.low, a1.low, a2.low, a3.low, b0.high, b1.high);
  multiply_add_tf32(sums, a0.high, a1.high, a2.high, a3.high, b0.low, b1.low);
  multiply_add_tf32(sums, a0.high, a1.high, a2.high, a3.high, b0.high, b1.high);
#pragma unroll
  for (int i = 0; i < 4; i++) d[i] += sums[i];
}

#else

struct Term {
  float high;
};

FUNCTION Term term(float x) {
#if __CUDA_ARCH__ >= 900
  unsigned word;
  asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(word) : "f"(x));
  return {__uint_as_float(word)};
#else
  return {x == x ? __uint_as_float(__float_as_uint(x) + 0x1000u) : x};
#endif
}

FUNCTION void multiply_add(float* d, Term a0, Term a1, Term a2, Term a3, Term b0, Term b1) {
  multiply_add_tf32(d, a0.high, a1.high, a2.high, a3.high, b0.high, b1.high);
}

#endif
#endif
