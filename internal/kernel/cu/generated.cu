// What all generated kernels share. DIVIDING runs a statement that calls `divide`, which gives the same as a / b.

// Hides how a thread's offset was made. The compiler would merge constants into it, and keep each sum in a register.
FUNCTION int opaque(int offset) {
#if __CUDA_ARCH__ >= 800
  PURE_ASSEMBLY("" : "+r"(offset));
#endif
  return offset;
}

// a / b, for matrices that are normalised, which are often mostly zeros. The card's division takes a slow path on a zero.
FUNCTION double share(double a, double b) {
  const double quotient = (a == 0 ? 0x1p-100 : a) / b;
  return a == 0 ? a * quotient : quotient;
}

FUNCTION float share_single(float a, float b) {
  const float quotient = (a == 0 ? 0x1p-30f : a) / b;
  return a == 0 ? a * quotient : quotient;
}

// 1 / b, as the card's own division starts, for b well within the range.
FUNCTION double reciprocal(double b) {
#if __CUDA_ARCH__ >= 800
  double r;
  PURE_ASSEMBLY("rcp.approx.ftz.f64 %0, %1;" : "=d"(r) : "d"(b));
  r = FROM_BITS(BITS_OF(r) | 1);
  const double error = fma(-b, r, 1.0);
  r = fma(r, fma(error, error, error), r);
  return fma(r, fma(-b, r, 1.0), r);
#else
  return 1 / b;
#endif
}

FUNCTION float reciprocal_single(float b) {
#if __CUDA_ARCH__ >= 800
  float r;
  PURE_ASSEMBLY("rcp.approx.ftz.f32 %0, %1;" : "=f"(r) : "f"(b));
  return fma(r, fma(-b, r, 1.0f), r);
#else
  return 1 / b;
#endif
}

#ifdef OPENCL

#define divide share
#define DIVIDING(statement) statement;

#else

#define METHOD __device__ __forceinline__

// Divides with no branch, so that several divisions overlap and those by one divisor share most of their work.
// That rounds correctly unless an exponent is extreme, which it notes. DIVIDING then runs its statement again, with care.
struct Divider {
  bool careful, extreme;

  // May be off by a unit in the last place, which is as much as a product then rounds away.
  METHOD double roughly(double a, double b) {
    if (careful) return share(a, b);
    extreme |= ((unsigned)(BITS_OF(b) >> 32) << 1) - (923u << 21) >= 200u << 21;
    return a * reciprocal(b);
  }

  METHOD double operator()(double a, double b) {
    const double near = roughly(a, b);
    if (careful) return near;
    const unsigned high = (unsigned)(BITS_OF(a) >> 32) << 1;
    extreme |= high - (123u << 21) >= 1800u << 21 & (high | (unsigned)BITS_OF(a)) != 0;
    return copysign(fma(fma(-b, near, a), reciprocal(b), near), near);
  }

  METHOD float roughly(float a, float b) {
    if (careful) return share_single(a, b);
    extreme |= (__float_as_uint(b) << 1) - (102u << 24) >= 50u << 24;
    return a * reciprocal_single(b);
  }

  METHOD float operator()(float a, float b) {
    const float near = roughly(a, b);
    if (careful) return near;
    extreme |= (__float_as_uint(a) << 1) - (27u << 24) >= 200u << 24 & a != 0;
    return copysign(fma(fma(-b, near, a), reciprocal_single(b), near), near);
  }
};

#define DIVIDING(...)         \
  {                           \
    Divider divide = {};      \
    __VA_ARGS__;              \
    if (divide.extreme) {     \
      divide.careful = true;  \
      __VA_ARGS__;            \
    }                         \
  }

#endif
