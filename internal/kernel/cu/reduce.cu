// Reductions. op is a constant wherever speed matters, so the tests on it fold away.

enum { SUM, MIN, MAX, PROD, DOT };

// A reduction under way. Only SUM uses carry, for what rounding took from value.
typedef struct {
  double value, carry;
} Tally;

typedef struct {
  double *values, *carries;  // carries may be null
  i64 accumulate;
} Target;

FUNCTION Tally tally(double value, double carry) {
  Tally t = {value, carry};
  return t;
}

FUNCTION Tally identity(int op) { return tally(op == MIN ? INF : op == MAX ? -INF : op == PROD ? 1.0 : 0.0, 0); }

FUNCTION Tally two_sum(double a, double b) {
  const double sum = a + b, part = sum - a;
  return tally(sum, (a - (sum - part)) + (b - part));
}

// Folds x, or for DOT x*y, into t.
FUNCTION Tally take(int op, Tally t, double x, double y) {
  if (op == SUM) {
    const Tally s = two_sum(t.value, x);
    return tally(s.value, t.carry + s.carry);
  }
  if (op == MIN) return tally(t.value < x || t.value != t.value ? t.value : x, 0);
  if (op == MAX) return tally(t.value > x || t.value != t.value ? t.value : x, 0);
  return tally(op == PROD ? t.value * x : fma(x, y, t.value), 0);
}

FUNCTION Tally merge(int op, Tally a, Tally b) {
  if (op == DOT) return tally(a.value + b.value, 0);
  return take(op, tally(a.value, a.carry + b.carry), b.value, 0);
}

// Moves as much of the carry as fits into the value.
FUNCTION Tally settled(int op, Tally t) {
  return op == SUM && t.carry != 0 && fabs(t.carry) < INF ? two_sum(t.value, t.carry) : tally(t.value, 0);
}

FUNCTION void settle(int op, Target dst, i64 i, Tally t) {
  if (dst.accumulate) t = merge(op, tally(dst.values[i], dst.carries ? dst.carries[i] : 0), t);
  t = settled(op, t);
  dst.values[i] = t.value;
  if (dst.carries) dst.carries[i] = t.carry;
}

#ifndef OPENCL
FUNCTION Tally merged_with_lane(int op, Tally t, int apart) {
  return merge(op, t, tally(SHUFFLE_XOR(t.value, apart), op == SUM ? SHUFFLE_XOR(t.carry, apart) : 0));
}
#endif

// Merges the threads that are a multiple of `lanes` apart. The first `lanes` threads
// get the results. scratch has a place for each thread.
FUNCTION Tally across_block(int op, Tally t, int lanes, int threads, IN_SHARED Tally* scratch) {
#ifdef OPENCL
  scratch[THREAD] = t;
  BARRIER();
  if (THREAD < lanes) {
    for (int i = THREAD + lanes; i < threads; i += lanes) t = merge(op, t, scratch[i]);
  }
  BARRIER();
#else
  for (int half = threads / 2; half >= lanes; half /= 2) {
    if (THREAD >= half && THREAD < 2 * half) scratch[THREAD] = t;
    BARRIER();
    if (THREAD < half) t = merge(op, t, scratch[THREAD + half]);
  }
  if (threads > lanes) BARRIER();
#endif
  return t;
}

// Has a block of 256 threads reduce `across` cells, from `first` on, of `count` vectors of `length` cells.
FUNCTION void fold_cells(int op, i64 count, i64 length, i64 first, int across, Target from, Target to, IN_SHARED Tally* scratch) {
  const i64 i = first + THREAD % across;
  Tally t = identity(op);
  if (i < length) {
#pragma unroll 8
    for (i64 part = THREAD / across; part < count; part += 256 / across) {
      const i64 at = part * length + i;
      t = merge(op, t, tally(LOAD_SHARED(from.values + at), op == SUM ? LOAD_SHARED(from.carries + at) : 0));
    }
  }
  t = across_block(op, t, across, 256, scratch);
  if (THREAD < across && i < length) settle(op, to, i, t);
}
