// The numbers of CellType and CellLaw in typed.go.
enum { FLOAT64_CELL, FLOAT32_CELL, INT32_CELL, BOOL_CELL, INT64_CELL, FLOAT16_CELL };
enum { CONSTANT_LAW, UNIFORM_LAW, NORMAL_LAW };

KERNEL move_bytes(u64* __restrict__ dst, const u64* __restrict__ src, i64 bytes) {
#pragma unroll 4
  FOR_EACH(i, bytes / 8) dst[i] = src[i];
  FOR_EACH(i, bytes % 8)((unsigned char*)dst)[bytes - 1 - i] = ((const unsigned char*)src)[bytes - 1 - i];
}

FUNCTION double power_of_two(int exponent) { return FROM_BITS((u64)(1023 + exponent) << 52); }

FUNCTION double value_of_float16(int bits) {
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  double size = exponent == 0 ? fraction * 0x1p-24 : (1024 + fraction) * power_of_two(exponent - 25);
  if (exponent == 31) size = FROM_BITS((u64)0x7ff << 52 | (u64)(fraction != 0) << 51);
  return bits & 0x8000 ? -size : size;
}

// Rounds to the nearest, and ties to even. A fraction that rounds up to 2 carries into the exponent.
FUNCTION int float16_of(double v) {
  const int sign = (int)((u64)BITS_OF(v) >> 48) & 0x8000;
  const double size = fabs(v);
  if (!(size < 65520)) return sign | (v != v ? 0x7e00 : 0x7c00);
  const int exponent = size < 0x1p-14 ? -14 : (int)((u64)BITS_OF(size) >> 52) - 1023;
  return sign | (((exponent + 14) << 10) + (int)rint(size * power_of_two(10 - exponent)));
}

FUNCTION double read_cell(const unsigned char* cells, i64 type, i64 at) {
  switch (type) {
    case FLOAT32_CELL: return ((const float*)cells)[at];
    case INT32_CELL: return ((const int*)cells)[at];
    case BOOL_CELL: return cells[at] != 0;
    case INT64_CELL: return (double)((const i64*)cells)[at];
    case FLOAT16_CELL: return value_of_float16(((const unsigned short*)cells)[at]);
  }
  return ((const double*)cells)[at];
}

FUNCTION i64 saturate_to(double v, i64 most) {
  if (v != v) return 0;
  return v >= (double)most ? most : v <= (double)(-most - 1) ? -most - 1 : (i64)v;
}

FUNCTION void write_cell(unsigned char* cells, i64 type, i64 at, double v) {
  switch (type) {
    case FLOAT32_CELL: ((float*)cells)[at] = (float)v; break;
    case INT32_CELL: ((int*)cells)[at] = (int)saturate_to(v, 0x7fffffffLL); break;
    case BOOL_CELL: cells[at] = v != 0; break;
    case INT64_CELL: ((i64*)cells)[at] = saturate_to(v, 0x7fffffffffffffffLL); break;
    case FLOAT16_CELL: ((unsigned short*)cells)[at] = (unsigned short)float16_of(v); break;
    default: ((double*)cells)[at] = v;
  }
}

// Here and below, a pair is 1 for complex cells, whose parts have the given type, and else 0.
KERNEL recast(unsigned char* dst, i64 to, i64 to_pair, const unsigned char* src, i64 from, i64 from_pair, i64 rows, i64 cols, i64 transpose) {
  FOR_EACH(i, (rows * cols) << to_pair) {
    const i64 cell = i >> to_pair, part = i & to_pair;
    const i64 at = ((transpose ? cell % rows * cols + cell / rows : cell) << from_pair) + part;
    if (part > from_pair) {
      write_cell(dst, to, i, 0);
    } else if (from == to && (to == FLOAT64_CELL || to == INT64_CELL)) {
      ((i64*)dst)[i] = ((const i64*)src)[at];
    } else if (from == to && to == FLOAT32_CELL) {
      ((int*)dst)[i] = ((const int*)src)[at];
    } else if (from == to && to == FLOAT16_CELL) {
      ((unsigned short*)dst)[i] = ((const unsigned short*)src)[at];
    } else if (from == INT64_CELL && to == FLOAT32_CELL) {
      ((float*)dst)[i] = (float)((const i64*)src)[at];
    } else {
      write_cell(dst, to, i, read_cell(src, from, at));
    }
  }
}

// Output n of SplitMix64, as a number from 0 up to 1.
FUNCTION double split_mix_unit(u64 key, u64 n) {
  u64 z = key + (n + 1) * 0x9e3779b97f4a7c15ULL;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ULL;
  z = (z ^ z >> 27) * 0x94d049bb133111ebULL;
  return (double)((z ^ z >> 31) >> 11) * 0x1p-53;
}

KERNEL fill_cells(unsigned char* dst, i64 type, i64 pair, i64 rows, i64 cols, i64 column_major, i64 law, double a, double b, double top,
            i64 whole, u64 key) {
  FOR_EACH(i, (rows * cols) << pair) {
    const i64 cell = i >> pair, part = i & pair;
    const i64 n = column_major ? ((cell % rows * cols + cell / rows) << pair) + part : i;
    double v = law == CONSTANT_LAW && part ? b : a;
    if (law == UNIFORM_LAW) {
      v = fmin(a + (b - a) * split_mix_unit(key, n), top);
      if (whole) v = floor(v);
    } else if (law == NORMAL_LAW) {
      v += b * (sqrt(-2 * log(1 - split_mix_unit(key, 2 * n))) * cos(6.283185307179586 * split_mix_unit(key, 2 * n + 1)));
    }
    write_cell(dst, type, i, v);
  }
}
