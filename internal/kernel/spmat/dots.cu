// The cells of a product of two dense matrices, at the entries of a tile.

// A group of lanes takes a run of DOT_RUN entries, up to DOT_ENTRIES of one row at a time. A lane fetches DOT_CELLS cells of each at once.
enum { DOT_RUN = 64, DOT_ENTRIES = 4, DOT_CELLS = 4 };
// In float32 a lane sets its sums aside after so many columns, so that their error does not grow with the depth.
enum { DOT_SPAN = 512 };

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
  const Factor* u = factors_if_in(&left, row_at(at, place));
  while (ANY_LANE(entry < end)) {
    const Factor* v[DOT_ENTRIES];
    Factor sums[DOT_ENTRIES] = {0}, aside[DOT_ENTRIES] = {0};
#pragma unroll
    for (int k = 0; k < DOT_ENTRIES; k++) v[k] = factors_if_in(&right, u && entry + k < stop ? at.columns[entry + k] : -1);
    for (int j = lane; j < depth && u; j += DOT_CELLS * DOT_LANES) {
      Factor cells[DOT_ENTRIES][DOT_CELLS];
#pragma unroll
      for (int k = 0; k < DOT_ENTRIES; k++) {
#pragma unroll
        for (int c = 0; c < DOT_CELLS; c++) cells[k][c] = v[k] && c * DOT_LANES < depth - j ? LOAD_CONSTANT(v[k] + j + c * DOT_LANES) : (Factor)0;
      }
#pragma unroll
      for (int c = 0; c < DOT_CELLS; c++) {
        const Factor factor = c * DOT_LANES < depth - j ? LOAD_CONSTANT(u + j + c * DOT_LANES) : (Factor)0;
#pragma unroll
        for (int k = 0; k < DOT_ENTRIES; k++) sums[k] = fma(factor, cells[k][c], sums[k]);
      }
      if (ROUNDS && j % DOT_SPAN >= DOT_SPAN - DOT_CELLS * DOT_LANES) {
#pragma unroll
        for (int k = 0; k < DOT_ENTRIES; k++) aside[k] += sums[k], sums[k] = 0;
      }
    }
#pragma unroll
    for (int k = 0; k < DOT_ENTRIES; k++) sums[k] = ROUNDS ? sums[k] + aside[k] : sums[k];
#ifdef OPENCL
    for (int k = 0; k < DOT_ENTRIES; k++) {
      if (v[k]) stored_of(at)[entry + k] = sums[k];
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
    if (lane < DOT_ENTRIES && v[0]) stored_of(at)[entry + lane] = sums[0];
#endif
    entry = min(entry + DOT_ENTRIES, stop);
    if (entry == stop && entry < end) place++, stop = min(starts_of(at)[place + 1], end), u = factors_if_in(&left, row_at(at, place));
  }
}
