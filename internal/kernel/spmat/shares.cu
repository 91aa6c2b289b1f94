// Kernels that cut a tile into shares of its columns. shares.go describes the index.

enum { SECTOR_CELLS = 4 };

typedef struct {
  i64 left, width, count;
  i64* index;
} Shares;

KERNEL mark_sectors(Tile tile, i64 left, i64* marks) {
  FOR_EACH(i, tile.nnz) marks[(tile.columns[i] - left) / SECTOR_CELLS] = 1;
}

KERNEL count_shares(Tile src, Shares s) {
  FOR_EACH(place, src.rows) {
    int from = starts_of(src)[place];
    for (int share = 0; share < s.count; share++) {
      const int to = first_from(src.columns, from, starts_of(src)[place + 1], s.left + (share + 1) * s.width);
      s.index[share * src.rows + place] = to > from ? (i64)key_of(1, to - from) : 0;
      from = to;
    }
    if (place == 0) s.index[s.count * src.rows] = 0;
  }
}

KERNEL fill_shares(Tile src, Shares s, IN_PLACE Batch dst) {
  FOR_EACH(i, src.nnz) {
    const int place = place_of_entry(src, i), col = src.columns[i], share = (col - (int)s.left) / (int)s.width;
    const int first = first_from(src.columns, starts_of(src)[place], (int)i, s.left + share * s.width);
    const u64 before = s.index[share * src.rows + place] - s.index[share * src.rows];
    put_entry(dst.of[share], (int)(col_of_key(before) + i - first), (int)row_of_key(before), i == first, row_at(src, place), col, value_at(src, i));
  }
}
