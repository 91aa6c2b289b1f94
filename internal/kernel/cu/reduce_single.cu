// Reductions of float32. A row is reduced as a plain float, and anything longer as a Part.

FUNCTION float identity_single(int op) { return (float)identity(op).value; }

// Folds x, or for DOT x*y, into t.
FUNCTION float take_single(int op, float t, float x, float y) {
  if (op == SUM || op == DOT) return op == SUM ? t + x : fma(x, y, t);
#if __CUDA_ARCH__ >= 800
  if (op == MIN) PURE_ASSEMBLY("min.NaN.f32 %0, %0, %1;" : "+f"(t) : "f"(x));
  if (op == MAX) PURE_ASSEMBLY("max.NaN.f32 %0, %0, %1;" : "+f"(t) : "f"(x));
  return t;
#else
  return (op == MIN ? t < x : t > x) || t != t ? t : x;
#endif
}

FUNCTION float merge_single(int op, float a, float b) { return take_single(op == DOT ? SUM : op, a, b, 0); }

#ifndef OPENCL
FUNCTION float merged_with_lane_single(int op, float t, int apart) { return merge_single(op, t, SHUFFLE_XOR(t, apart)); }
FUNCTION float merge(int op, float a, float b) { return merge_single(op, a, b); }
#endif

// A thread's share of a long reduction. The carry of a sum has what rounding took from its value.
typedef struct {
  float value, carry;
} Part;

FUNCTION Part part_of(float value, float carry) {
  Part t = {value, carry};
  return t;
}

FUNCTION Part take_part(int op, Part t, float x, float y) {
  const float value = take_single(op, t.value, x, y);
  return part_of(value, op == SUM || op == DOT ? t.carry + take_single(op, t.value - value, x, y) : 0);
}

// Takes a scan one row further, and moves as much of the carry as fits into the value. So the carry stays small, however long the scan.
FUNCTION Part scan_part(int op, Part t, float x) {
  if (op != SUM) return part_of(take_single(op, t.value, x, 0), 0);
  const float sum = t.value + x, part = sum - t.value, carry = t.carry + ((t.value - (sum - part)) + (x - part)), value = sum + carry;
  return fabs(value) < (float)INF ? part_of(value, carry - (value - sum)) : part_of(sum, 0);
}

FUNCTION Tally widened(Part t) { return tally(fabs(t.carry) < (float)INF && t.carry != 0 ? (double)t.value + t.carry : t.value, 0); }

// The halves of `warps` have room for floats too.
#define ROW_REDUCE_SINGLE(op, t) across_lanes_single(op, t, LANES, (IN_SHARED float*)warps[turn ^= LANES > 32])
