// The frame of a generated sweep. A block has GROUP rows and one chunk of the columns. While it computes a step from one
// half of its room, the panels of the next step arrive in the other. Round -1 is the guess.

#define ROW(r) (top + LINE(r))
// Rows past the end repeat the last.
#define SOME_ROW(r) min(ROW(r), height - 1)
#define CELL SPOT(r, e, ITEMS)
#define GUESSING (GUESSES && pass < 0)
// The partial result of a row, in the sink that has so many slots before it and gives so many cells a row.
#define PARTIAL(slots, cells) (p.partials + ((i64)(slots) * BLOCKS_Y * height + ((i64)BLOCK_Y * height + ROW(r)) * (cells)))

// PoCL's compiler fails on branches after a loop with barriers, unless one more barrier parts them from it.
#ifdef OPENCL
#define POCL_BARRIER() BARRIER()
#else
#define POCL_BARRIER()
#endif

#ifdef SINGLE
#define EACH_STRETCH for (int first = begin, stop = min(end, first + STRETCH); first < end; first = stop, stop = min(end, first + STRETCH))
#else
#define EACH_STRETCH const int first = begin, stop = end;
#define FETCH(from)
#define DEPOSIT(to)
#define COLUMNS(to)
#endif

BOUNDED_KERNEL(BLOCK, BLOCKS) pairs(IN_PLACE Params p) {
  PROLOGUE;
  SHARED int doubted;
  const int height = (int)p.height, top = BLOCK_X * GROUP;
  const int begin = BLOCK_Y * (int)p.span, end = min((int)p.width, begin + (int)p.span);
  if (GUESSES && THREAD == 0) doubted = 0;
  //BEFORE
  bool done = false;
  for (int pass = GUESSES ? -1 : 0; !done; pass++) {
    //RESET
    int turn = 0;
    STAGE(room, begin);
    FETCH(begin);
    EACH_STRETCH {
      //STRETCH
      for (int left = first; left < stop; left += STEP, turn ^= 1) {
        const IN_SHARED double* panels = room + turn * PANELS;
        const int cols = end - left;
        DEPOSIT(room + turn * PANELS);
        finish_copies();
        COLUMNS(room + turn * PANELS);
        BARRIER();
        if (cols > STEP) {
          STAGE(room + (turn ^ 1) * PANELS, left + STEP);
          FETCH(left + STEP);
        }
        //STEP
      }
      POCL_BARRIER();
      //FOLD
    }
    POCL_BARRIER();
    //SETTLE
    if (ROUNDS > 1) BARRIER();
    done = GUESSING ? !doubted : pass == ROUNDS - 1;
    POCL_BARRIER();
  }
  POCL_BARRIER();
  //AFTER
}
