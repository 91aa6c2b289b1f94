#define STRIP 8

// Eliminates the columns first to end-1 of a packed, column-major panel, which are at most STRIP. It is one block of 256 threads.
KERNEL eliminate(Real* a, i64 rows, i64 cols, i64 first, i64 end, int* pivots, int* status) {
  SHARED Real sizes[256], top[STRIP];
  SHARED int places[256];
  for (i64 col = first; col < end; col++) {
    for (i64 row = first + THREAD; row < rows; row += 256) a[col * rows + row] = -a[col * rows + row];
  }
  for (i64 k = first; k < end; k++) {
    Real* column = a + k * rows;
    BARRIER();
    Real size = -1;
    int place = (int)k;
    for (i64 row = k + THREAD; row < rows; row += 256) {
      const Real own = fabs(column[row]);
      if (own > size) {
        size = own;
        place = (int)row;
      }
    }
    sizes[THREAD] = size;
    places[THREAD] = place;
    for (int apart = 16; apart > 0; apart /= 16) {
      BARRIER();
      if (THREAD < apart) {
        for (int other = THREAD + apart; other < 16 * apart; other += apart) {
          if (sizes[other] > size || (sizes[other] == size && places[other] < place)) {
            size = sizes[other];
            place = places[other];
          }
        }
        sizes[THREAD] = size;
        places[THREAD] = place;
      }
    }
    BARRIER();
    const int chosen = places[0];
    for (i64 col = THREAD; col < cols; col += 256) {
      const Real cell = a[col * rows + chosen];
      a[col * rows + chosen] = a[col * rows + k];
      a[col * rows + k] = cell;
      if (col >= k && col < end) top[col - k] = cell;
    }
    BARRIER();
    const Real pivot = top[0];
    if (THREAD == 0) pivots[k] = chosen + 1;
    if (THREAD == 0 && pivot == 0) status[0] = 1;
    for (i64 row = k + 1 + THREAD; row < rows; row += 256) {
      // All loads come before the stores, so that they wait for the memory together.
      Real cells[STRIP];
#pragma unroll
      for (int i = 0; i < STRIP; i++) cells[i] = k + i < end ? column[i * rows + row] : 0;
      const Real ratio = pivot == 0 ? cells[0] : cells[0] / pivot;
      column[row] = ratio;
#pragma unroll
      for (int i = 1; i < STRIP; i++) {
        if (k + i < end) column[i * rows + row] = fma(-ratio, top[i], cells[i]);
      }
    }
  }
}

// Each has a row of x in its low half, and one of y in its high half.
typedef struct {
  i64 of[256];
} RowPairs;

KERNEL swap_rows(Real* x, i64 x_down, i64 x_across, Real* y, i64 y_down, i64 y_across, i64 cols, i64 count, IN_PLACE RowPairs pairs) {
  FOR_EACH(i, cols * count) {
    const i64 col = i / count, pair = pairs.of[i - col * count];
    const i64 here = (pair & 0x7fffffff) * x_down + col * x_across, there = (pair >> 32) * y_down + col * y_across;
    const Real cell = x[here];
    x[here] = y[there];
    y[there] = cell;
  }
}
