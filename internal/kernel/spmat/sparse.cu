// What the sparse kernels share. sparse.go describes the layouts.

enum { SPARSE_CHUNK = 2048, WINDOW_TILES = 64, BATCH_TILES = 32 };

typedef struct {
  u64* keys;
  double* values;
  i64 n;
} Entries;

// top is the first of its rows if those have no gaps, and else -1. If it is single, its values are float32.
typedef struct {
  double* values;
  int* columns;
  i64 rows, nnz, top, single;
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

FUNCTION double value_at(Tile t, i64 entry) { return t.single ? (double)((float*)t.values)[entry] : t.values[entry]; }

FUNCTION void set_value(Tile t, i64 entry, double value) {
  if (t.single) ((float*)t.values)[entry] = (float)value;
  else t.values[entry] = value;
}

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
  set_value(t, entry, value);
  t.columns[entry] = col;
  if (starts_row) starts_of(t)[place] = entry;
  if (starts_row && t.top < 0) ids_of(t)[place] = row;
  if (entry % SPARSE_CHUNK == 0) guide_of(t)[entry / SPARSE_CHUNK] = place;
  if (entry == t.nnz - 1) starts_of(t)[place + 1] = entry + 1, guide_of(t)[entry / SPARSE_CHUNK + 1] = place;
}

// Returns null for a cell outside the window. Its cells have so many bytes.
FUNCTION char* bytes_in(const Window* w, i64 row, i64 col, int size) {
  const i64 tile = (row >> w->row_bits) * w->across + (col >> w->col_bits) - w->first;
  if (tile < 0 || tile >= w->count) return 0;
  return (char*)w->tiles[tile] + ((row & ((1LL << w->row_bits) - 1)) * w->cols + (col & ((1LL << w->col_bits) - 1))) * size;
}

FUNCTION double* cell_in(const Window* w, i64 row, i64 col) { return (double*)bytes_in(w, row, col, 8); }

// Gives an entry a cell of its own type, if the window has that.
FUNCTION void copy_cell(Tile to, i64 entry, const Window* from, i64 row, i64 col) {
  const char* cell = bytes_in(from, row, col, to.single ? 4 : 8);
  if (cell && to.single) ((float*)to.values)[entry] = *(const float*)cell;
  else if (cell) to.values[entry] = *(const double*)cell;
}

// These take a matrix whose tiles hold whole rows.
FUNCTION bool has_row(const Window* w, int row) { return (unsigned)((row >> (int)w->row_bits) - (int)w->first) < (unsigned)w->count; }
FUNCTION double* tile_with(const Window* w, int row) { return w->tiles[(row >> (int)w->row_bits) - (int)w->first]; }
FUNCTION i64 start_of_row(const Window* w, int row) { return (i64)(int)(row & ((1u << (int)w->row_bits) - 1)) * (int)w->cols; }
