// A triangle of up to SIDE rows lies in shared memory, row after row.
#define SIDE 64
#define PACKED(row, col) ((row) * ((row) + 1) / 2 + (col))

// Replaces b by minus the solution of t x = b. A block of 256 threads takes 16 columns at a time.
// An upper triangle is a lower one whose rows and columns are counted from the end.
KERNEL substitute(const Real* t, i64 t_down, i64 t_across, Real* b, i64 b_down, i64 b_across, i64 side, i64 cols, i64 upper, i64 unit) {
  SHARED Real triangle[PACKED(SIDE, 0)], x[SIDE][16];
  const int n = (int)side, lane = THREAD / 16, own = THREAD % 16;
  for (int i = THREAD; i < n * n; i += 256) {
    const int row = t_down == 1 ? i % n : i / n, col = t_down == 1 ? i / n : i % n;
    const i64 at = upper ? (n - 1 - row) * t_down + (n - 1 - col) * t_across : row * t_down + col * t_across;
    if (col <= row) triangle[PACKED(row, col)] = unit && col == row ? (Real)1 : t[at];
  }
  for (i64 first = (i64)BLOCK_X * 16; first < cols; first += (i64)BLOCKS_X * 16) {
    const i64 col = first + own;
    for (int row = lane; row < n; row += 16) x[row][own] = col < cols ? b[(upper ? n - 1 - row : row) * b_down + col * b_across] : (Real)1;
    for (int k = 0; k < n; k++) {
      BARRIER();
      const Real known = x[k][own] / triangle[PACKED(k, k)];
      for (int row = k + 1 + lane; row < n; row += 16) x[row][own] = fma(-triangle[PACKED(row, k)], known, x[row][own]);
    }
    for (int row = lane; row < n; row += 16) {
      if (col < cols) b[(upper ? n - 1 - row : row) * b_down + col * b_across] = -(x[row][own] / triangle[PACKED(row, row)]);
    }
    BARRIER();
  }
}

// Replaces the lower triangle of a by the Cholesky factor of its negative. It is one block of 256 threads.
KERNEL cholesky(Real* a, i64 down, i64 across, i64 side, int* status) {
  SHARED Real triangle[PACKED(SIDE, 0)];
  const int n = (int)side;
  for (int i = THREAD; i < n * n; i += 256) {
    const int row = i % n, col = i / n;
    if (col <= row) triangle[PACKED(row, col)] = -a[row * down + col * across];
  }
  for (int k = 0; k < n; k++) {
    BARRIER();
    const int row = k + 1 + THREAD / 4;
    if (row < n) {
      const Real ratio = triangle[PACKED(row, k)] / triangle[PACKED(k, k)];
      for (int col = k + 1 + THREAD % 4; col <= row; col += 4) {
        triangle[PACKED(row, col)] = fma(-ratio, triangle[PACKED(col, k)], triangle[PACKED(row, col)]);
      }
    }
  }
  for (int i = THREAD; i < n * n; i += 256) {
    const int row = i % n, col = i / n;
    const Real pivot = triangle[PACKED(col, col)];
    if (col < row) a[row * down + col * across] = triangle[PACKED(row, col)] / sqrt(pivot);
    if (col == row) a[row * down + col * across] = sqrt(pivot);
    if (col == row && !(pivot > 0)) status[0] = 1;
  }
}

// Copies the upper triangle of the top square of a column-major matrix, with zeros below it.
KERNEL upper_triangle(Real* r, const Real* a, i64 rows, i64 side) {
  FOR_EACH(i, side * side) {
    const i64 col = i / side, row = i - col * side;
    r[i] = row <= col ? a[col * rows + row] : 0;
  }
}
