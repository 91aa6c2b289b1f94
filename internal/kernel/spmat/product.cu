// Products and reductions along the rows of sparse tiles.
//
// Work is cut into chunks of equally many entries, whatever the rows' lengths. A chunk delivers the
// rows that start within it. Its first row may have begun earlier, so that goes to the chunk's
// head, and a second kernel folds the heads of each row in order.

enum { SPARSE_BLOCK = 256, SPARSE_ITEMS = SPARSE_CHUNK / SPARSE_BLOCK };

typedef struct {
  i64* rows;
  double *values, *carries;  // carries is for SUM
} Heads;

FUNCTION void deliver(int op, const Window* y, const Window* carries, i64 row, i64 col, Tally t) {
  const Target to = {cell_in(y, row, col), op == SUM ? cell_in(carries, row, col) : 0, 1};
  if (to.values) settle(op, to, 0, t);
}

FUNCTION void set_head(int op, Heads heads, i64 slot, i64 row, Tally t) {
  heads.rows[slot] = row;
  heads.values[slot] = t.value;
  if (op == SUM) heads.carries[slot] = t.carry;
}

// Folds the block's terms row by row, with as many lanes to a row as its rows leave.
FUNCTION void fold_terms(int op, Tile tile, IN_SHARED const double* terms, Heads heads, const Window* y, const Window* carries) {
  const i64 slot = (i64)BLOCK_Y * BLOCKS_X + BLOCK_X;
  const int base = BLOCK_X * SPARSE_CHUNK;
  if (base >= tile.nnz) {
    if (THREAD == 0) set_head(op, heads, slot, row_at(tile, (int)tile.rows - 1), identity(op));
    return;
  }
  const int first = guide_of(tile)[BLOCK_X], rows = guide_of(tile)[BLOCK_X + 1] - first + 1;
#ifdef OPENCL
  // There are no warps, so a thread takes a whole row.
  BARRIER();
  for (int r = THREAD; r < rows; r += SPARSE_BLOCK) {
    const int from = max(starts_of(tile)[first + r] - base, 0), to = min(starts_of(tile)[first + r + 1] - base, (int)SPARSE_CHUNK);
    Tally t = identity(op);
    for (int i = from; i < to; i++) t = take(op, t, terms[i], 1.0);
    if (from >= to) continue;
    if (r == 0) set_head(op, heads, slot, row_at(tile, first), t);
    else deliver(op, y, carries, row_at(tile, first + r), 0, t);
  }
#else
  int shift = 0;
  while (shift < 5 && rows << (shift + 1) <= SPARSE_BLOCK) shift++;
  const int lanes = 1 << shift, lane = THREAD & (lanes - 1);
  for (int round = 0; round < rows; round += SPARSE_BLOCK >> shift) {
    const int r = round + (THREAD >> shift);
    int from = 0, to = 0, row = 0;
    if (r < rows) {
      from = max(LOAD_ONCE(starts_of(tile) + first + r) - base, 0);
      to = min(LOAD_ONCE(starts_of(tile) + first + r + 1) - base, (int)SPARSE_CHUNK);
      row = row_at(tile, first + r);
    }
    if (round == 0) BARRIER();
    Tally t = identity(op);
    for (int i = from + lane; i < to; i += lanes) t = take(op, t, terms[i], 1.0);
    for (int step = 1; step < lanes; step *= 2) {
      t = merge(op, t, tally(SHUFFLE_XOR(t.value, step), op == SUM ? SHUFFLE_XOR(t.carry, step) : 0));
    }
    if (lane != 0 || from >= to) continue;
    if (r == 0) set_head(op, heads, slot, row, t);
    else deliver(op, y, carries, row, 0, t);
  }
#endif
}

