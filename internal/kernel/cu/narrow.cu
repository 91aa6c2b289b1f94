// Products with narrow matrices inside a row pipeline, on the matrix units.
//
// Four lanes share a row, so a warp has eight rows. A value passes to and from the
// matrix units through a tray in shared memory, as TILES tiles of 16 columns.
//
// Rows so wide that a group of 64 would leave the cache are SPLIT: a group is then eight rows,
// each warp multiplies an eighth of their columns, and the first warp runs the rest of the pipeline.

// With this pitch, a tray is read by rows or by columns without a conflict of banks.
enum { TILES = (ITEMS + 3) / 4, PITCH = 16 * TILES + 4, TRAY = BLOCK / 4 * PITCH, SPLIT = GROUP < BLOCK / 4 };

FUNCTION Pair<double> load_both(const double* first) {
  const double2 both = LOAD_CONSTANT((const double2*)first);
  return {both.x, both.y};
}

FUNCTION Pair<float> load_both(const float* first) {
  const float2 both = LOAD_CONSTANT((const float2*)first);
  return {both.x, both.y};
}

// Cells at and at + 1 of a row of n, or zeros where there are none.
template <class Cell>
FUNCTION Pair<Cell> load_pair(const Cell* row, bool live, int at, int n) {
  Pair<Cell> pair = {0, 0};
  if (n % 2 == 0) {
    if (live && at < n) pair = load_both(row + at);
  } else {
    if (live && at < n) pair.x = LOAD_CONSTANT(row + at);
    if (live && at + 1 < n) pair.y = LOAD_CONSTANT(row + at + 1);
  }
  return pair;
}

#define APPLIED(n) applied[e]

// A factor's cell, or zero where there is none.
template <class Factor>
FUNCTION Real cell_of(const Params& p, const Factor& factor, typename Factor::Cell x, int col, bool there, Divider& divide) {
  const Real value = factor.of(p, x, there ? col : 0, divide);
  return Factor::PLAIN || there ? value : 0;
}

#ifdef INNER

// The thread's row in a group, or null if there is none.
FUNCTION const InnerCell* row_of(const Params& p, int group) {
  if (group >= (int)p.groups) return 0;
  const Spot s = locate(p, group, false, GROUP, LANES, ITEMS, 0);
  const int row = THREAD / LANES % GROUP;
  return row < s.rows ? Inner::row(p, s, s.top + row) : 0;
}

// A lane takes two of every eight cells of its row, and always has the next RING such pairs on their way from memory.
enum { STEPS = SPLIT ? (INNER + 63) / 64 : (INNER + 7) / 8, RING = STEPS < 16 ? STEPS : 16 };

#define FIRST_STEP (SPLIT ? THREAD / 32 * STEPS : 0)

FUNCTION Pair<InnerCell> load_step(const InnerCell* row, int step) {
  return load_pair(row, row != 0, 8 * (FIRST_STEP + step) + THREAD % 4 * 2, INNER);
}

FUNCTION void fill_ring(Pair<InnerCell>* ring, const InnerCell* row) {
#pragma unroll
  for (int j = 0; j < RING; j++) ring[j] = load_step(row, j);
}

// Copies the INNER x width matrix b, or its transpose, in the order in which apply's lanes read it.
FUNCTION void stage(Pair<Term>* staged, const Real* b, int width, bool flipped) {
  for (int i = THREAD; i < STAGED; i += BLOCK) {
    const int col = i / 32 % (2 * TILES) * 8 + i % 32 / 4, k = i / 64 / TILES * 8 + i % 4 * 2;
    const Real* first = flipped ? b + col * INNER + k : b + k * width + col;
    staged[i].x = term(col < width && k < INNER ? first[0] : 0);
    staged[i].y = term(col < width && k + 1 < INNER ? first[flipped ? 1 : width] : 0);
  }
  BARRIER();
}

// Multiplies a row by the staged matrix, and leaves the start of the next row in the ring.
// The units compute the transpose, which the tray turns.
FUNCTION void apply(const Params& p, const Spot& s, Real* out, Pair<InnerCell>* ring, const InnerCell* row, const InnerCell* next,
                    const Pair<Term>* staged, Real* tray) {
  Inner factor;
  factor.fetch(p, s, s.top + min(THREAD / LANES % GROUP, s.rows - 1));
  Real sums[TILES][4] = {};
  for (int first = 0; first < STEPS; first += RING) {
    const bool last = first + RING >= STEPS;
    Real cells[8];
#pragma unroll
    for (int j = 0; j < RING; j++) {
      if (j % 4 == 0) DIVIDING(UNROLLED (int n = 0; n < 8 && j + n / 2 < RING; n++) {
        const int col = 8 * (FIRST_STEP + first + j + n / 2) + THREAD % 4 * 2 + n % 2;
        const bool there = INNER % (SPLIT ? 64 : 8) == 0 && STEPS % RING == 0 || col < INNER;
        cells[n] = cell_of(p, factor, n % 2 ? ring[j + n / 2].y : ring[j + n / 2].x, col, there, divide);
      })
#pragma unroll
      for (int t = 0; t < TILES; t++) {
        if (STEPS % RING != 0 && first + j >= STEPS) break;
        const Pair<Term>* b = staged + ((FIRST_STEP + first + j) * TILES + t) * 64 + THREAD % 32;
        const Pair<Term> upper = b[0], lower = b[32];
        multiply_add(sums[t], upper.x, lower.x, upper.y, lower.y, term(cells[j % 4 * 2]), term(cells[j % 4 * 2 + 1]));
      }
      ring[j] = load_step(last ? next : row, last ? j : first + RING + j);
    }
  }
  WARP_BARRIER();
#pragma unroll
  for (int i = 0; i < 4 * TILES; i++) {
    tray[(THREAD / 32 * 8 + THREAD % 4 * 2 + i % 2) * PITCH + i / 2 * 8 + THREAD % 32 / 4] = sums[i / 4][i % 4];
  }
  if (SPLIT) {
    BARRIER();
  } else {
    WARP_BARRIER();
  }
#pragma unroll
  for (int e = 0; e < ITEMS; e++) {
    const Real* own = tray + THREAD / 4 * PITCH + THREAD % 4 + 4 * e;
    out[e] = !SPLIT || THREAD < 32 ? own[0] : 1;
#pragma unroll
    for (int warp = 1; warp < 8; warp++) {
      if (SPLIT && THREAD < 32) out[e] += own[8 * warp * PITCH];
    }
  }
}

