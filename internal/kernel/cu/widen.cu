KERNEL widen(double* dst, const float* src, i64 cells, i64 accumulate) {
  FOR_EACH(i, cells) dst[i] = (accumulate ? dst[i] : 0) + src[i];
}
