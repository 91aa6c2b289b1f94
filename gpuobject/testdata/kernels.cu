#define KERNEL extern "C" __global__ void
#define INDEX (int)(blockIdx.x * blockDim.x + threadIdx.x)

KERNEL axpy(double* z, const double* x, const double* y, float a, int n) {
  if (INDEX < n) z[INDEX] = a * x[INDEX] + y[INDEX];
}

KERNEL scalars(double* out, signed char a, double b, bool c, float d, short e, long long f, unsigned g) {
  const double all[] = {(double)a, b, (double)c, (double)d, (double)e, (double)f, (double)g};
  if (INDEX < 7) out[INDEX] = all[INDEX];
}

// Needs 8 bytes of shared memory for each thread.
KERNEL total(const int* x, int n, unsigned long long* sum) {
  extern __shared__ unsigned long long part[];
  part[threadIdx.x] = INDEX < n ? x[INDEX] : 0;
  __syncthreads();
  if (threadIdx.x > 0) return;
  for (int i = 1; i < blockDim.x; i++) part[0] += part[i];
  atomicAdd(sum, part[0]);
}

KERNEL row_sums(double* sums, const double* values, const int* columns, const int* pointers, int rows) {
  if (INDEX >= rows) return;
  for (int at = pointers[INDEX]; at < pointers[INDEX + 1]; at++) sums[INDEX] += values[at];
}

KERNEL add(int* cells, int n, int amount) {
  if (INDEX < n) cells[INDEX] += amount;
}

KERNEL turn(double2* out, const float2* x, float2 a, int n, double2 b) {
  if (INDEX >= n) return;
  const float2 v = x[INDEX];
  out[INDEX].x = (a.x * v.x - a.y * v.y) + b.x;
  out[INDEX].y = (a.x * v.y + a.y * v.x) + b.y;
}

// Runs as one block, with 16 bytes of shared memory for each thread.
KERNEL complex_total(const double2* x, int n, double2* sum) {
  extern __shared__ double2 terms[];
  if (INDEX < n) terms[INDEX] = x[INDEX];
  __syncthreads();
  if (INDEX > 0) return;
  for (int i = 0; i < n; i++) sum->x += terms[i].x, sum->y += terms[i].y;
}

KERNEL geometry(int* out) {
  int shared;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(shared));
  out[0] = gridDim.x, out[1] = gridDim.y, out[2] = gridDim.z;
  out[3] = blockDim.x, out[4] = blockDim.y, out[5] = blockDim.z, out[6] = shared;
}
