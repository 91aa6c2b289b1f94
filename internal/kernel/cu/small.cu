// A small product of strided matrices on the matrix units. The generator defines its tiling, the lengths of the arrays, and the marks.
//
// A block takes TILE_M x TILE_N cells, and each of its 8 warps SIDE x SIDE of those. The warps that are left over share the terms, as do the
// CLUSTER blocks of a tile, and their sums meet in a fixed order. The factors pass through STAGES panels of DEPTH terms in shared memory.
// LEFT_ALONG and RIGHT_ALONG say that a factor's terms are neighbours in memory.

enum { ACROSS = TILE_N / SIDE, TILES = TILE_M / SIDE * ACROSS, SHARES = 8 / TILES, PANELS = (TILE_M + TILE_N) * DEPTH, PITCH = TILE_N + 8 };
enum { RUN = 16 / sizeof(Real) };

struct Strided {
  const Real* cells;
  i64 stride;
};

struct Small {
  i64 m, n, k, depth;
  Strided a, b;
  Real* c;
  i64 c_stride, accumulate;
  double scalars[SCALARS];
  double* operands[POINTERS];
};

struct Finished {
  //STORED
};

FUNCTION Finished finish(const Small& p, int row, int col, Real product) {
  const int at = row * (int)p.c_stride + col;
  //FINISH
}

FUNCTION void put(const Small& p, int row, int col, Finished f) {
  const int at = row * (int)p.c_stride + col;
  //PUT
}

// The rows of the left factor, or the columns of the right, that a block takes.
template <int LINES, bool ALONG>
struct Panel {
  // Where a cell lies. Runs stay together, and the cells that a warp reads at once lie in different banks.
  static METHOD int place(int line, int term) {
    if (ALONG) return line * DEPTH + (term ^ line % RUN * 8);
    return SINGLE ? term * LINES + line ^ term / 2 % 4 * 8 : term * LINES + (line ^ term / 2 % 4 * 4);
  }

  // Starts to copy a run of cells, of which so many are there.
  template <int BYTES>
  static METHOD void copy(Real* panel, int y, int x, const Real* from, int there) {
    Real* to = panel + (ALONG ? place(y, x) : place(x, y));
    UNROLLED(int e = 0; e < 16 / BYTES; e++) start_copy<BYTES>(to + e, from + e, e < there);
  }

  // Starts to copy from the given line and term on, with zeros past their ends.
  static METHOD void fill(Real* panel, Strided from, int first, int lines, int term, int end) {
    enum { RUNS = (ALONG ? DEPTH : LINES) / RUN, DOWN = 256 / RUNS, HEIGHT = ALONG ? LINES : DEPTH };
    const int x = THREAD % RUNS * RUN, left = (ALONG ? term : first) + x, width = ALONG ? end : lines;
    const int top = ALONG ? first : term, height = (ALONG ? lines : end) - top, step = DOWN * (int)from.stride;
    const Real* at = from.cells + ((top + THREAD / RUNS) * (int)from.stride + left);
    if (((u64)from.cells / sizeof(Real) | from.stride | width) % RUN == 0) {
      UNROLLED(int i = 0, y = THREAD / RUNS; i < (HEIGHT + DOWN - 1) / DOWN; i++, y += DOWN, at += step) {
        if (HEIGHT >= DOWN || y < HEIGHT) copy<16>(panel, y, x, at, y < height ? width - left : 0);
      }
    } else {
#pragma unroll 1
      for (int y = THREAD / RUNS; y < HEIGHT; y += DOWN, at += step) copy<sizeof(Real)>(panel, y, x, at, y < height ? width - left : 0);
    }
  }

  // Returns two neighbouring terms.
  static METHOD Pair<Real> read(const Real* panel, int line, int term) {
    if (ALONG) return *(const Pair<Real>*)(panel + place(line, term));
    return {panel[place(line, term)], panel[place(line, term + 1)]};
  }
};

typedef Panel<TILE_M, LEFT_ALONG> Left;
typedef Panel<TILE_N, RIGHT_ALONG> Right;

FUNCTION int place_of_sum(int cell) { return cell / TILE_N * PITCH + cell % TILE_N; }

FUNCTION Real sum_of_shares(const Real* room, int cell) {
  Real sum = room[place_of_sum(cell)];
  UNROLLED(int s = 1; s < SHARES; s++) sum += room[s * TILE_M * PITCH + place_of_sum(cell)];
  return sum;
}

