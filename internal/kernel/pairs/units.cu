// The form for matrix units. A warp has 8 * ROWS rows, and a thread's cells are its sums in multiply_add.

#define LANE lane
#define LINE(r) (line + 8 * (r))
#ifdef SINGLE
// A thread has two neighbouring columns of each fragment.
#define ORDER(n) (n)
#define COL(e) ((e) / 2 * 8 + 2 * lane + (e) % 2)
#else
// The columns of a fragment are taken in this order. Its sums are then the left operand of a second product
// as they stand, and both products read a panel without bank conflicts.
#define ORDER(n) ((n) % 2 ? 4 + ((n) / 2 ^ 2) : (n) / 2)
#define COL(e) ((e) / 2 * 8 + ((e) % 2 ? odd_col : lane))
#endif
// Where a thread keeps item e of row r, of so many items a row.
#define SPOT(r, e, items) ((r) / 2 * 2 * (items) + (e) / 2 * 4 + (r) % 2 * 2 + (e) % 2)
// The columns of a left factor and of a sink that a thread's items are.
#define TERM(e) (4 * (e) + LANE)
#define SUNK(e) ((e) / 2 * 8 + 2 * LANE + (e) % 2)

// Adds to the cells v the products of left(r, e) and right(column, term), over so many terms.
#define MULTIPLY(v, left, right, terms) \
  UNROLLED(k, (terms) / 8) UNROLLED(n, STEP / 8) UNROLLED(m, ROWS / 2) \
    multiply_add(v + SPOT(2 * m, 2 * n, ITEMS), left(2 * m, 2 * k), left(2 * m + 1, 2 * k), left(2 * m, 2 * k + 1), left(2 * m + 1, 2 * k + 1), \
                 right(8 * n + quad_col, TERM(2 * k)), right(8 * n + quad_col, TERM(2 * k + 1)))

// Adds to sums the product of the cells v and factor(column, term).
#define SINK(sums, v, factor, terms) \
  UNROLLED(n, STEP / 8) UNROLLED(k, (terms) / 8) UNROLLED(m, ROWS / 2) \
    multiply_add(sums + SPOT(2 * m, 2 * k, (terms) / 4), v[SPOT(2 * m, 2 * n, ITEMS)], v[SPOT(2 * m + 1, 2 * n, ITEMS)], \
                 v[SPOT(2 * m, 2 * n + 1, ITEMS)], v[SPOT(2 * m + 1, 2 * n + 1, ITEMS)], \
                 factor(COL(2 * n), 8 * k + quad), factor(COL(2 * n + 1), 8 * k + quad))

#define IN_ALL_LANES(test) (BALLOT(!(test)) == 0)
#define ACROSS(op, t) across_lanes(op, t, 4, 0)
#define PROLOGUE \
  DYNAMIC_SHARED(double2, pairs_of_cells); \
  double* const room = (double*)pairs_of_cells; \
  const int lane = opaque(THREAD % 4), quad = opaque(THREAD % 32 / 4), line = opaque(THREAD / 32 * 8 * ROWS + quad); \
  const int odd_col = opaque(ORDER(2 * lane + 1)), quad_col = opaque(ORDER(quad))
