KERNEL fill(double* dst, i64 n, double value) {
  FOR_EACH(i, n) dst[i] = value;
}

#ifndef OPENCL
KERNEL stall(u64 duration) {
  const u64 start = nanoseconds();
  while (nanoseconds() - start < duration) {
  }
}
#endif