BOUNDED_KERNEL(256, 2) small(IN_PLACE Small p) {
  DYNAMIC_SHARED(double2, staged);
  Real* const room = (Real*)staged;
  const int warp = THREAD / 32, g = THREAD % 32 / 4, c = THREAD % 4, share = warp / TILES;
  const int m = (int)p.m, n = (int)p.n, down = (m + TILE_M - 1) / TILE_M, top = BLOCK_X % down * TILE_M, left = BLOCK_X / down * TILE_N;
  const int y = warp % TILES / ACROSS * SIDE + g, x = warp % ACROSS * SIDE;
  const int first = BLOCK_Y * (int)p.depth, end = min(first + (int)p.depth, (int)p.k);
  Real d[SIDE / 16][SIDE / 8][4] = {};
  AWAIT_EARLIER();
  for (int at = first - (STAGES - 1) * DEPTH, stage = 0; at < end; at += DEPTH, stage = (stage + 1) % STAGES) {
    if (at >= first) {
      finish_copies_but<STAGES - 2>();
      BARRIER();
    }
    if (const int next = at + (STAGES - 1) * DEPTH; next < end) {
      Left::fill(room + stage * PANELS, p.a, top, m, next, end);
      Right::fill(room + stage * PANELS + TILE_M * DEPTH, p.b, left, n, next, end);
    }
    end_batch_of_copies();
    const Real *a = room + (stage + 1) % STAGES * PANELS, *b = a + TILE_M * DEPTH;
    if (at < first) continue;
#pragma unroll 1
    for (int step = 0; step < DEPTH / 8 / SHARES; step++) {
      const int k = (step * SHARES + share) * 8 + 2 * c;
      Pair<Real> cols[SIDE / 8];
      UNROLLED(int j = 0; j < SIDE / 8; j++) cols[j] = Right::read(b, x + 8 * j + g, k);
      UNROLLED(int i = 0; i < SIDE / 16; i++) {
        const Pair<Real> upper = Left::read(a, y + 16 * i, k), lower = Left::read(a, y + 16 * i + 8, k);
        UNROLLED(int j = 0; j < SIDE / 8; j++) {
          multiply_add(d[i][j], term(upper.x), term(lower.x), term(upper.y), term(lower.y), term(cols[j].x), term(cols[j].y));
        }
      }
    }
  }

  BARRIER();
  UNROLLED(int i = 0; i < SIDE / 8; i++) UNROLLED(int j = 0; j < SIDE / 8; j++) {
    *(Pair<Real>*)(room + (share * TILE_M + y + 8 * i) * PITCH + x + 8 * j + 2 * c) = {d[i / 2][j][i % 2 * 2], d[i / 2][j][i % 2 * 2 + 1]};
  }
  BARRIER();
#if CLUSTERED
  UNROLLED(int e = 0; e < TILE_M * TILE_N / 256; e++) room[place_of_sum(e * 256 + THREAD)] = sum_of_shares(room, e * 256 + THREAD);
  cluster_barrier();
#endif
  // Several cells are finished before any is stored, so that what they load is in flight at once.
  enum { OWN = TILE_M * TILE_N / CLUSTER, CELLS = (OWN + 255) / 256, AT_ONCE = CELLS < 8 ? CELLS : 8 };
#pragma unroll 1
  for (int batch = 0; batch < CELLS / AT_ONCE && THREAD < OWN; batch++) {
    Finished results[AT_ONCE];
    UNROLLED(int storing = 0; storing < 2; storing++) UNROLLED(int e = 0; e < AT_ONCE; e++) {
      const int cell = BLOCK_Y * OWN + (batch * AT_ONCE + e) * 256 + THREAD, row = top + cell / TILE_N, col = left + cell % TILE_N;
      if (storing) {
        if (row < m && col < n) put(p, row, col, results[e]);
        continue;
      }
#if CLUSTERED
      Real sum = load_from_block(0, room + place_of_sum(cell));
      UNROLLED(int block = 1; block < CLUSTER; block++) sum += load_from_block(block, room + place_of_sum(cell));
#else
      const Real sum = sum_of_shares(room, cell);
#endif
      results[e] = finish(p, min(row, m - 1), min(col, n - 1), sum);
    }
  }
#if CLUSTERED
  WARP_BARRIER();
  cluster_barrier();  // no block may end while others read it
#endif
}
