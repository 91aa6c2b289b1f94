// Kernels that find the values of other matrices at the entries of a tile.

KERNEL gather_cells(Tile at, i64 by_row, i64 by_col, IN_PLACE Window src) {
  FOR_EACH(i, at.nnz) {
    const double* cell = cell_in(&src, by_row ? row_at(at, place_of_entry(at, i)) : 0, by_col ? at.columns[i] : 0);
    if (cell) at.values[i] = *cell;
  }
}

KERNEL scatter_tile(Tile src, i64 top, i64 left, i64 rows, i64 flip, IN_PLACE Window dst) {
  FOR_EACH(i, src.nnz) {
    const i64 id = row_at(src, place_of_entry(src, i)), column = src.columns[i];
    const i64 row = (flip ? column : id) - top, col = (flip ? id : column) - left;
    double* cell = (u64)row < (u64)rows && (u64)col < (u64)dst.cols ? cell_in(&dst, row, col) : 0;
    if (cell) *cell = src.values[i];
  }
}

KERNEL look_up(Tile at, Tile src) {
  FOR_EACH(i, at.nnz) {
    const int place = place_of_row(src, row_at(at, place_of_entry(at, i)));
    if (place < 0) continue;
    const int end = starts_of(src)[place + 1], found = first_from(src.columns, starts_of(src)[place], end, at.columns[i]);
    if (found < end && src.columns[found] == at.columns[i]) at.values[i] = src.values[found];
  }
}

// A group of lanes takes a run of DOT_RUN entries, up to DOT_ENTRIES of one row at a time. A lane fetches DOT_CELLS cells of each at once.
enum { DOT_RUN = 64, DOT_ENTRIES = 4, DOT_CELLS = 4 };

#ifdef OPENCL
enum { DOT_LANES = 1 };
#define ANY_LANE(test) (test)
#else
enum { DOT_LANES = 8 };
#define ANY_LANE(test) BALLOT(test)
#endif

BOUNDED_KERNEL(256, 3) dot_rows(Tile at, IN_PLACE Window left, IN_PLACE Window right) {
  const int lane = THREAD % DOT_LANES, depth = (int)left.cols, nnz = (int)at.nnz;
  int entry = min((BLOCK_X * THREADS + THREAD) / DOT_LANES * DOT_RUN, nnz), place = place_of_entry(at, min(entry, nnz - 1));
  const int end = min(entry + DOT_RUN, nnz);
  int stop = min(starts_of(at)[place + 1], end);
  const double* u = row_if_in(&left, row_at(at, place));
  while (ANY_LANE(entry < end)) {
    const double* v[DOT_ENTRIES];
    double sums[DOT_ENTRIES] = {0};
#pragma unroll
    for (int k = 0; k < DOT_ENTRIES; k++) v[k] = row_if_in(&right, u && entry + k < stop ? at.columns[entry + k] : -1);
    for (int j = lane; j < depth && u; j += DOT_CELLS * DOT_LANES) {
      double cells[DOT_ENTRIES][DOT_CELLS];
#pragma unroll
      for (int k = 0; k < DOT_ENTRIES; k++) {
#pragma unroll
        for (int c = 0; c < DOT_CELLS; c++) cells[k][c] = v[k] && c * DOT_LANES < depth - j ? LOAD_CONSTANT(v[k] + j + c * DOT_LANES) : 0.0;
      }
#pragma unroll
      for (int c = 0; c < DOT_CELLS; c++) {
        const double factor = c * DOT_LANES < depth - j ? LOAD_CONSTANT(u + j + c * DOT_LANES) : 0.0;
#pragma unroll
        for (int k = 0; k < DOT_ENTRIES; k++) sums[k] = fma(factor, cells[k][c], sums[k]);
      }
    }
#ifdef OPENCL
    for (int k = 0; k < DOT_ENTRIES; k++) {
      if (v[k]) at.values[entry + k] = sums[k];
    }
#else
    // At each step a lane hands over half of its sums, until lane k has that of entry k.
#pragma unroll
    for (int apart = DOT_ENTRIES / 2; apart > 0; apart /= 2) {
#pragma unroll
      for (int k = 0; k < apart; k++) {
        const bool upper = lane & apart;
        sums[k] = (upper ? sums[k + apart] : sums[k]) + SHUFFLE_XOR(upper ? sums[k] : sums[k + apart], apart);
        if (upper) v[k] = v[k + apart];
      }
    }
    sums[0] += SHUFFLE_XOR(sums[0], DOT_ENTRIES);
    if (lane < DOT_ENTRIES && v[0]) at.values[entry + lane] = sums[0];
#endif
    entry = min(entry + DOT_ENTRIES, stop);
    if (entry == stop && entry < end) place++, stop = min(starts_of(at)[place + 1], end), u = row_if_in(&left, row_at(at, place));
  }
}

// Returns a lane's share of the dot product of two listed rows. It looks for the columns of the shorter in the longer.
FUNCTION double meet(Tile a, int a_place, Tile b, int b_place, int lane, int lanes) {
  const bool swap = starts_of(a)[a_place + 1] - starts_of(a)[a_place] > starts_of(b)[b_place + 1] - starts_of(b)[b_place];
  const Tile few = swap ? b : a, many = swap ? a : b;
  const int* own = starts_of(few) + (swap ? b_place : a_place);
  const int* other = starts_of(many) + (swap ? a_place : b_place);
  double sum = 0;
  for (int i = own[0] + lane, found = other[0]; i < own[1] && found < other[1]; i += lanes) {
    found = first_from(many.columns, found, other[1], few.columns[i]);
    if (found < other[1] && many.columns[found] == few.columns[i]) sum = fma(few.values[i], many.values[found], sum);
  }
  return sum;
}

// Each entry has a few lanes of a warp. All threads of a block go round the loop equally often.
KERNEL meet_rows(Tile at, i64 lanes, Tile left, i64 count, IN_PLACE Batch right) {
  SHARED Tally scratch[SLOTS(256)];
  const int step = (int)lanes, lane = THREAD & (step - 1), each = THREADS / step;
  for (int base = BLOCK_X * each; base < at.nnz; base += BLOCKS_X * each) {
    const int i = base + THREAD / step, place = i < at.nnz ? place_of_row(left, row_at(at, place_of_entry(at, i))) : -1;
    double sum = 0;
    for (int t = 0; t < count && place >= 0; t++) {
      const int other = place_of_row(right.of[t], at.columns[i]);
      if (other >= 0) sum += meet(left, place, right.of[t], other, lane, step);
    }
    sum = across_lanes(DOT, tally(sum, 0), min(step, 32), scratch).value;
    if (place >= 0 && lane == 0) at.values[i] += sum;
  }
}

KERNEL revalue(double* dst, Tile like, i64 words, IN_PLACE Window src) {
  FOR_EACH(i, words) {
    if (i >= like.nnz) {
      ((u64*)dst)[i] = ((const u64*)like.values)[i];
      continue;
    }
    const double* cell = cell_in(&src, (i64)like.values[i] - 1, 0);
    if (cell) dst[i] = *cell;
  }
}
