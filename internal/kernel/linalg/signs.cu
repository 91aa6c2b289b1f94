KERNEL signs(double* cells, i64 n) {
  FOR_EACH(i, n) cells[i] = copysign(1.0, cells[i]);
}

KERNEL negate(double* cells, i64 n) {
  FOR_EACH(i, n) cells[i] = -cells[i];
}
