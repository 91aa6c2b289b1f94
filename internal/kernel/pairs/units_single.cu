// Products of float32 on the matrix units. Of each eight terms, a lane has numbers 2 * LANE and 2 * LANE + 1.

// A lane's share of 8 x 8 cells of a right factor, and of 16 x 8 cells of a left one.
#if ARITHMETIC == 1
struct __align__(16) Pair {
  float high[2], low[2];
};
FUNCTION Pair pair_of(float first, float second) {
  const Term a = term(first), b = term(second);
  return {{a.high, b.high}, {a.low, b.low}};
}
#else
struct __align__(8) Pair {
  float high[2];
};
FUNCTION Pair pair_of(float first, float second) { return {{term(first).high, term(second).high}}; }
#endif

struct Fragment {
  Term at[4];
};

FUNCTION Fragment fragment_of(float4 x) { return {{term(x.x), term(x.y), term(x.z), term(x.w)}}; }

// What shared memory keeps of a fragment, and the way back.
#if ARITHMETIC == 1
FUNCTION float4 parked(float4 x) { return x; }
FUNCTION Fragment unparked(float4 x) { return fragment_of(x); }
#else
FUNCTION float4 parked(float4 x) { return {term(x.x).high, term(x.y).high, term(x.z).high, term(x.w).high}; }
FUNCTION Fragment unparked(float4 x) { return {{{x.x}, {x.y}, {x.z}, {x.w}}}; }
#endif

// Adds to a fragment of sums the product of one part of a Fragment and one of a Pair.
#define PRODUCT(sums, a, a_part, b, b_part) \
  multiply_add_tf32(sums, a.at[0].a_part, a.at[1].a_part, a.at[2].a_part, a.at[3].a_part, b.b_part[0], b.b_part[1])

// Adds to ROWS / 2 x N fragments of sums the products of left(m, k) and right(n, k), for K values of k from `first` on.
// The units round toward zero, so the small parts come first, and with APART the terms are summed before they are added.
// With SWAPPED, a sum has the same bits as it has in the product of the transposes without it.
template <int N, int K, bool APART, bool SWAPPED, class Left, class Right>
FUNCTION void add_products(float* sums, int first, Left left, Right right) {
  Fragment a[ROWS / 2][K];
  UNROLLED(k, K) UNROLLED(m, ROWS / 2) a[m][k] = left(m, first + k);
  UNROLLED(n, N) {
    Pair b[K];
    UNROLLED(k, K) b[k] = right(n, first + k);
    float few[ROWS / 2][4] = {};
#define PRODUCTS(a_part, b_part) UNROLLED(m, ROWS / 2) PRODUCT(APART ? few[m] : sums + 4 * (m * N + n), a[m][k], a_part, b[k], b_part)
#if ARITHMETIC == 1
    UNROLLED(k, K) {
      if (!SWAPPED) PRODUCTS(low, high);
      PRODUCTS(high, low);
      if (SWAPPED) PRODUCTS(low, high);
    }
#endif
    UNROLLED(k, K) PRODUCTS(high, high);
    if (APART) UNROLLED(m, ROWS / 2) UNROLLED(i, 4) sums[4 * (m * N + n) + i] += few[m][i];
  }
}

// A product is computed in each step, or seldom and so in a loop, or it is a sink's.
enum Use { ALWAYS, SELDOM, IN_SINK };

// The same for all K values of k. The bits of a cell in float32 depend on DEPTH, so no geometry changes that.
// Only a sink has so many terms that TF32 would show how its sums are rounded.
template <int N, int K, Use USE, bool SWAPPED, class Left, class Right>
FUNCTION void add_all_products(float* sums, Left left, Right right) {
  const int DEPTH = ARITHMETIC == 1 ? 2 : USE == IN_SINK ? 4 : USE == ALWAYS ? 2 : 1;
  const bool APART = ARITHMETIC == 1 || USE == IN_SINK;
  if (USE == SELDOM) {
#pragma unroll 1
    for (int k = 0; k < K / DEPTH; k++) add_products<N, DEPTH, APART, SWAPPED>(sums, k * DEPTH, left, right);
  } else {
    UNROLLED(k, K / DEPTH) add_products<N, DEPTH, APART, SWAPPED>(sums, k * DEPTH, left, right);
  }
  if (K % DEPTH > 0) add_products<N, (K - 1) % DEPTH + 1, APART, SWAPPED>(sums, K - K % DEPTH, left, right);
}

