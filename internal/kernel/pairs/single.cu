// What both forms of a sweep need for float32.

// Folds x, or for DOT x*y, into t.
FUNCTION float take_single(int op, float t, float x, float y) {
#if __CUDA_ARCH__ >= 800
  if (op == MIN) PURE_ASSEMBLY("min.NaN.f32 %0, %0, %1;" : "+f"(t) : "f"(x));
  if (op == MAX) PURE_ASSEMBLY("max.NaN.f32 %0, %0, %1;" : "+f"(t) : "f"(x));
#else
  if (op == MIN) t = t < x || t != t ? t : x;
  if (op == MAX) t = t > x || t != t ? t : x;
#endif
  return op == SUM ? t + x : op == DOT ? fma(x, y, t) : t;
}

// Hides that x is a test's result, which the compiler would carry past a branch as one bit among many.
FUNCTION float opaque_single(float x) {
#if __CUDA_ARCH__ >= 800
  PURE_ASSEMBLY("" : "+f"(x));
#endif
  return x;
}

FUNCTION float bounded_single(float x) { return fabs(x) == (float)INF ? copysign((float)FARTHEST, x) : x; }

// Within a stretch, each tie adds NOTCH and its place in the stretch to a sum. This is what that sum adds to the note.
#define NOTCH (2 * STRETCH)
FUNCTION double note_of(float sum, i64 first_col) {
  return sum == 0 ? 0.0 : sum < 2 * NOTCH ? (double)(TALLY + first_col + 1 + ((int)sum - NOTCH)) : 2.0 * TALLY;
}

// The line of the block that has a column's one tie, or -1 if another block has it, or -2 if there is not just one.
FUNCTION float tied_line(double note, i64 first_row) {
  const i64 line = (i64)(BITS_OF(note) >> 12 & (TALLY - 1)) - 1 - first_row;
  return !one_tie(note) ? -2 : line >= 0 && line < GROUP ? (int)line : -1;
}
