// Hands cells to the host. Each half of a cell goes in a word whose upper half says that it has come, so no fence is needed.
extern "C" __global__ void post(volatile unsigned long long* box, const unsigned* halves, long long count) {
  for (int i = threadIdx.x; i < count; i += blockDim.x) box[i] = 1ULL << 32 | halves[i];
}