// The same for one fragment of a left factor that is mostly zeros and ones. Zeros are left out unless the right factor may not be finite.
template <int N, class Right>
FUNCTION void add_sparse_products(float* sums, float4 x, bool finite, Right right) {
  if (IN_ALL_LANES(finite & (x.x == 0) & (x.y == 0) & (x.z == 0) & (x.w == 0))) return;
  const Fragment a = fragment_of(x);
#if ARITHMETIC == 1
  if (!IN_ALL_LANES((a.at[0].low == 0) & (a.at[1].low == 0) & (a.at[2].low == 0) & (a.at[3].low == 0))) {
    UNROLLED(n, N) {
      const Pair b = right(n);
      float few[4] = {};
      PRODUCT(few, a, low, b, high);
      UNROLLED(i, 4) sums[4 * n + i] += few[i];
    }
  }
#endif
  UNROLLED(n, N) {
    const Pair b = right(n);
#if ARITHMETIC == 1
    float few[4] = {};
    PRODUCT(few, a, high, b, low);
    PRODUCT(few, a, high, b, high);
    UNROLLED(i, 4) sums[4 * n + i] += few[i];
#else
    PRODUCT(sums + 4 * n, a, high, b, high);
#endif
  }
}

// Each warp has a byte of `flags` to tell whether the n cells that it deposits are all finite.
FUNCTION void note_finite(double* flags, const float* held, int n) {
  float zero = 0;
  UNROLLED(i, n) zero = fma(held[i], 0.0f, zero);
  const bool finite = IN_ALL_LANES(zero == 0);
  if (THREAD % 32 == 0) ((char*)flags)[THREAD / 32] = !finite;
}
FUNCTION bool noted_finite(const double* flags) { return *(const u64*)flags << (64 - BLOCK / 4) == 0; }

// The cells of fragment (m, k) of a left factor, from factor(row, term), which gives two.
FUNCTION float4 interleaved(float2 upper, float2 lower) { return {upper.x, lower.x, upper.y, lower.y}; }
#define CELLS_OF(factor) interleaved(factor(SOME_ROW(2 * m), 8 * k + 2 * LANE), factor(SOME_ROW(2 * m + 1), 8 * k + 2 * LANE))