// The tile is read once and marked so, which leaves the cache to the vector.
BOUNDED_KERNEL(SPARSE_BLOCK) times_vector(Heads heads, IN_PLACE Batch batch, IN_PLACE Window y, IN_PLACE Window x) {
  SHARED double terms[SPARSE_CHUNK];
  const Tile tile = batch.of[BLOCK_Y];
  const int base = BLOCK_X * SPARSE_CHUNK + THREAD, nnz = (int)tile.nnz;
  const int bits = (int)x.row_bits, first = (int)x.first, mask = (1 << bits) - 1;
  int columns[SPARSE_ITEMS];
  double values[SPARSE_ITEMS], cells[SPARSE_ITEMS];
  // The loops are apart, so that all loads of one are in flight at once.
#pragma unroll
  for (int e = 0; e < SPARSE_ITEMS; e++) columns[e] = base + e * SPARSE_BLOCK < nnz ? LOAD_ONCE(tile.columns + base + e * SPARSE_BLOCK) : -1;
#pragma unroll
  for (int e = 0; e < SPARSE_ITEMS; e++) {
    const bool taken = columns[e] >= 0;
    const double* cell = x.tiles[taken ? (columns[e] >> bits) - first : 0] + (columns[e] & mask);
    cells[e] = taken ? LOAD_CONSTANT(cell) : 0.0;
    values[e] = taken ? LOAD_ONCE(tile.values + base + e * SPARSE_BLOCK) : 0.0;
  }
#pragma unroll
  for (int e = 0; e < SPARSE_ITEMS; e++) terms[THREAD + e * SPARSE_BLOCK] = values[e] != 0 ? values[e] * cells[e] : 0.0;
  fold_terms(DOT, tile, terms, heads, &y, &y);
}

// DOT counts the entries.
BOUNDED_KERNEL(SPARSE_BLOCK) reduce_rows(Heads heads, IN_PLACE Batch batch, IN_PLACE Window y, IN_PLACE Window carries, i64 op) {
  SHARED double terms[SPARSE_CHUNK];
  const Tile tile = batch.of[BLOCK_Y];
  const int base = BLOCK_X * SPARSE_CHUNK;
#pragma unroll
  for (int e = 0; e < SPARSE_ITEMS; e++) {
    const int i = THREAD + e * SPARSE_BLOCK;
    terms[i] = op != DOT && base + i < tile.nnz ? LOAD_ONCE(tile.values + base + i) : 1.0;
  }
  fold_terms((int)op, tile, terms, heads, &y, &carries);
}

// A block takes BAND columns of the result. A lane has LANE_CELLS of them, and fetches those of LANE_TERMS rows at once.
enum { MOST_LANES = 8, LANE_CELLS = 4, LANE_TERMS = 4, BAND = MOST_LANES * LANE_CELLS };

// Of a lane's cells, those within room exist.
#define EACH_CELL(c) _Pragma("unroll") for (int c = 0; c < LANE_CELLS; c++) if (c * MOST_LANES < room)

// Adds the entries from to to-1, each times its row of x from the given column on, to a lane's sums.
FUNCTION void add_rows(Tile tile, int from, int to, const Window* x, int col, int room, IN_THREAD double* sums) {
  double values[LANE_TERMS], cells[LANE_TERMS][LANE_CELLS];
#pragma unroll
  for (int k = 0; k < LANE_TERMS; k++) {
    const int entry = min(from + k, to - 1);
    const double* row = row_in(x, tile.columns[entry]) + col;
    values[k] = from + k < to ? tile.values[entry] : 0.0;
#pragma unroll
    for (int c = 0; c < LANE_CELLS; c++) cells[k][c] = values[k] != 0 && c * MOST_LANES < room ? LOAD_CONSTANT(row + c * MOST_LANES) : 0.0;
  }
#pragma unroll
  for (int k = 0; k < LANE_TERMS; k++) {
#pragma unroll
    for (int c = 0; c < LANE_CELLS; c++) sums[c] = fma(values[k], cells[k][c], sums[c]);
  }
}

