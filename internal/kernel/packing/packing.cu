// Follows survey.go and codes.go of package packed, step by step.

enum { SAMPLES = 64, MISFIT_COST = 256, ZERO_ESCAPE = 0, USUAL_ESCAPE = 1 };

#define FAR_INTEGER ((i64)1 << 60)
#define NO_INTEGER FAR_INTEGER

FUNCTION u64 load_word(int type, const void* cells, i64 i) {
  return type == PACKED_FLOAT64 ? ((const u64*)cells)[i] : (u64)((const unsigned*)cells)[i];
}

FUNCTION u64 minus_zero(int type) { return (u64)1 << (type == PACKED_FLOAT64 ? 63 : 31); }

FUNCTION double power_of(int rule) {
  double power = 1;
  for (int i = 0; i < rule % SINGLE_RULE; i++) power *= 10;
  return power;
}

// What stands for a cell, or NO_INTEGER. It is not for RAW_RULE.
FUNCTION i64 integer_of_cell(int type, int rule, double power, double inverse, u64 word) {
  i64 n = 0;
  if (rule < SINGLE_RULE) {
    const double scaled = rint(value_of_word(type, word) * power);
    if (fabs(scaled) < 0x1p52) n = (i64)scaled;
  } else {
    n = (i64)(word << 1 >> (SINGLE_SHIFT + 1)) - SINGLE_OFFSET;
    n = n < 0 || n >= 255 << 23 ? 0 : word >> 63 ? -n : n;
  }
  return cell_of_integer(type, rule, power, inverse, n) == word ? n : NO_INTEGER;
}

KERNEL choose_rules(u64* survey, const void* cells, i64 type, i64 rows, i64 cols) {
  const u64 zero = minus_zero(type);
  FOR_EACH(col, cols) {
    const i64 n = rows < SAMPLES ? rows : SAMPLES;
    i64 least = FAR_INTEGER, others = 1;
    for (int rule = 0; others > 0 && rule < SINGLE_RULE + (type == PACKED_FLOAT64); rule++) {
      const double power = power_of(rule), inverse = 1 / power;
      i64 low = FAR_INTEGER, high = -FAR_INTEGER;
      u64 usual = zero;
      others = 0;
      for (i64 i = 0; i < n && MISFIT_COST * others < 64 * n; i++) {
        const u64 word = load_word(type, cells, (i * rows + i * i * 7919 % rows) / n * cols + col);
        const i64 v = integer_of_cell(type, rule, power, inverse, word);
        if (v != NO_INTEGER) {
          low = min(low, v);
          high = max(high, v);
        } else if (word != usual && word != zero) {
          if (usual != zero || fabs(value_of_word(type, word)) < INF) others++;
          if (usual == zero) usual = word;
        }
      }
      i64 cost = MISFIT_COST * others;
      for (i64 span = high - low + 1; span > 0; span >>= 1) cost += n;
      if (cost < least) {
        least = cost;
        survey[col] = rule;
        survey[cols + col] = usual;
      }
    }
  }
}

KERNEL survey_parts(u64* __restrict__ survey, const void* __restrict__ cells, i64 type, i64 count, i64 cols, i64 parts) {
  FOR_EACH(part, parts) {
    const int rule = (int)survey[part % cols];
    const u64 usual = survey[cols + part % cols];
    const double power = power_of(rule), inverse = 1 / power;
    i64 low = FAR_INTEGER, high = -FAR_INTEGER, escapes = 0;
#pragma unroll 4
    for (i64 i = part; i < count; i += parts) {
      const u64 word = load_word(type, cells, i);
      const i64 v = integer_of_cell(type, rule, power, inverse, word);
      if (v != NO_INTEGER) {
        low = min(low, v);
        high = max(high, v);
      } else {
        escapes = word == usual || word == minus_zero(type) ? escapes | 1 : escapes + 2;
      }
    }
    survey[2 * cols + part] = low;
    survey[2 * cols + parts + part] = high;
    survey[2 * cols + 2 * parts + part] = escapes;
  }
}

KERNEL start_section(u64* section, const u64* table, i64 words) {
  FOR_EACH(i, words) section[i] = i < HEAD_WORDS + FIELDS * (int)table[HEAD_SHAPE] ? table[i] : 0;
}

KERNEL pack_cells(u64* section, u64* table, const void* cells, i64 type, i64 count) {
  FOR_EACH(i, count) {
    const Coded c = find_code(table, (int)i);
    const u64 word = load_word(type, cells, i);
    u64 code = word;
    if (c.rule != RAW_RULE) {
      const i64 n = integer_of_cell(type, c.rule, FROM_BITS(FIELD(table, FIELD_POWER, c.col)), FROM_BITS(FIELD(table, FIELD_INVERSE, c.col)), word);
      code = (u64)n - FIELD(table, FIELD_BASE, c.col);
      if (n == NO_INTEGER) {
        code = word == minus_zero(type) ? ZERO_ESCAPE : USUAL_ESCAPE;
        if (code == USUAL_ESCAPE && word != FIELD(table, FIELDS, c.col)) code = WORD_ADD((unsigned*)&FIELD(table, FIELDS + 1, c.col), 1u);
        section[(unsigned)FIELD(table, FIELD_ESCAPES, c.col) + (unsigned)code] = word;
      }
    }
    unsigned* to = (unsigned*)(section + table[HEAD_CODES]) + (c.bit >> 5);
    for (int shift = (int)c.bit & 31; code != 0; code >>= 32 - shift, shift = 0) WORD_OR(to++, (unsigned)code << shift);
  }
}

KERNEL unpack_cells(void* __restrict__ cells, const u64* __restrict__ section, i64 type, i64 count) {
#pragma unroll 4
  FOR_EACH(i, count) {
    const u64 word = decode(section, type, read_code(section, (int)i));
    if (type == PACKED_FLOAT64) {
      ((u64*)cells)[i] = word;
    } else {
      ((unsigned*)cells)[i] = (unsigned)word;
    }
  }
}
