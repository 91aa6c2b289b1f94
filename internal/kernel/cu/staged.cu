// Products with narrow matrices inside a row pipeline, for rows so short that a group of them fits in shared memory.
//
// A block of four warps reads 64 rows of COLS cells once, and all its products take their factors from that copy.
// Four lanes share a row, and a warp has eight rows in each half of the group: just what the matrix units give it.
// Values go back to the units through trays. Several blocks share a multiprocessor, so that one computes while another waits.
//
// The generator lists the products in EACH_APPLIED and EACH_CROSSED.

enum {
  // The cells that cover all banks once.
  CELL_BANKS = 128 / sizeof(Cell),
  REAL_BANKS = 128 / sizeof(Real),
  PITCH = (COLS + CELL_BANKS - 1) / CELL_BANKS * CELL_BANKS,
  STEPS = (COLS + 7) / 8,
  TILES = (ITEMS + 1) / 2,  // of eight columns of the pipeline
  TRAY_PITCH = (8 * TILES + REAL_BANKS - 1) / REAL_BANKS * REAL_BANKS,
  // In Reals: the group's rows come first, then the small matrices, and then the trays.
  ROWS_SIZE = GROUP * PITCH * sizeof(Cell) / sizeof(Real),
  SMALL_SIZE = STEPS * TILES * 64,
  TRAY_SIZE = GROUP * TRAY_PITCH
};

// The place of a column in a row of shared memory. So shuffled, cells are read by rows or by columns without a conflict of banks.
template <class T>
FUNCTION int shuffled(int row, int sixteens, int rest) {
  if (sizeof(T) == 8) return 16 * sixteens + (rest ^ (row & 3) * 4);
  return 32 * (sixteens >> 1) + ((sixteens & 1) * 16 + rest ^ (row & 3) * 8 + (row & 4));
}

// Starts copying the warp's rows of a group, with zeros where the segment has none.
FUNCTION void load_group(const Params& p, int group, Cell* rows) {
  if (group >= (int)p.groups) return;
  enum { UNIT = COLS * sizeof(Cell) % 16 == 0 ? 16 / sizeof(Cell) : 1, UNITS = COLS / UNIT };
  enum { ACROSS = UNITS > 16 ? 32 : UNITS > 8 ? 16 : UNITS > 4 ? 8 : 4 };
  const Spot s = locate(p, group, false, GROUP, LANES, ITEMS, 0);
  const int top = THREAD / 32 * 8, down = THREAD % 32 / ACROSS, left = THREAD % ACROSS * UNIT;
  const Cell* first = Source::row(p, s, s.top + top + down) + left;
  UNROLLED (int i = 0; i < 16; i += 32 / ACROSS) {
    const int below = i / 8 * 32 + i % 8, row = top + down + below;
    UNROLLED (int j = 0; j < COLS; j += ACROSS * UNIT) {
      Cell* to = rows + row * PITCH + j / CELL_BANKS * CELL_BANKS + shuffled<Cell>(down + i, (left + j % CELL_BANKS) / 16, (left + j % 16) % 16);
      if (j + ACROSS * UNIT <= COLS || left + j < COLS) start_copy<UNIT * sizeof(Cell)>(to, first + below * COLS + j, row < s.rows);
    }
  }
}

FUNCTION void prefetch_group(const Params& p, int group) {
  if (THREAD % 32 > 0 || group >= (int)p.groups || COLS * sizeof(Cell) % 16 != 0) return;
  const Spot s = locate(p, group, false, GROUP, LANES, ITEMS, 0);
  const int top = THREAD / 32 * 16;
  if (top < s.rows) prefetch(Source::row(p, s, s.top + top), min(s.rows - top, 16) * COLS * sizeof(Cell));
}

// Copies the COLS x width matrix b, or its transpose, in the order in which the lanes read it.
// Its columns are so ordered that a lane's results are its own items.
FUNCTION void stage(Real* small, const Real* b, int width, bool flipped) {
  for (int i = THREAD; i < SMALL_SIZE; i += BLOCK) {
    const int g = i / 8 % 8, col = i / 64 % TILES * 8 + g % 2 * 4 + g / 2, k = i / 64 / TILES * 8 + i / 2 % 4 + i % 2 * 4;
    small[i] = col < width && k < COLS ? b[flipped ? col * COLS + k : k * width + col] : 0;
  }
}

typedef Real Applied[TILES][4];

// Item e of the thread's row in one half of the group.
#define APPLIED(n) applied[n][e / 2][2 * half + e % 2]

