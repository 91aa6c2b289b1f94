// A convolution, or either of its gradients, as a product whose right factor is read from the images as it is needed.
// The terms and the columns each count planes, lines and cells. See product.go.

struct Divisor {
  i64 by, magic, shift;
  METHOD int into(int n) const { return (int)((u64)(unsigned)n * (unsigned)magic >> (int)shift); }
};

// What a term or a column adds to the place of a cell in the right factor, and where it lies in the left factor or the result.
struct Place {
  int y, x, plane, own;
};

struct Walk {
  Divisor area, width;
  i64 step_y, step_x, first_y, first_x, plane_step, own_step;

  METHOD Place at(int i) const {
    const int plane = area.into(i), rest = i - plane * (int)area.by, y = width.into(rest), x = rest - y * (int)width.by;
    return {y * (int)step_y + (int)first_y, x * (int)step_x + (int)first_x, plane * (int)plane_step, plane * (int)own_step + rest};
  }
};

struct Terms {
  Place of[2];
  bool there[2];
};

struct Convolution {
  i64 m, n, k, depth;
  const Real *a, *b;
  Real* c;
  i64 a_step, c_step, accumulate, height, width;
  Walk by_term, by_col;
  Divisor stride_y, stride_x;

  METHOD Real gather(Place col, Place term, bool there) const {
    int y = col.y + term.y, x = col.x + term.x;
    if (SPREAD) {  // the outputs lie a stride apart
      const int down = stride_y.into(y), across = stride_x.into(x);
      there &= (y | x) >= 0 & down * (int)stride_y.by == y & across * (int)stride_x.by == x;
      y = down, x = across;
    }
    return there & (unsigned)y < (unsigned)height & (unsigned)x < (unsigned)width ? b[col.plane + term.plane + y * (int)width + x] : 0;
  }

  METHOD int row(int i) const { return i * (int)a_step; }
  METHOD Place col(int j) const { return by_col.at(j); }
  METHOD Terms terms(int at, int end) const { return {{by_term.at(at), by_term.at(at + 1)}, {at < end, at + 1 < end}}; }
  METHOD Two left(int row, const Terms& t) const { return {t.there[0] ? a[row + t.of[0].own] : 0, t.there[1] ? a[row + t.of[1].own] : 0}; }
  METHOD Two right(Place col, const Terms& t) const { return {gather(col, t.of[0], t.there[0]), gather(col, t.of[1], t.there[1])}; }

  METHOD void put(int row, Place col, Real sum) const {
    Real* cell = c + (BLOCK_Y * (int)(m * n) + row * (int)c_step + col.own);
    *cell = accumulate ? *cell + sum : sum;
  }
};

BOUNDED_KERNEL(256, 2) convolution(IN_PLACE Convolution p) { multiply_in_warps(p); }
