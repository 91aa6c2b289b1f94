enum { TO_SIGN, TO_NEGATIVE, TO_ZERO };

KERNEL change(Real* cells, i64 n, i64 to) {
  FOR_EACH(i, n) cells[i] = to == TO_ZERO ? 0 : to == TO_SIGN ? copysign((Real)1, cells[i]) : -cells[i];
}

// Takes a x from r in float64. A block of 256 threads sums a cell. x and r are column-major, with `side` rows.
BOUNDED_KERNEL(256) residual(double* r, const Real* __restrict__ a, const double* __restrict__ x, i64 rows, i64 cols, i64 side, i64 count) {
  SHARED Tally scratch[SLOTS(256)];
  for (i64 i = BLOCK_X; i < rows * count; i += BLOCKS_X) {
    const i64 row = i / count, column = (i - row * count) * side;
    double sum = 0;
#pragma unroll 8
    for (i64 col = THREAD; col < cols; col += 256) sum = fma((double)a[row * cols + col], x[column + col], sum);
    sum = across_lanes(DOT, tally(sum, 0), 256, scratch).value;
    if (THREAD == 0) r[column + row] -= sum;
    BARRIER();
  }
}
