// What the sparse kernels share. sparse.go describes the layouts.

enum { SPARSE_CHUNK = 2048, WINDOW_TILES = 64, BATCH_TILES = 32 };

typedef struct {
  u64* keys;
  double* values;
  i64 n;
} Entries;

// top is the first of its rows if those have no gaps, and else -1.
typedef struct {
  double* values;
  int* columns;
  i64 rows, nnz, top;
} Tile;

typedef struct {
  Tile of[BATCH_TILES];
} Batch;

typedef struct {
  i64 first, count, row_bits, col_bits, across, cols;
  double* tiles[WINDOW_TILES];
} Window;

FUNCTION u64 key_of(i64 row, i64 col) { return (u64)row << 32 | (u64)col; }
FUNCTION i64 row_of_key(u64 key) { return (i64)(key >> 32); }
FUNCTION i64 col_of_key(u64 key) { return (i64)(key & 0xffffffffu); }

FUNCTION int* starts_of(Tile t) { return t.columns + t.nnz; }
FUNCTION int* ids_of(Tile t) { return starts_of(t) + t.rows + 1; }
FUNCTION int* guide_of(Tile t) { return ids_of(t) + (t.top < 0 ? t.rows : 0); }
FUNCTION int row_at(Tile t, int place) { return t.top < 0 ? ids_of(t)[place] : (int)t.top + place; }

// Returns the first place from low to high at which a rising list has at least wanted, or high.
FUNCTION int first_from(const int* list, int low, int high, i64 wanted) {
  while (low < high) {
    const int middle = (low + high) / 2;
    if (list[middle] < wanted) low = middle + 1;
    else high = middle;
  }
  return low;
}

// Returns the place, among the tile's rows, of the one that holds an entry.
FUNCTION int place_of_entry(Tile t, i64 entry) {
  const int* guide = guide_of(t) + entry / SPARSE_CHUNK;
  return first_from(starts_of(t), guide[0] + 1, guide[1] + 1, entry + 1) - 1;
}

// Returns the number of the tile's rows that lie above the given one.
FUNCTION int rows_above(Tile t, int row) {
  const int last = (int)t.rows - 1, top = row_at(t, 0), bottom = row_at(t, last);
  if (row <= top || row > bottom) return row <= top ? 0 : last + 1;
  // Rows rise by 1 at least, so only the gaps among them are left to search.
  return first_from(ids_of(t), max(last - (bottom - row), 0), min(row - top, last), row);
}

// Returns the place of a row among the tile's, or -1.
FUNCTION int place_of_row(Tile t, int row) {
  const int place = rows_above(t, row);
  return place < t.rows && row_at(t, place) == row ? place : -1;
}

// Writes an entry of a new tile, which lies in its listed row number place.
FUNCTION void put_entry(Tile t, int entry, int place, bool starts_row, int row, int col, double value) {
  t.values[entry] = value, t.columns[entry] = col;
  if (starts_row) starts_of(t)[place] = entry;
  if (starts_row && t.top < 0) ids_of(t)[place] = row;
  if (entry % SPARSE_CHUNK == 0) guide_of(t)[entry / SPARSE_CHUNK] = place;
  if (entry == t.nnz - 1) starts_of(t)[place + 1] = entry + 1, guide_of(t)[entry / SPARSE_CHUNK + 1] = place;
}

// Returns null for a cell outside the window.
FUNCTION double* cell_in(const Window* w, i64 row, i64 col) {
  const i64 tile = (row >> w->row_bits) * w->across + (col >> w->col_bits) - w->first;
  if (tile < 0 || tile >= w->count) return 0;
  return w->tiles[tile] + (row & ((1LL << w->row_bits) - 1)) * w->cols + (col & ((1LL << w->col_bits) - 1));
}

// Returns a row that the window has, of a matrix whose tiles hold whole rows.
FUNCTION double* row_in(const Window* w, int row) {
  const int bits = (int)w->row_bits;
  return w->tiles[(row >> bits) - (int)w->first] + (i64)(int)(row & ((1u << bits) - 1)) * (int)w->cols;
}

// Is row_in, but null for a row outside the window.
FUNCTION double* row_if_in(const Window* w, int row) {
  return (unsigned)((row >> (int)w->row_bits) - (int)w->first) < (unsigned)w->count ? row_in(w, row) : 0;
}
