KERNEL gather(const double* partials, float* rounded, Target to, i64 single, i64 op, i64 chunks, i64 length, i64 first,
              i64 row_step, i64 col_step, i64 rows, i64 cols, i64 stride) {
  FOR_EACH(i, rows * cols) {
    // Neighbouring threads read neighbouring cells.
    const i64 row = col_step == 1 ? i / cols : i % rows, col = col_step == 1 ? i % cols : i / rows;
    const i64 at = first + row * row_step + col * col_step, place = row * stride + col;
    const double* cell = partials + at;
    Tally t = identity(op);
    if (single) {
      t.value = ((const float*)partials)[at];
    } else {
#pragma unroll 4
      for (i64 chunk = 0; chunk < chunks; chunk++) {
        t = merge(op, t, tally(cell[chunk * length], op == SUM ? cell[(chunks + chunk) * length] : 0));
      }
    }
    if (to.values) settle(op, to, place, t);
    if (rounded) rounded[place] = (float)(to.values ? to.values[place] : t.value);
  }
}
