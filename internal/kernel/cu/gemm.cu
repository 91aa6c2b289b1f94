// A product of Cell that needs no workspace. A block of 256 threads computes 16 x 16 cells at a time.
KERNEL gemm(i64 m, i64 n, i64 k, const Cell* a, i64 a_row, i64 a_col, const Cell* b, i64 b_row, i64 b_col,
            Cell* c, i64 c_row, i64 accumulate) {
  SHARED Cell left[16][17], right[16][17];
  const int y = THREAD / 16, x = THREAD % 16;
  const i64 across = (n + 15) / 16, squares = across * ((m + 15) / 16);
  for (i64 square = BLOCK_X; square < squares; square += BLOCKS_X) {
    const i64 row = square / across * 16 + y, col = square % across * 16 + x;
    Cell sum = 0;
    for (i64 at = 0; at < k; at += 16) {
      left[y][x] = row < m && at + x < k ? a[row * a_row + (at + x) * a_col] : 0;
      right[y][x] = col < n && at + y < k ? b[(at + y) * b_row + col * b_col] : 0;
      BARRIER();
      for (int i = 0; i < 16; i++) sum = fma(left[y][i], right[i][x], sum);
      BARRIER();
    }
    if (row < m && col < n) c[row * c_row + col] = accumulate ? c[row * c_row + col] + sum : sum;
  }
}
