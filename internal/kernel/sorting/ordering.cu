// The words by which a long column is sorted. See ordering.go.

KERNEL list_words(u64* words, double* places, const double* cells, i64 n, i64 first, i64 limit) {
  FOR_EACH(i, n) {
    const double x = cells[i];
    words[i] = limit <= 0 ? BITS_OF(x) : x >= 1 && x <= limit ? (u64)x - 1 : (u64)limit;
    if (places) places[i] = (double)(first + i + 1);
  }
}

KERNEL number_rows(u64* words, i64 n) {
  FOR_EACH(i, n) words[i] = BITS_OF((double)(words[i] + 1));
}
