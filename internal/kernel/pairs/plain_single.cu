// Products of float32 in the plain form. See units_single.cu.

typedef struct {
  float first, second;
} Pair;

FUNCTION Pair pair_of(float first, float second) {
  const Pair pair = {first, second};
  return pair;
}

#define HOLD(name, factor, terms) float name[terms]; UNROLLED(k, terms) name[k] = factor(SOME_ROW(0), k)

#define MULTIPLY_SINGLE(v, left, right, terms, swapped) \
  float v[STEP] = {0}; \
  for (int k = 0; k < (terms) / 2; k++) UNROLLED(n, STEP) v[n] = fma(left[2 * k + 1], right(n, k).second, fma(left[2 * k], right(n, k).first, v[n]))

#define SINK_SINGLE(sums, v, factor, terms) \
  for (int k = 0; k < (terms); k++) { \
    float few = 0; \
    UNROLLED(n, STEP / 2) few = fma(v[2 * n + 1], factor(k, n).second, fma(v[2 * n], factor(k, n).first, few)); \
    sums[k] += few; \
  }

#define ACROSS_SINGLE(op, x) (x)
