typedef struct {
%s} Arguments;

__kernel __attribute__((reqd_work_group_size(WIDEST_BLOCK, 1, 1))) void %s(const u64* restrict packed_arguments%s) {
  __local union {
    Arguments all;
    Argument each[sizeof(Arguments) / 8];
  } unpacked;
  for (int i = THREAD; i < (int)(sizeof(Arguments) / 8); i += THREADS) {
    const u64 word = PACKED_WORD(packed_arguments, i);
    char* slab = 0;
    switch (SLAB_OF(word)) {
%s    }
    if (IS_POINTER(packed_arguments, i)) unpacked.each[i].pointer = slab + OFFSET_OF(word);
    else unpacked.each[i].word = word;
  }
  BARRIER();
%s