#endif

#ifdef CROSS_COLS

// t(v) x, for a value v and an operand x of CROSS_COLS columns. The warps share
// the result: strips of 16 columns of x first, and then the tiles of v.
enum {
  STRIPS = (CROSS_COLS + 15) / 16,
  WARPS_ACROSS = STRIPS > 4 ? 8 : STRIPS > 2 ? 4 : STRIPS,
  WARPS_DOWN = 8 / WARPS_ACROSS,
  OWN_STRIPS = (STRIPS + WARPS_ACROSS - 1) / WARPS_ACROSS,
  OWN_TILES = (TILES + WARPS_DOWN - 1) / WARPS_DOWN,
  HELD = SPLIT ? 4 : 1  // the strips that are on their way from the cache
};

typedef Real Crossed[OWN_STRIPS][OWN_TILES][2][4];

#define EACH_STRIP _Pragma("unroll") for (int i = 0, strip = THREAD / 32 % WARPS_ACROSS; i < OWN_STRIPS; i++, strip += WARPS_ACROSS)
#define EACH_TILE _Pragma("unroll") for (int j = 0, tile = THREAD / 32 / WARPS_ACROSS; j < OWN_TILES; j++, tile += WARPS_DOWN)

// A lane holds two cells of every fourth row of a strip. x starts at the group's first row.
FUNCTION Pair<CrossCell> load_cross(const CrossCell* x, int rows, int strip, int i) {
  const int row = 4 * i + THREAD % 4;
  return load_pair(x + row * CROSS_COLS, row < rows, 16 * strip + THREAD % 32 / 4 * 2, CROSS_COLS);
}

typedef Pair<CrossCell> Held[HELD][GROUP / 4];

FUNCTION void fill_strips(Held held, const CrossCell* x, int rows) {
  EACH_STRIP {
#pragma unroll
    for (int h = 0; h < GROUP / 4 && i < HELD; h++) held[i][h] = load_cross(x, rows, strip, h);
  }
}

// v is a tray with zeros in the rows outside the matrix. Its columns outside it reach only sums that are dropped.
FUNCTION void cross(const Params& p, const Spot& s, Crossed sums, const Real* v, Held held, const CrossCell* x) {
  const int rows = s.rows;
  EACH_STRIP {
#pragma unroll
    for (int step = 0; step < GROUP / 8; step++) {
      const auto pair = [&](int h, Divider& divide) {
        const int row = 4 * h + THREAD % 4, col = 16 * strip + THREAD % 32 / 4 * 2;
        Outer factor;
        factor.fetch(p, s, s.top + min(row, rows - 1));
        return Pair<Real>{cell_of(p, factor, held[i % HELD][h].x, col, row < rows && col < CROSS_COLS, divide),
                          cell_of(p, factor, held[i % HELD][h].y, col + 1, row < rows && col + 1 < CROSS_COLS, divide)};
      };
      Pair<Real> upper, lower;
      DIVIDING(upper = pair(2 * step, divide), lower = pair(2 * step + 1, divide))
      EACH_TILE {
        if (TILES % WARPS_DOWN != 0 && tile >= TILES) break;
        const Real* at = v + (8 * step + THREAD % 4) * PITCH + 16 * tile + THREAD % 32 / 4;
        const Term a[4] = {term(at[0]), term(at[8]), term(at[4 * PITCH]), term(at[4 * PITCH + 8])};
        multiply_add(sums[i][j][0], a[0], a[1], a[2], a[3], term(upper.x), term(lower.x));
        multiply_add(sums[i][j][1], a[0], a[1], a[2], a[3], term(upper.y), term(lower.y));
      }
      for (int h = 2 * step; h < 2 * step + 2 && i + HELD < OWN_STRIPS; h++) {
        held[i % HELD][h] = load_cross(x, rows, strip + HELD * WARPS_ACROSS, h);
      }
    }
  }
}

// Moves the sums to dst. With `again`, it has earlier ones.
FUNCTION void settle_cross(Crossed sums, Target dst, int width, bool flipped, bool again) {
  dst.accumulate |= again;
  const int lane = anew(THREAD % 32);
  EACH_STRIP EACH_TILE {
#pragma unroll
    for (int n = 0; n < 8; n++) {
      const int of_v = 16 * tile + n / 4 * 8 + lane / 4, of_x = 16 * strip + lane % 4 * 4 + n % 4;
      const int at = flipped ? of_x * width + of_v : of_v * CROSS_COLS + of_x;
      if (of_v < width && of_x < CROSS_COLS) settle(DOT, dst, (i64)BLOCK_X * width * CROSS_COLS + at, tally(sums[i][j][n % 2][n / 2], 0));
      sums[i][j][n % 2][n / 2] = 0;
    }
  }
}

#endif
