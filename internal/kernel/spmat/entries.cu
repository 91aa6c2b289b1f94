// Kernels that make lists of entries. One that is not wanted gets the value 0 and the key 0.

KERNEL locate_rows(Tile tile, i64 top, i64 bottom, i64* report) {
  FOR_EACH(i, 2) report[i] = starts_of(tile)[rows_above(tile, (int)(i == 0 ? top : bottom))];
}

KERNEL unpack(Tile tile, i64 first, Entries dst) {
  FOR_EACH(i, dst.n) {
    dst.keys[i] = key_of(row_at(tile, place_of_entry(tile, first + i)), tile.columns[first + i]);
    dst.values[i] = value_at(tile, first + i);
  }
}

KERNEL enumerate(const double* src, i64 row, i64 col, i64 cols, Entries dst) {
  FOR_EACH(i, dst.n) {
    dst.keys[i] = key_of(row + i / cols, col + i % cols);
    dst.values[i] = src[i];
  }
}

KERNEL relocate(Entries e, i64 top, i64 left, i64 rows, i64 cols, i64 down, i64 right, i64 from_cols, i64 to_cols, i64 outside,
                i64 flip) {
  FOR_EACH(i, e.n) {
    i64 row = row_of_key(e.keys[i]), col = col_of_key(e.keys[i]);
    if ((row >= top && row < top + rows && col >= left && col < left + cols) == (outside != 0)) {
      e.keys[i] = 0, e.values[i] = 0;
      continue;
    }
    if (to_cols) {
      const i64 cell = row * from_cols + col;
      row = cell / to_cols, col = cell % to_cols;
    }
    e.keys[i] = flip ? key_of(col + down, row + right) : key_of(row + down, col + right);
  }
}

typedef struct {
  const double* cells;  // may be null
  double scalar;
} Column;

FUNCTION double cell_of(Column c, i64 i) { return c.cells ? c.cells[i] : c.scalar; }

KERNEL pair_up(Column a, Column b, Column weights, i64 rows, i64 cols, Entries dst) {
  FOR_EACH(i, dst.n) {
    const double row = trunc(cell_of(a, i)), col = trunc(cell_of(b, i));
    const bool wanted = row >= 1 && row <= rows && col >= 1 && col <= cols;
    dst.keys[i] = wanted ? key_of((i64)row - 1, (i64)col - 1) : 0;
    dst.values[i] = wanted ? cell_of(weights, i) : 0.0;
  }
}

KERNEL join_count(Tile a, Tile b, i64* counts, int* sources) {
  FOR_EACH(i, a.nnz + 1) {
    const int place = i < a.nnz ? place_of_row(b, row_at(a, place_of_entry(a, i))) : -1;
    counts[i] = place < 0 ? 0 : starts_of(b)[place + 1] - starts_of(b)[place];
    if (place >= 0) sources[i] = starts_of(b)[place];
  }
}

KERNEL join_fill(Tile a, Tile b, const i64* offsets, const int* sources, i64 first, Entries dst) {
  FOR_EACH(i, dst.n) {
    i64 low = 0, high = a.nnz;
    while (high - low > 1) {
      const i64 middle = (low + high) / 2;
      if (offsets[middle] <= first + i) low = middle;
      else high = middle;
    }
    const i64 partner = sources[low] + first + i - offsets[low];
    dst.keys[i] = key_of(a.columns[low], b.columns[partner]);
    dst.values[i] = value_at(a, low) * value_at(b, partner);
  }
}