FUNCTION void apply(const Params& p, const Spot& s, Applied* applied, const Cell* rows, const Real* smalls) {
  const int row = THREAD / 4;
#define FETCH(n, Factor) \
  Factor factor##n[2];   \
  UNROLLED (int half = 0; half < 2; half++) factor##n[half].fetch(p, s, s.top + min(row + 32 * half, s.rows - 1));
  EACH_APPLIED(FETCH)
#undef FETCH
#pragma unroll(SINGLE ? 4 : STEPS)
  for (int step = 0; step < STEPS; step++) {
    Cell x[4];
    Real a[4];
    UNROLLED (int i = 0; i < 4; i++) x[i] = rows[(row + i % 2 * 32) * PITCH + shuffled<Cell>(row, step / 2, step % 2 * 8 + i / 2 * 4 + THREAD % 4)];
#define MULTIPLY(n, Factor)                                                                               \
  DIVIDING(UNROLLED (int i = 0; i < 4; i++) {                                                             \
    const int col = 8 * step + i / 2 * 4 + THREAD % 4;                                                    \
    const bool there = Factor::PLAIN || 8 * step + 8 <= COLS || col < COLS;                               \
    a[i] = there ? factor##n[i % 2].of(p, x[i], min(col, COLS - 1), divide) : 0;                          \
  })                                                                                                      \
  UNROLLED (int t = 0; t < TILES; t++) {                                                                  \
    const auto b = ((const Pair<Real>*)(smalls + n * SMALL_SIZE))[(step * TILES + t) * 32 + THREAD % 32]; \
    multiply_add(applied[n][t], term(a[0]), term(a[1]), term(a[2]), term(a[3]), term(b.x), term(b.y));    \
  }
    EACH_APPLIED(MULTIPLY)
#undef MULTIPLY
  }
}

// The warps share t(x) v: strips of 16 columns of x first, and then the tiles of v.
enum {
  STRIPS = (COLS + 15) / 16,
  WARPS_ACROSS = STRIPS > 2 ? 4 : STRIPS,
  WARPS_DOWN = 4 / WARPS_ACROSS,
  OWN_STRIPS = (STRIPS + WARPS_ACROSS - 1) / WARPS_ACROSS,
  OWN_TILES = (TILES + WARPS_DOWN - 1) / WARPS_DOWN
};

typedef Real Crossed[OWN_STRIPS][OWN_TILES][4];

#define EACH_STRIP UNROLLED (int i = 0, strip = THREAD / 32 % WARPS_ACROSS; i < OWN_STRIPS; i++, strip += WARPS_ACROSS) if ((i + 1) * WARPS_ACROSS <= STRIPS || strip < STRIPS)
#define EACH_TILE UNROLLED (int j = 0, tile = THREAD / 32 / WARPS_ACROSS; j < OWN_TILES; j++, tile += WARPS_DOWN) if ((j + 1) * WARPS_DOWN <= TILES || tile < TILES)

// Item e of the thread's row in a tray.
#define IN_TRAY(n) trays[n * TRAY_SIZE + (THREAD / 4 + 32 * half) * TRAY_PITCH + shuffled<Real>(THREAD / 4, e / 4, e % 4 * 4 + THREAD % 4)]

// The trays have zeros in the rows outside the matrix. Columns outside it reach only sums that are dropped.
template <bool WHOLE>
FUNCTION void cross(const Params& p, const Spot& s, Crossed* sums, const Cell* rows, const Real* trays) {
  const int g = THREAD % 32 / 4;
#pragma unroll(!WHOLE ? 1 : SINGLE ? 2 : GROUP / 8)
  for (int step = 0; step < GROUP / 8; step++) {
    const int row = 8 * step + THREAD % 4;
    Term v[TRAYS][OWN_TILES][2];
    UNROLLED (int n = 0; n < TRAYS; n++) {
      EACH_TILE {
        UNROLLED (int k = 0; k < 2; k++) {
          v[n][j][k] = term(trays[n * TRAY_SIZE + (row + 4 * k) * TRAY_PITCH + shuffled<Real>(THREAD % 4 + 4 * k, tile / 2, tile % 2 * 8 + g)]);
        }
      }
    }
    EACH_STRIP {
      Cell x[4];
      Real a[4];
      UNROLLED (int k = 0; k < 4; k++) x[k] = rows[(row + k / 2 * 4) * PITCH + shuffled<Cell>(THREAD % 4 + k / 2 * 4, strip, k % 2 * 8 + g)];
#define MULTIPLY(n, Factor, tray)                                                                         \
  DIVIDING(UNROLLED (int k = 0; k < 4; k++) {                                                             \
    Factor factor;                                                                                        \
    const bool there = WHOLE || row + k / 2 * 4 < s.rows;                                                 \
    factor.fetch(p, s, s.top + (there ? row + k / 2 * 4 : 0));                                            \
    a[k] = there ? factor.of(p, x[k], min(16 * strip + k % 2 * 8 + g, COLS - 1), divide) : 0;             \
  })                                                                                                      \
  EACH_TILE multiply_add(sums[n][i][j], term(a[0]), term(a[1]), term(a[2]), term(a[3]), v[tray][j][0], v[tray][j][1]);
      EACH_CROSSED(MULTIPLY)
#undef MULTIPLY
    }
  }
}

// Moves the sums to dst. With `again`, it has earlier ones.
FUNCTION void settle_cross(Crossed sums, Target dst, int width, bool flipped, bool again) {
  dst.accumulate |= again;
  const int lane = anew(THREAD % 32);
  EACH_STRIP EACH_TILE {
    UNROLLED (int n = 0; n < 4; n++) {
      const int of_v = 8 * tile + lane % 4 * 2 + n % 2, of_x = 16 * strip + n / 2 * 8 + lane / 4;
      const int at = flipped ? of_x * width + of_v : of_v * COLS + of_x;
      if (of_v < width && of_x < COLS) settle(DOT, dst, (i64)BLOCK_X * width * COLS + at, tally(sums[i][j][n], 0));
      sums[i][j][n] = 0;
    }
  }
}