// These declare name(m, k), which gives the fragments of a left factor from registers, or from the thread's own part of the room.
#define HOLD(name, factor, terms) \
  Fragment name##_held[ROWS / 2][(terms) / 8]; \
  UNROLLED(m, ROWS / 2) UNROLLED(k, (terms) / 8) name##_held[m][k] = fragment_of(CELLS_OF(factor)); \
  const auto name = [&](int m, int k) { return name##_held[m][k]; }
#define PARK(name, factor, terms, offset) \
  float4* const name##_parked = (float4*)(room + (offset)) + THREAD; \
  UNROLLED(m, ROWS / 2) { \
    float4 cells[(terms) / 8]; \
    UNROLLED(k, (terms) / 8) cells[k] = CELLS_OF(factor); \
    UNROLLED(k, (terms) / 8) name##_parked[(k * (ROWS / 2) + m) * BLOCK] = parked(cells[k]); \
  } \
  const auto name = [&](int m, int k) { return unparked(name##_parked[(k * (ROWS / 2) + m) * BLOCK]); }

// Adding to -0 costs nothing, and neither does a fragment of +0 on the units.
#define NEW_SUMS(v) float v[ROWS * ITEMS]; EACH v[CELL] = ARITHMETIC == 1 ? -0.0f : 0.0f
#define FROM_PANEL(panel) [&](int n, int k) { return panel(8 * n + quad, 4 * k + LANE); }

// Declares the cells v as the products of a left factor and right(column, pair of terms).
#define MULTIPLY_SINGLE(v, left, right, terms, swapped) \
  NEW_SUMS(v); \
  add_all_products<STEP / 8, (terms) / 8, ALWAYS, swapped>(v, left, FROM_PANEL(right))

// The same for a product that is seldom needed. Both factors are read where they lie.
#define MULTIPLY_SELDOM(v, rows, columns, terms, swapped) \
  NEW_SUMS(v); \
  add_all_products<STEP / 8, (terms) / 8, SELDOM, swapped>(v, [&](int m, int k) { return fragment_of(CELLS_OF(rows)); }, [&](int n, int k) { \
    const float2 cells = columns(min(left + 8 * n + quad, end - 1), 8 * k + 2 * LANE); \
    return pair_of(cells.x, cells.y); \
  })

// Adds to sums the product of the cells v and factor(term, pair of columns).
#define SINK_SINGLE(sums, v, factor, terms) \
  add_all_products<(terms) / 8, STEP / 8, IN_SINK, false>(sums, [&](int m, int k) { return fragment_of(TERMS_OF(v)); }, FROM_PANEL(factor))
#define SINK_SPARSE(sums, v, factor, terms, flags) \
  const bool finite = noted_finite(panels + (flags)); \
  UNROLLED(k, STEP / 8) UNROLLED(m, ROWS / 2) \
    add_sparse_products<(terms) / 8>(sums + m * (terms) / 2, TERMS_OF(v), finite, [&](int n) { return factor(8 * n + quad, 4 * k + LANE); })
#define TERMS_OF(v) float4{v[SPOT(2 * m, 2 * k, ITEMS)], v[SPOT(2 * m + 1, 2 * k, ITEMS)], v[SPOT(2 * m, 2 * k + 1, ITEMS)], v[SPOT(2 * m + 1, 2 * k + 1, ITEMS)]}

#define ACROSS_SINGLE(op, x) merged_with(op, merged_with(op, x, 1), 2)
FUNCTION float merged_with(int op, float x, int apart) { return take_single(op, x, SHUFFLE_XOR(x, apart), 0); }

// The card's division has a branch, so each must end before the next begins. These forms have none, and a sweep tests a step's arguments together.

FUNCTION bool plain_divisor(float b) { return (fabs(b) > 0x1p-100f) & (fabs(b) < 0x1p100f); }

FUNCTION bool plain_quotient(float a, float b) {
  return (fabs(b) > 0x1p-40f) & (fabs(b) < 0x1p40f) & (fabs(a) < 0x1p80f) & ((fabs(a) > 0x1p-80f) | (a == 0));
}

// a / b to within two units in the last place, if plain_divisor holds.
FUNCTION float rough_quotient(float a, float b) {
#if __CUDA_ARCH__ >= 800
  PURE_ASSEMBLY("rcp.approx.ftz.f32 %0, %0;" : "+f"(b));
  return a * b;
#else
  return a * (1 / b);
#endif
}

FUNCTION float rough_quotient_of_any(float a, float b) {
  const float scale = fabs(b) < 0x1p-100f ? 0x1p24f : fabs(b) > 0x1p100f ? 0x1p-24f : 1;
  return rough_quotient(a * scale, b * scale);
}

// a / b, if plain_quotient holds.
FUNCTION float quick_quotient(float a, float b) {
  const float inverse = reciprocal_single(b), near = a * inverse;
  return copysign(fma(fma(-b, near, a), inverse, near), near);
}

RARE_FUNCTION float rare_quotient(float a, float b) { return a / b; }

// Stores two neighbouring cells, of which so many are there.
FUNCTION void store_pair(float* to, float first, float second, int there) {
  if (there >= 2) *(float2*)to = float2{first, second};
  else if (there == 1) *to = first;
}
