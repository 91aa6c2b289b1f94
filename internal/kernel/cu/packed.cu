// Reads the cells of a packed section. Package packed has the format, and these numbers.

enum { PACKED_FLOAT64, PACKED_FLOAT32, PACKED_INT32 };
enum { HEAD_SHAPE, HEAD_DIVISOR, HEAD_CODES, HEAD_WORDS };
enum { FIELD_BASE, FIELD_POWER, FIELD_INVERSE, FIELD_PLACE, FIELD_ESCAPES, FIELDS };
enum { SINGLE_RULE = 16, RAW_RULE, SINGLE_SHIFT = 29 };

#define SINGLE_OFFSET ((i64)896 << 23)
#define FIELD(section, f, col) section[HEAD_WORDS + (f) * (int)section[HEAD_SHAPE] + (col)]

typedef union {
  float value;
  unsigned word;
} Single;

FUNCTION double value_of_word(int type, u64 word) {
  Single single;
  single.word = (unsigned)word;
  return type == PACKED_FLOAT64 ? FROM_BITS(word) : type == PACKED_FLOAT32 ? (double)single.value : (double)(int)word;
}

FUNCTION u64 word_of_value(int type, double value) {
  Single single;
  single.value = (float)value;
  return type == PACKED_FLOAT64 ? BITS_OF(value) : type == PACKED_FLOAT32 ? (u64)single.word : (u64)(unsigned)(i64)value;
}

// The word that an integer stands for.
FUNCTION u64 cell_of_integer(int type, int rule, double power, double inverse, i64 n) {
  const double near = (double)n * inverse;
  if (rule < SINGLE_RULE) return word_of_value(type, fma(fma(-near, power, (double)n), inverse, near));
  if (rule == RAW_RULE || n == 0) return (u64)n;
  return (u64)(SINGLE_OFFSET + (n < 0 ? -n : n)) << SINGLE_SHIFT | (u64)(n < 0) << 63;
}

typedef struct {
  u64 bit, code;
  int col, width, rule;
} Coded;

// Where a cell's code lies.
FUNCTION Coded find_code(const u64* section, int cell) {
  const u64 shape = section[HEAD_SHAPE], divisor = section[HEAD_DIVISOR];
  const unsigned row = (unsigned)((u64)(unsigned)cell * (unsigned)divisor >> (int)(divisor >> 32));
  Coded c;
  c.col = cell - (int)row * (int)shape;
  const u64 place = FIELD(section, FIELD_PLACE, c.col);
  c.bit = (u64)row * (unsigned)(shape >> 32) + (unsigned)place;
  c.width = (int)(place >> 32) & 255;
  c.rule = (int)(place >> 40);
  c.code = 0;
  return c;
}

// This has no branch, so that a thread's loads are all in flight at once.
FUNCTION Coded read_code(const u64* section, int cell) {
  Coded c = find_code(section, cell);
  const u64* both = section + ((unsigned)section[HEAD_CODES] + (unsigned)(c.bit >> 6));
  const int shift = (int)c.bit & 63;
  c.code = (both[0] >> shift | both[1] << 1 << (63 - shift)) & (c.width == 64 ? ~(u64)0 : ((u64)1 << c.width) - 1);
  return c;
}

FUNCTION u64 decode(const u64* section, int type, Coded c) {
  const u64 escapes = FIELD(section, FIELD_ESCAPES, c.col);
  const double power = FROM_BITS(FIELD(section, FIELD_POWER, c.col)), inverse = FROM_BITS(FIELD(section, FIELD_INVERSE, c.col));
  const u64 word = cell_of_integer(type, c.rule, power, inverse, (i64)(FIELD(section, FIELD_BASE, c.col) + c.code));
  return c.code < escapes >> 32 ? section[(unsigned)escapes + (unsigned)c.code] : word;
}

// Most sections whose columns are alike are one column of short decimals. Their fields are read once, and 32 bits find a code.
FUNCTION bool is_even(const u64* section) {
  const u64 place = FIELD(section, FIELD_PLACE, 0);
  return (int)section[HEAD_SHAPE] == 1 && (int)(place >> 40) < SINGLE_RULE && ((int)(place >> 32) & 255) < 32;
}

FUNCTION unsigned read_even_code(const u64* section, int cell) {
  const unsigned width = (unsigned)(section[HEAD_SHAPE] >> 32), bit = (unsigned)cell * width;
  const unsigned* both = (const unsigned*)(section + (unsigned)section[HEAD_CODES]) + (bit >> 5);
  return (unsigned)(((u64)both[1] << 32 | both[0]) >> (bit & 31)) & ((1u << width) - 1);
}

FUNCTION double decode_even(const u64* section, int type, unsigned code) {
  const u64 escapes = section[HEAD_WORDS + FIELD_ESCAPES];
  const double power = FROM_BITS(section[HEAD_WORDS + FIELD_POWER]), inverse = FROM_BITS(section[HEAD_WORDS + FIELD_INVERSE]);
  const double n = (double)(i64)section[HEAD_WORDS + FIELD_BASE] + (double)code, near = n * inverse;
  const double value = value_of_word(type, word_of_value(type, fma(fma(-near, power, n), inverse, near)));
  return code < (unsigned)(escapes >> 32) ? value_of_word(type, section[(unsigned)escapes + code]) : value;
}
