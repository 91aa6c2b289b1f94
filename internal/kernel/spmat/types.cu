// For kernels that are compiled for each of several types. A tile's values are Stored.
// Dense factors and the arithmetic on each term are a Factor, and the cells of a dense result a Total.

enum { ROUNDS = sizeof(Factor) == sizeof(float) };

FUNCTION Stored* stored_of(Tile t) { return (Stored*)t.values; }

// These take a matrix whose tiles hold whole rows. The last two return null for a row outside the window.
FUNCTION Factor* factors_in(const Window* w, int row) { return (Factor*)tile_with(w, row) + start_of_row(w, row); }
FUNCTION Factor* factors_if_in(const Window* w, int row) { return has_row(w, row) ? factors_in(w, row) : 0; }
FUNCTION Total* totals_if_in(const Window* w, int row) { return has_row(w, row) ? (Total*)tile_with(w, row) + start_of_row(w, row) : 0; }
