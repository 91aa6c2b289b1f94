// Kernels that reduce float32 get this text a second time, with floats for tallies.

// Merges over each run of `lanes` threads, and gives all of them the result. Runs longer
// than a warp meet in scratch, which has SLOTS places and must not be passed
// to two calls in a row.
FUNCTION Tally across_lanes(int op, Tally t, int lanes, IN_SHARED Tally* scratch) {
#ifdef OPENCL
  // There are no warps. The first few lanes of a run merge a share of it each, and then all merge the shares.
  const int lane = THREAD & (lanes - 1), shares = lanes > 16 ? lanes / 16 : 1;
  scratch[THREAD] = t;
  BARRIER();
  if (lane < shares) {
    for (int i = shares; i < lanes; i += shares) t = merge(op, t, scratch[THREAD + i]);
    scratch[THREAD] = t;
  }
  BARRIER();
  t = scratch[THREAD - lane];
  for (int i = 1; i < shares; i++) t = merge(op, t, scratch[THREAD - lane + i]);
  BARRIER();
#else
#pragma unroll
  for (int step = 1; step < 32 && step < lanes; step *= 2) t = merged_with_lane(op, t, step);
  if (lanes <= 32) return t;
  if (THREAD % 32 == 0) scratch[THREAD / 32] = t;
  BARRIER();
  const int first = THREAD / lanes * (lanes / 32);
  if (lanes > 256) {  // for so many warps, a tree is quicker
    t = scratch[first + THREAD % (lanes / 32)];
#pragma unroll
    for (int step = 1; step < lanes / 32; step *= 2) t = merged_with_lane(op, t, step);
    return t;
  }
  t = scratch[first];
#pragma unroll
  for (int warp = 1; warp < lanes / 32; warp++) t = merge(op, t, scratch[first + warp]);
#endif
  return t;
}