// Makes width columns of the result, from left on. The chunk is cut again into a run for each group of lanes, and the
// heads of those meet in shared memory. Unless it adds, a row that starts in the tile is known to be 0 so far.
BOUNDED_KERNEL(SPARSE_BLOCK, 3) times_matrix(Heads heads, IN_PLACE Batch batch, IN_PLACE Window y, IN_PLACE Window x, i64 chunks, i64 left, i64 width,
                                             i64 lanes, i64 adds) {
  SHARED double parts[LANE_CELLS][SPARSE_BLOCK];
  SHARED int part_rows[SPARSE_BLOCK];
  const Tile tile = batch.of[BLOCK_X / (int)chunks];
  const int step = (int)lanes, lane = THREAD & (step - 1), own = BLOCK_Y * BAND + lane, room = (int)width - own, col = (int)left + own;
  const int base = BLOCK_X % (int)chunks * SPARSE_CHUNK, nnz = (int)tile.nnz;
  int entry = min(base + (THREAD - lane) * SPARSE_ITEMS, nnz), place = place_of_entry(tile, min(entry, nnz - 1));
  const int end = min(entry + step * SPARSE_ITEMS, nnz), first_row = row_at(tile, place);
  int stop = starts_of(tile)[place + 1], row = first_row;
  bool head = starts_of(tile)[place] < entry || entry == 0;
  part_rows[THREAD] = head ? row : -1;
  double* cells = row_if_in(&y, row);
  double sums[LANE_CELLS] = {0};
  if (adds && cells && !head) EACH_CELL(c) sums[c] = cells[col + c * MOST_LANES];
  while (entry < end) {
    const int to = min(stop, end);
    if (cells) add_rows(tile, entry, to, &x, col, room, sums);
    entry = cells ? min(entry + LANE_TERMS, to) : to;
    if (entry < stop || entry == end) continue;
    EACH_CELL(c) {
      if (head) parts[c][THREAD] = sums[c];
      else if (cells) cells[col + c * MOST_LANES] = sums[c];
    }
    place++;
    head = false, stop = starts_of(tile)[place + 1], row = row_at(tile, place), cells = row_if_in(&y, row);
    EACH_CELL(c) sums[c] = adds && cells ? cells[col + c * MOST_LANES] : 0.0;
  }
  if (head) EACH_CELL(c) parts[c][THREAD] = sums[c];
  BARRIER();
  if (!head && cells) {
    for (int next = THREAD + step; next < SPARSE_BLOCK && part_rows[next] == row; next += step) EACH_CELL(c) sums[c] += parts[c][next];
    EACH_CELL(c) cells[col + c * MOST_LANES] = sums[c];
  }
  if (THREAD >= step) return;
  if (own == 0) heads.rows[BLOCK_X] = first_row;
  EACH_CELL(c) {
    double sum = 0;
    for (int next = THREAD; next < SPARSE_BLOCK && part_rows[next] == first_row; next += step) sum += parts[c][next];
    heads.values[BLOCK_X * width + own + c * MOST_LANES] = sum;
  }
}

// The heads have width columns of the result, from left on.
KERNEL fold_heads(Heads heads, i64 count, i64 left, i64 width, i64 op, IN_PLACE Window y, IN_PLACE Window carries) {
  FOR_EACH(i, count * width) {
    const i64 first = i / width, col = i % width, row = heads.rows[first];
    if (first > 0 && heads.rows[first - 1] == row) continue;
    i64 end = first + 1;
    for (i64 step = 1; step > 0;) {  // gallops to the end of the run, so that the loop below need not look
      if (end + step - 1 < count && heads.rows[end + step - 1] == row) end += step, step *= 2;
      else step /= 2;
    }
    Tally t = identity((int)op);
#pragma unroll 4
    for (i64 slot = first; slot < end; slot++) {
      t = merge((int)op, t, tally(heads.values[slot * width + col], op == SUM ? heads.carries[slot] : 0));
    }
    deliver((int)op, &y, &carries, row, left + col, t);
  }
}

KERNEL list_terms(Tile tile, double* columns, double* terms, IN_PLACE Window factors) {
  FOR_EACH(i, tile.nnz) {
    const double* factor = factors.count ? row_if_in(&factors, row_at(tile, place_of_entry(tile, i))) : 0;
    if (factors.count && !factor) continue;
    columns[i] = tile.columns[i] + 1.0;
    terms[i] = factor && tile.values[i] != 0 ? tile.values[i] * *factor : tile.values[i];
  }
}
