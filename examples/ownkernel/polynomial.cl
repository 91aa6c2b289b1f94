// Replaces each of the n cells x by c[0] + c[1] x + c[2] x^2.
__kernel void polynomial(__global double* cells, int n, __global const double* c) {
  const int i = get_global_id(0);
  if (i < n) cells[i] = c[0] + cells[i] * (c[1] + cells[i] * c[2]);
}

// Counts the cells that exceed limit.
__kernel void count_above(__global const double* cells, int n, double limit, __global int* count) {
  const int i = get_global_id(0);
  if (i < n && cells[i] > limit) atomic_inc(count);
}
