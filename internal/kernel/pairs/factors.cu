// A step's piece of a factor goes through registers, so that it is made ready for the product once, and not by each warp.
// It goes as pairs of neighbouring terms, which lie along a stored row or down a column. Its panel has rows x cols of them.
#define SPAN(cols) ((cols) < BLOCK ? (cols) : BLOCK)
#define TURNS(rows, cols) (((rows) - 1) / (BLOCK / SPAN(cols)) + 1)
#define PASSES(cols) (((cols) - 1) / BLOCK + 1)
#define HELD(rows, cols) (2 * TURNS(rows, cols) * PASSES(cols))
// A thread's pair number n lies i rows and j columns from its first.
#define EACH_PAIR(thread) \
  const unsigned number = thread; \
  const int turn = BLOCK / SPAN(cols), down = number / SPAN(cols), right = number % SPAN(cols); \
  UNROLLED(n, HELD(rows, cols) / 2)
#define PAIR_ROW (n / PASSES(cols) * turn)
#define PAIR_COL (n % PASSES(cols) * BLOCK)

// Keeps what a rare branch computes from n within the branch, and out of the registers of its loop.
FUNCTION int unhoisted(int n) {
#if __CUDA_ARCH__ >= 800
  ASSEMBLY("" : "+r"(n));
#endif
  return n;
}

FUNCTION float single_at(const char* cells, u64 i, int size) { return size == 4 ? ((const float*)cells)[i] : (float)((const double*)cells)[i]; }

// Loads the stored cells of operand k from (top, left) on, of which height x width are there. The others become zeros.
// With in_tile they lie in one tile, and with aligned two neighbours are one load.
FUNCTION void fetch_pairs(const Params& p, int k, int size, bool along, bool aligned, bool in_tile, IN_THREAD float* held,
                          int rows, int cols, int top, int left, int height, int width) {
  const int tall = along ? 1 : 2, wide = along ? 2 : 1;
  const unsigned stride = (unsigned)p.places[k].stride;
  EACH_PAIR(in_tile ? THREAD : unhoisted(THREAD)) {
    const char* first = address_of(p, k, top, left, size) + ((u64)stride * (unsigned)(down * tall) + (unsigned)(right * wide)) * size;
    UNROLLED(h, 2) {
      const int i = PAIR_ROW * tall + (along ? 0 : h), j = PAIR_COL * wide + (along ? h : 0);
      const int row = down * tall + i, col = right * wide + j;
      const bool there = (i + (BLOCK - 1) / SPAN(cols) * tall < height || row < height) && (j + (SPAN(cols) - 1) * wide < width || col < width);
#ifndef OPENCL
      if (in_tile && along && aligned) {
        const float2 both = there ? *(const float2*)((const float*)first + (u64)stride * i + j) : float2{0, 0};
        held[2 * n] = both.x, held[2 * n + 1] = both.y;
        break;
      }
#endif
      if (in_tile) held[2 * n + h] = there ? single_at(first, (u64)stride * i + j, size) : 0;
      else held[2 * n + h] = there ? single_at(address_of(p, k, top + row, left + col, size), 0, size) : 0;
    }
  }
}

// Loads the piece of a factor, with so many cells for each column, that the step at `from` needs.
FUNCTION void fetch(const Params& p, int k, int size, bool across, bool along, bool aligned, IN_THREAD float* held,
                    int rows, int cols, int cells, int from, int end) {
  const int top = across ? 0 : from, left = across ? from : 0, height = across ? cells : STEP, there = min(end - from, (int)STEP);
  if (there == STEP && (top ^ (top + height - 1)) >> (int)p.places[k].shift == 0) {
    fetch_pairs(p, k, size, along, aligned, true, held, rows, cols, top, left, height, across ? STEP : cells);
  } else {
    fetch_pairs(p, k, size, along, aligned, false, held, rows, cols, top, left, across ? cells : there, across ? there : cells);
  }
}

FUNCTION void deposit(IN_SHARED Pair* panel, IN_THREAD const float* held, int rows, int cols, int pitch) {
  EACH_PAIR(THREAD) {
    const bool owns = (BLOCK % SPAN(cols) == 0 || down < turn) && (PAIR_ROW + turn <= rows || PAIR_ROW + down < rows) &&
                      (PAIR_COL + SPAN(cols) <= cols || PAIR_COL + right < cols);
    if (owns) panel[down * pitch + right + (PAIR_ROW * pitch + PAIR_COL)] = pair_of(held[2 * n], held[2 * n + 1]);
  }
}
