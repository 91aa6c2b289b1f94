// Runs any short row pipeline without compiling it. Threads take the same cells in the
// same order as in the generated kernel, so both give the same bits. To keep a thread's
// memory small, it computes a cell's values anew for each reduction and each aggregate.

enum { OP_SCALAR, OP_LOAD, OP_ROW_NUMBER, OP_COL_NUMBER, OP_MAP, OP_ROW_REDUCE, OP_LOAD_WINDOW };
enum { UNIFORM, PER_ROW, PER_COL, PER_CELL };

// An instruction, a store or an aggregate. An aggregate's op is the span that it gives, and a store's is 1 for a window.
typedef struct {
  unsigned char op, span, reduction, index, function, a, b, c;
} Word;

// The highest bit of `reduction` marks what is computed in float32, whose values and shares are held as doubles all the same.
#define IS_SINGLE(word) (SINGLES && word.reduction >= 128)
#define REDUCTION(word) (SINGLES ? word.reduction & 127 : word.reduction)

typedef struct {
  i64 flat, lanes, items, instrs, stores, aggregates, single;
  Word words[WORDS];
} Script;

#define LANES ((int)script.lanes)
#define INSIDE (col + e * LANES < s.width)

FUNCTION double evaluate(const Params& p, const Script& script, const Spot& s, Word in, IN_THREAD const double* v, int col, int e) {
  const int step = e * LANES;
  switch (in.op) {
    case OP_SCALAR: return p.scalars[in.index];
    case OP_LOAD: {
      const int at = in.span == PER_CELL ? s.at + step : in.span == PER_COL ? col + step : in.span == PER_ROW ? s.row : 0;
      return load_cell(OPERAND(in.index), at, script.single >> in.index & 1);
    }
    case OP_LOAD_WINDOW: {
      const int at = window_row(s, v[in.a], v[in.b]) + (in.span == PER_CELL ? col + step : 0);
      return load_cell(WINDOW(in.index, v[in.b]), at, script.single >> in.index & 1);
    }
    case OP_ROW_NUMBER: return (double)(p.first_row + s.start + (script.flat ? s.at + step : s.row) + 1);
    case OP_COL_NUMBER: return (double)(p.first_col + col + step + 1);
    default: return IS_SINGLE(in) ? call_single(in.function, v[in.a], v[in.b], v[in.c]) : call(in.function, v[in.a], v[in.b], v[in.c]);
  }
}

// Takes a cell into a thread's share of a reduction.
FUNCTION Tally take_for(Word w, Tally t, IN_THREAD const double* v) {
  if (!IS_SINGLE(w)) return take(REDUCTION(w), t, v[w.a], v[w.b]);
  const Part part = take_part(REDUCTION(w), part_of(t.value, t.carry), v[w.a], v[w.b]);
  return tally(part.value, part.carry);
}

