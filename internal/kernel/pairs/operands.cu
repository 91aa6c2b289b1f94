// What both forms of a sweep share. A thread has ITEMS cells of each of ROWS rows in every step.

typedef struct {
  i64 first, shift, stride;
} Place;

typedef struct {
  i64 height, width, span, first_row, first_col;
  double* partials;
  double scalars[SCALARS];
  Place places[OPERANDS];
  char* tiles[TILES];
} Params;

#define UNROLLED(i, n) _Pragma("unroll") for (int i = 0; i < (n); i++)
#define EACH_ROW UNROLLED(r, ROWS)
#define EACH UNROLLED(e, ITEMS) EACH_ROW
#define PRESENT (ROW(r) < height)
#define INSIDE (COL(e) < cols)

// A cell of operand k, by its stored row and column.
FUNCTION char* address_of(const Params& p, int k, int row, int col, int size) {
  const int shift = (int)p.places[k].shift;
  return p.tiles[(int)p.places[k].first + (row >> shift)] + ((u64)(unsigned)(row & ((1 << shift) - 1)) * (unsigned)p.places[k].stride + col) * size;
}
#define DOUBLE_AT(k, row, col) ((double*)address_of(p, k, row, col, 8))
#define FLOAT_AT(k, row, col) ((float*)address_of(p, k, row, col, 4))

// The address so many cells of the given size further, in the device's memory and in a panel.
#define FURTHER(from, cells, size) ((size) == 8 ? (const char*)((const double*)(from) + (cells)) : (const char*)((const float*)(from) + (cells)))
#define FURTHER_IN(to, cells, size) ((size) == 8 ? (IN_SHARED char*)((IN_SHARED double*)(to) + (cells)) : (IN_SHARED char*)((IN_SHARED float*)(to) + (cells)))

// Starts to copy one cell of the given size, or 16 bytes of them, of which so many are there. The others become zeros.
FUNCTION void start_copy(IN_SHARED char* to, const char* from, int size, int cells, int there) {
#if __CUDA_ARCH__ >= 800
  const unsigned address = (unsigned)__cvta_generic_to_shared(to);
  if (cells > 1) ASSEMBLY("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(from), "r"(size * there) : "memory");
  else if (size == 8) ASSEMBLY("cp.async.ca.shared.global [%0], [%1], 8, %2;" ::"r"(address), "l"(from), "r"(8 * there) : "memory");
  else ASSEMBLY("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(address), "l"(from), "r"(4 * there) : "memory");
#else
  for (int i = 0; i < cells; i++) {
    if (size == 8) ((IN_SHARED double*)to)[i] = i < there ? ((const double*)from)[i] : 0.0;
    else ((IN_SHARED float*)to)[i] = i < there ? ((const float*)from)[i] : 0.0f;
  }
#endif
}

// Waits for the thread's own copies.
FUNCTION void finish_copies() {
#if __CUDA_ARCH__ >= 800
  ASSEMBLY("cp.async.wait_all;" ::: "memory");
#endif
}

// Has the block copy rows x cols stored cells of operand k to a panel, with zeros past the ends. A thread
// takes `run` cells of the given size at a time, or with a run of 0 widens one cell of float32.
FUNCTION void stage(const Params& p, int k, int size, int run, IN_SHARED double* panel, int rows, int cols, int pitch,
                    int top, int left, int row_end, int col_end) {
  const int cells = run > 0 ? run : 1, across = cols / cells;
  const bool full = top + rows <= row_end && left + cols <= col_end;
  if (run > 0 && across <= BLOCK && full && (top ^ (top + rows - 1)) >> (int)p.places[k].shift == 0) {
    // The panel is a piece of one tile. A thread stays in its column, and some at the end of the block may have none.
    const int turn = BLOCK / across, down = (unsigned)THREAD / across, right = (unsigned)THREAD % across * cells;
    const unsigned stride = (unsigned)p.places[k].stride;
    const char* from = FURTHER(address_of(p, k, top, left, size), (u64)down * stride + right, size);
    IN_SHARED char* to = FURTHER_IN(panel, opaque(down * pitch + right), size);
    UNROLLED(i, (rows + turn - 1) / turn) {
      if ((BLOCK % across == 0 || down < turn) && ((i + 1) * turn <= rows || i * turn + down < rows)) {
        start_copy(FURTHER_IN(to, i * turn * pitch, size), FURTHER(from, (u64)stride * (i * turn), size), size, cells, cells);
      }
    }
    return;
  }
#pragma unroll 1
  for (int i = THREAD; i < rows * across; i += BLOCK) {
    const int down = i / across, right = i % across * cells;
    const int there = top + down < row_end ? max(0, min(cells, col_end - left - right)) : 0;
    const int row = min(top + down, row_end - 1), col = left + right < col_end ? left + right : 0;
    if (run == 0) panel[down * pitch + right] = there ? *FLOAT_AT(k, row, col) : 0.0;
    else start_copy(FURTHER_IN(panel, down * pitch + right, size), address_of(p, k, row, col, size), size, cells, there);
  }
}
