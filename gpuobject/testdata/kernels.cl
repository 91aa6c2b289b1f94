#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#define INDEX (int)get_global_id(0)

__kernel void axpy(__global double* z, __global const double* x, __global const double* y, float a, int n) {
  if (INDEX < n) z[INDEX] = a * x[INDEX] + y[INDEX];
}

typedef short medium;

__kernel void scalars(__global double* out, char a, double b, uchar c, float d, medium e, long f, unsigned g) {
  const double all[] = {(double)a, b, (double)c, (double)d, (double)e, (double)f, (double)g};
  if (INDEX < 7) out[INDEX] = all[INDEX];
}

// Needs 8 bytes of local memory for each work-item.
__kernel void total(__global const int* x, __local long* part, int n, __global long* sum) {
  part[get_local_id(0)] = INDEX < n ? x[INDEX] : 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (get_local_id(0) > 0) return;
  for (int i = 1; i < (int)get_local_size(0); i++) part[0] += part[i];
  atom_add(sum, part[0]);
}

__kernel void row_sums(__global double* sums, __global const double* values, __global const int* columns, __global const int* pointers,
                       int rows) {
  if (INDEX >= rows) return;
  for (int at = pointers[INDEX]; at < pointers[INDEX + 1]; at++) sums[INDEX] += values[at];
}

__kernel void turn(__global double2* out, __global const float2* x, float2 a, int n, double2 b) {
  if (INDEX >= n) return;
  const float2 v = x[INDEX];
  out[INDEX] = (double2)(a.x * v.x - a.y * v.y, a.x * v.y + a.y * v.x) + b;
}

// Runs as one work-group, with 16 bytes of local memory for each work-item.
__kernel void complex_total(__global const double2* x, __local double2* terms, int n, __global double2* sum) {
  if (INDEX < n) terms[INDEX] = x[INDEX];
  barrier(CLK_LOCAL_MEM_FENCE);
  if (INDEX > 0) return;
  for (int i = 0; i < n; i++) *sum += terms[i];
}

__kernel void geometry(__global int* out) {
  for (int i = 0; i < 3; i++) out[i] = get_num_groups(i), out[3 + i] = get_local_size(i);
}

__kernel __attribute__((reqd_work_group_size(8, 2, 1))) void fixed_group(__global int* out) {
  out[0] = get_num_groups(0), out[1] = get_local_size(0), out[2] = get_local_size(1);
}

__kernel void multiply_add(__global double* x, __constant double* c) { x[0] = c[0] * c[1] + c[2]; }

__kernel void reverse(__global int* x) {
  __local int cells[256];
  cells[get_local_id(0)] = x[INDEX];
  barrier(CLK_LOCAL_MEM_FENCE);
  x[INDEX] = cells[255 - get_local_id(0)];
}

typedef __global int* Integers;

__kernel void is_null(Integers out, __global const double* x) { out[0] = x == 0; }
