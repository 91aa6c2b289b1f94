// A cluster of CLUSTER blocks, which reach each other's shared memory, shares rows too wide for one block, or the terms of a product.

#undef BOUNDED_KERNEL
#define BOUNDED_KERNEL(...) extern "C" __global__ void __cluster_dims__(1, CLUSTER, 1) __launch_bounds__(__VA_ARGS__)

FUNCTION void cluster_barrier() { asm volatile("barrier.cluster.arrive.aligned;\nbarrier.cluster.wait.aligned;" ::: "memory"); }

// Merges the tallies of all blocks, and gives all of them the same result. turn is 0 and 1 by turns.
FUNCTION Tally across_cluster(int op, Tally t, int turn) {
  SHARED __align__(16) Tally tallies[2][CLUSTER];
  if (THREAD < CLUSTER) {
    unsigned place = (unsigned)__cvta_generic_to_shared(&tallies[turn][BLOCK_Y]);
    asm volatile("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(place) : "r"(THREAD));
    asm volatile("st.shared::cluster.v2.f64 [%0], {%1, %2};" ::"r"(place), "d"(t.value), "d"(t.carry) : "memory");
  }
  cluster_barrier();
  enum { SPAN = CLUSTER > 4 ? 8 : CLUSTER > 2 ? 4 : 2 };
  t = THREAD % SPAN < CLUSTER ? tallies[turn][THREAD % SPAN] : identity(op);
#pragma unroll
  for (int step = 1; step < SPAN; step *= 2) t = merged_with_lane(op, t, step);
  return t;
}

FUNCTION unsigned place_in_block(int block, const void* own) {
  unsigned place = (unsigned)__cvta_generic_to_shared(own);
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(place) : "r"(block));
  return place;
}

// Returns what lies at the same place in the shared memory of another block.
FUNCTION double load_from_block(int block, const double* own) {
  double cell;
  asm volatile("ld.shared::cluster.f64 %0, [%1];" : "=d"(cell) : "r"(place_in_block(block, own)) : "memory");
  return cell;
}

FUNCTION float load_from_block(int block, const float* own) {
  float cell;
  asm volatile("ld.shared::cluster.f32 %0, [%1];" : "=f"(cell) : "r"(place_in_block(block, own)) : "memory");
  return cell;
}