BOUNDED_KERNEL(WIDEST_BLOCK, 1) interpret(IN_PLACE Params p, IN_PLACE Script script) {
  SHARED Tally warps[2][SLOTS(WIDEST_BLOCK)], scratch[WIDEST_BLOCK];
  const int instrs = script.instrs, items = script.items, lane = THREAD % LANES, col = BLOCK_Y * LANES * items + lane;
  int turn = 0;
  double v[INSTRS];
  Tally totals[ROW_WIDTH / WIDEST_BLOCK];
  // One sweep for each aggregate. The last also stores, since a store may overwrite an operand.
  for (int sweep = 0, sweeps = max(1, (int)script.aggregates); sweep < sweeps; sweep++) {
    const bool aggregating = script.aggregates > 0;
    const Word a = script.words[aggregating ? instrs + script.stores + sweep : 0];
    for (int e = 0; e < items; e++) totals[e] = identity(REDUCTION(a));
    for (int group = BLOCK_X; group < (int)p.groups; group += BLOCKS_X) {
      const Spot s = locate(p, group, script.flat, THREADS / LANES, LANES, items, col);
      for (int end = 0; end <= instrs; end++) {
#ifdef OPENCL
        // No barrier may stand under a condition: a compiler for CPUs copies all that follows for each way.
        while (end < instrs && script.words[end].op != OP_ROW_REDUCE) end++;
#endif
        const bool last = end == instrs;
        const Word r = last ? a : script.words[end];
#ifndef OPENCL
        if (!last && r.op != OP_ROW_REDUCE) continue;
#endif
        const bool along_row = !last || (aggregating && a.op == PER_ROW);
        Tally row = identity(REDUCTION(r));
        for (int e = 0; e < items && INSIDE; e++) {
          for (int i = 0; i < end; i++) {
            if (script.words[i].op != OP_ROW_REDUCE) v[i] = evaluate(p, script, s, script.words[i], v, col, e);
          }
          const bool leads = col == 0 && e == 0;
          if (along_row) {
            row = take_for(r, row, v);
          } else if (aggregating && (a.span == PER_CELL || leads)) {
            IN_THREAD Tally* total = &totals[a.op == PER_COL ? e : 0];
            *total = take_for(a, *total, v);
          }
          for (int i = 0; last && sweep == sweeps - 1 && i < script.stores; i++) {
            const Word store = script.words[instrs + i];
            const int across = store.span == PER_CELL ? col + e * LANES : 0;
            const int at = across + (store.op ? window_row(s, v[store.b], v[store.c]) : store.span == PER_CELL ? s.at - col : s.row);
            const int operand = store.index + (store.op && s.row >= (int)v[store.c]);
            if (store.span == PER_CELL || leads) store_cell(OPERAND(operand), at, script.single >> store.index & 1, v[store.a]);
          }
        }
#ifndef OPENCL
        if (!along_row) continue;
#endif
        const float single = SINGLES ? ROW_REDUCE_SINGLE(REDUCTION(r), (float)row.value) : 0;
        row = ROW_REDUCE(REDUCTION(r), row);
        if (IS_SINGLE(r)) row = tally(single, 0);
        if (!last) {
          v[end] = settled(REDUCTION(r), row).value;
        } else if (along_row && s.width > 0 && lane == 0) {
          settle(REDUCTION(a), p.results[sweep], BLOCK_Y * p.height + s.start + s.row, row);
        }
      }
    }
    for (int e = 0; e < items && IS_SINGLE(a); e++) totals[e] = widened(part_of(totals[e].value, totals[e].carry));
#ifdef OPENCL
    const bool by_col = aggregating && a.op == PER_COL;
    int e = 0;
    do {
      const Tally t = across_block(REDUCTION(a), totals[e], LANES, THREADS, scratch);
      if (by_col && THREAD < LANES && col + e * LANES < p.width) settle(REDUCTION(a), p.results[sweep], BLOCK_X * p.width + col + e * LANES, t);
    } while (by_col && ++e < items);
    const Tally t = across_lanes(REDUCTION(a), totals[0], THREADS, scratch);
    if (aggregating && a.op == UNIFORM && THREAD == 0) settle(REDUCTION(a), p.results[sweep], BLOCK_Y * BLOCKS_X + BLOCK_X, t);
#else
    if (aggregating && a.op == PER_COL) {
      for (int e = 0; e < items; e++) {
        const Tally t = across_block(REDUCTION(a), totals[e], LANES, THREADS, scratch);
        if (THREAD < LANES && col + e * LANES < p.width) settle(REDUCTION(a), p.results[sweep], BLOCK_X * p.width + col + e * LANES, t);
      }
    } else if (aggregating && a.op == UNIFORM) {
      const Tally t = across_lanes(REDUCTION(a), totals[0], THREADS, warps[turn ^= 1]);
      if (THREAD == 0) settle(REDUCTION(a), p.results[sweep], BLOCK_Y * BLOCKS_X + BLOCK_X, t);
    }
#endif
  }
}
