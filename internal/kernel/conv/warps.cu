// A product for the matrix units whose factors lie in the cache. The 8 warps of a block read them straight into registers.
//
// A warp has 16 TM x 32 cells, and a block WN such tiles side by side. The warps that are left over share the terms, and their
// sums meet in shared memory in a fixed order. BLOCK_Y says which `depth` terms the block takes. P has these members:
//   m, n, k, depth  the sizes
//   row, col        return what is needed of a row of the left factor, and of a column of the right
//   terms           returns what is needed of two neighbouring terms, of which those from `end` on count as zeros
//   left, right     return the factors' two cells there
//   put             stores a cell of the product
// Unless STRETCH is 0, a warp sums that many terms at a time, which keeps a long sum of float32 accurate.

#define EACH_OF(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

struct Two {
  Real first, second;
};

template <class P>
FUNCTION void multiply_in_warps(const P& p) {
  enum { SHARES = 8 / WN };
  SHARED Real sums[8][16][32 + 8];
  const int warp = THREAD / 32, g = THREAD % 32 / 4, c = THREAD % 4;
  const int m = (int)p.m, n = (int)p.n, down = (m + 16 * TM - 1) / (16 * TM);
  const int top = BLOCK_X % down * 16 * TM, left = (BLOCK_X / down * WN + warp % WN) * 32;
  const int share = ((int)p.depth + 8 * SHARES - 1) / (8 * SHARES) * 8, first = BLOCK_Y * (int)p.depth + warp / WN * share;
  const int end = min(first + share, min((BLOCK_Y + 1) * (int)p.depth, (int)p.k));

  decltype(p.row(0)) rows[2 * TM];
  decltype(p.col(0)) cols[4];
  EACH_OF(i, 2 * TM) rows[i] = p.row(min(top + 8 * i + g, m - 1));
  EACH_OF(j, 4) cols[j] = p.col(min(left + 8 * j + g, n - 1));
  Real d[TM][4][4] = {}, earlier[TM][4][4] = {};
  for (int at = first; at < end; at += 8) {
    if (STRETCH > 0 && ((at - first) & (STRETCH - 1)) == 0) {
      EACH_OF(i, TM) EACH_OF(j, 4) EACH_OF(e, 4) earlier[i][j][e] += d[i][j][e], d[i][j][e] = 0;
    }
    const auto terms = p.terms(at + 2 * c, end);
    Two a[2 * TM], b[4];
    EACH_OF(i, 2 * TM) a[i] = p.left(rows[i], terms);
    EACH_OF(j, 4) b[j] = p.right(cols[j], terms);
    EACH_OF(i, TM) EACH_OF(j, 4) {
      const Two upper = a[2 * i], lower = a[2 * i + 1];
      multiply_add(d[i][j], term(upper.first), term(lower.first), term(upper.second), term(lower.second), term(b[j].first), term(b[j].second));
    }
  }

  const auto col = p.col(min(left + THREAD % 32, n - 1));
  EACH_OF(i, TM) {
    if (i > 0) BARRIER();
    EACH_OF(j, 4) EACH_OF(e, 4) sums[warp][g + e / 2 * 8][8 * j + 2 * c + e % 2] = STRETCH > 0 ? earlier[i][j][e] + d[i][j][e] : d[i][j][e];
    BARRIER();
    EACH_OF(e, 16 / SHARES) {
      const int y = e * SHARES + warp / WN, row = top + 16 * i + y;
      Real sum = sums[warp % WN][y][THREAD % 32];
      EACH_OF(s, SHARES - 1) sum += sums[(s + 1) * WN + warp % WN][y][THREAD % 32];
      if (row < m && left + THREAD % 32 < n) p.put(row, col, sum);
    }
  }
}
