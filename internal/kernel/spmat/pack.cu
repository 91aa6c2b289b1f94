// Kernels that turn sorted lists of entries into tiles.

enum { MERGE_WAYS = 4, REPEAT_STRIDE = 512 };

typedef struct {
  Entries of[MERGE_WAYS];
} Lists;

// Returns how many keys of a list are below the given one.
FUNCTION i64 keys_below(Entries list, u64 key) {
  int low = 0, high = (int)list.n;
  while (low < high) {
    const int middle = (low + high) / 2;
    if (list.keys[middle] < key) low = middle + 1;
    else high = middle;
  }
  return low;
}

// Each entry finds its place by counting those that go before it in the other lists.
KERNEL merge_lists(Lists lists, Entries dst, i64* taken) {
  u64 bound = ~0ULL;
#pragma unroll
  for (int s = 0; s < MERGE_WAYS; s++) {
    if (lists.of[s].n > 0 && lists.of[s].keys[lists.of[s].n - 1] < bound) bound = lists.of[s].keys[lists.of[s].n - 1];
  }
#pragma unroll
  for (int s = 0; s < MERGE_WAYS; s++) {
    if (BLOCK_X == 0 && THREAD == s) taken[s] = keys_below(lists.of[s], bound + 1);
    FOR_EACH(i, lists.of[s].n) {
      const u64 key = lists.of[s].keys[i];
      if (key > bound) break;
      i64 place = i;
#pragma unroll
      for (int other = 0; other < MERGE_WAYS; other++) {
        if (other != s) place += keys_below(lists.of[other], key + (other < s));
      }
      dst.keys[place] = key;
      dst.values[place] = lists.of[s].values[i];
    }
  }
}

// With a stride of 1, sums repeats within runs of REPEAT_STRIDE entries. With that as the stride, sums the runs.
KERNEL sum_repeats(Entries e, i64 stride) {
  FOR_EACH(i, e.n) {
    const u64 key = e.keys[i];
    if (i > 0 && e.keys[i - 1] == key && (stride > 1 || i % REPEAT_STRIDE != 0)) continue;
    const i64 end = stride > 1 ? e.n : min(e.n, (i / REPEAT_STRIDE + 1) * REPEAT_STRIDE);
    i64 j = stride > 1 ? (i / REPEAT_STRIDE + 1) * REPEAT_STRIDE : i + 1;
    if (j >= end || e.keys[j] != key) continue;
    double sum = e.values[i];
    for (; j < end && e.keys[j] == key; j += stride) {
      sum += e.values[j];
      e.values[j] = 0;
    }
    e.values[i] = sum;
  }
}

KERNEL flag_entries(Entries e, int* flags, i64 row_starts) {
  FOR_EACH(i, e.n + 1) {
    flags[i] = i < e.n && (row_starts ? i == 0 || row_of_key(e.keys[i]) != row_of_key(e.keys[i - 1]) : e.values[i] != 0);
  }
}

KERNEL report_census(Entries e, const int* places, u64* report) {
  FOR_EACH(i, 1) report[0] = places[e.n], report[1] = e.keys[0], report[2] = e.keys[e.n - 1];
}

KERNEL compact(Entries src, const int* places, i64 first, Entries dst) {
  FOR_EACH(i, src.n) {
    const i64 place = places[i] - first;
    if (places[i + 1] == places[i] || place < 0 || place >= dst.n) continue;
    dst.keys[place] = src.keys[i];
    dst.values[place] = src.values[i];
  }
}

KERNEL pack_tile(Entries src, const int* places, Tile dst) {
  FOR_EACH(i, src.n) {
    const int place = places[i + 1] - 1;
    put_entry(dst, (int)i, place, places[i] == place, (int)row_of_key(src.keys[i]), (int)col_of_key(src.keys[i]), src.values[i]);
  }
}
