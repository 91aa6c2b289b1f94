// Cell i of an array of floats or of doubles.
FUNCTION double load_cell(const void* cells, i64 i, bool single) {
  return single ? ((const float*)cells)[i] : ((const double*)cells)[i];
}

FUNCTION void store_cell(void* cells, i64 i, bool single, double value) {
  if (single) {
    ((float*)cells)[i] = (float)value;
  } else {
    ((double*)cells)[i] = value;
  }
}
