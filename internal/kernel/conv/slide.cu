// Windows that slide over a batch of images. Their cells are Real, which stands before this. See slide.go. No operand has 2^31 cells.

enum { CONVOLVE, CONVOLVE_DATA, CONVOLVE_FILTER, MAX_POOL, AVG_POOL, AVG_SPREAD, LOCATE, ROUTE };

typedef struct {
  i64 op, accumulate, images, filters, channels, height, width, rows, cols, stride_h, stride_w, pad_h, pad_w, out_h, out_w;
  i64 corner, full_width, area;
} Slide;

typedef struct {
  int n, c, y, x;
} Place;

FUNCTION Place place_of(i64 i, i64 planes, i64 height, i64 width) {
  const unsigned line = (unsigned)i / (unsigned)width, plane = line / (unsigned)height, n = plane / (unsigned)planes;
  Place p = {(int)n, (int)(plane - n * planes), (int)(line - plane * height), (int)(i - line * width)};
  return p;
}

typedef struct {
  int first, end;
} Range;

// The offsets of a window, starting at `start`, that fall inside the image.
FUNCTION Range inside(i64 start, i64 window, i64 size) {
  Range r = {(int)min(window, max(0LL, -start)), (int)max(0LL, min(window, size - start))};
  return r;
}

// The windows that cover a cell. `at` includes the padding.
FUNCTION Range covering(i64 at, i64 window, i64 stride, i64 count) {
  Range r = {at < window ? 0 : (int)min(count, (at - window) / stride + 1), at < 0 ? 0 : (int)min(count, at / stride + 1)};
  return r;
}

#define REAL_IS_SINGLE (sizeof(Real) == 4)

// A sum that may be long. In float32 it carries what rounding took from it.
typedef struct {
  Real value, carry;
} Running;

FUNCTION Running running_plus(Running sum, Real x) {
  const Real value = sum.value + x, part = value - sum.value;
  if (REAL_IS_SINGLE) sum.carry += (sum.value - (value - part)) + (x - part);
  sum.value = value;
  return sum;
}

FUNCTION Real running_total(Running sum) { return REAL_IS_SINGLE && fabs(sum.carry) < (Real)INF ? sum.value + sum.carry : sum.value; }

KERNEL convolve(Real* __restrict__ dst, const Real* __restrict__ image, const Real* __restrict__ filter, Slide s) {
  FOR_EACH(i, s.images * s.filters * s.out_h * s.out_w) {
    const Place p = place_of(i, s.filters, s.out_h, s.out_w);
    const i64 top = p.y * s.stride_h - s.pad_h, left = p.x * s.stride_w - s.pad_w;
    const Range down = inside(top, s.rows, s.height), across = inside(left, s.cols, s.width);
    Real sum = 0;
    for (int c = 0; c < s.channels; c++) {
      for (int r = down.first; r < down.end; r++) {
        const Real* cells = image + ((p.n * s.channels + c) * s.height + top + r) * s.width + left;
        const Real* weights = filter + ((p.c * s.channels + c) * s.rows + r) * s.cols;
        for (int k = across.first; k < across.end; k++) sum = fma(cells[k], weights[k], sum);
      }
    }
    dst[i] = s.accumulate ? dst[i] + sum : sum;
  }
}

KERNEL convolve_data(Real* __restrict__ dst, const Real* __restrict__ out, const Real* __restrict__ filter, Slide s) {
  FOR_EACH(i, s.images * s.channels * s.height * s.width) {
    const Place p = place_of(i, s.channels, s.height, s.width);
    const i64 y = p.y + s.pad_h, x = p.x + s.pad_w;
    const Range down = covering(y, s.rows, s.stride_h, s.out_h), across = covering(x, s.cols, s.stride_w, s.out_w);
    Real sum = 0;
    for (int f = 0; f < s.filters; f++) {
      for (int v = down.first; v < down.end; v++) {
        const Real* cells = out + ((p.n * s.filters + f) * s.out_h + v) * s.out_w;
        const Real* weights = filter + ((f * s.channels + p.c) * s.rows + y - v * s.stride_h) * s.cols + x;
        for (int u = across.first; u < across.end; u++) sum = fma(cells[u], weights[-u * s.stride_w], sum);
      }
    }
    dst[i] = s.accumulate ? dst[i] + sum : sum;
  }
}

// Each weight is summed by `lanes` threads: one, a warp or the block.
BOUNDED_KERNEL(256) convolve_filter(Real* __restrict__ dst, const Real* __restrict__ image, const Real* __restrict__ out, Slide s,
                                    i64 lanes) {
  SHARED Tally scratch[SLOTS(256)];
  const i64 weights = s.filters * s.channels * s.rows * s.cols, group = 256 / lanes;
  for (i64 first = BLOCK_X * group; first < weights; first += BLOCKS_X * group) {
    const i64 i = first + THREAD / lanes;
    const Place w = place_of(i, s.channels, s.rows, s.cols);
    Running sum = {0, 0};
    for (i64 at = THREAD % lanes; i < weights && at < s.images * s.out_h * s.out_w; at += lanes) {
      const Place p = place_of(at, 1, s.out_h, s.out_w);
      const i64 y = p.y * s.stride_h - s.pad_h + w.y, x = p.x * s.stride_w - s.pad_w + w.x;
      if (y >= 0 && y < s.height && x >= 0 && x < s.width) {
        const Real a = image[((p.n * s.channels + w.c) * s.height + y) * s.width + x], b = out[((p.n * s.filters + w.n) * s.out_h + p.y) * s.out_w + p.x];
        if (REAL_IS_SINGLE) sum = running_plus(sum, a * b);
        else sum.value = fma(a, b, sum.value);
      }
    }
    const Real all = (Real)across_lanes(DOT, tally(running_total(sum), 0), (int)lanes, scratch).value;
    if (THREAD % lanes == 0 && i < weights) dst[i] = s.accumulate ? dst[i] + all : all;
    if (lanes > 32) BARRIER();
  }
}

// A thread of a pool takes the same place in so many planes, since finding its window costs more than reading it.
#define PLANES 4
#define EACH_PLANE(j) _Pragma("unroll") for (int j = 0; j < PLANES; j++)

// The number that LOCATE gives a cell. A plane of float32 has at most 2^24.
FUNCTION Real number_of(Slide s, i64 y, i64 x) {
  const i64 number = s.corner + y * s.full_width + x;
  return REAL_IS_SINGLE ? (Real)(int)number : (Real)number;
}

// MAX_POOL, AVG_POOL and LOCATE.
KERNEL pool(Real* dst, const Real* image, const Real* maxima, Slide s) {
  const int planes = (int)(s.images * s.channels), pixels = (int)(s.height * s.width), places = (int)(s.out_h * s.out_w);
  FOR_EACH(i, (i64)((planes - 1) / PLANES + 1) * places) {
    const Place p = place_of(i, 1, s.out_h, s.out_w);
    const i64 top = p.y * s.stride_h - s.pad_h, left = p.x * s.stride_w - s.pad_w;
    const Range down = inside(top, s.rows, s.height), across = inside(left, s.cols, s.width);
    int from[PLANES], to[PLANES];
    Real wanted[PLANES];
    Running value[PLANES];
    EACH_PLANE(j) {
      const int plane = min(p.n * PLANES + j, planes - 1);
      from[j] = plane * pixels, to[j] = plane * places + p.y * (int)s.out_w + p.x;
      wanted[j] = s.op == LOCATE ? maxima[to[j]] : 0;
      value[j].value = s.op == AVG_POOL ? 0 : s.accumulate ? dst[to[j]] : s.op == LOCATE ? (Real)INF : -(Real)INF;
      value[j].carry = 0;
    }
    for (int r = down.first; r < down.end; r++) {
#pragma unroll 2
      for (int k = across.first; k < across.end; k++) {
        Real x[PLANES];
        EACH_PLANE(j) x[j] = image[from[j] + (int)((top + r) * s.width + left + k)];
        if (s.op == AVG_POOL) {
          EACH_PLANE(j) value[j] = running_plus(value[j], x[j]);
        } else if (s.op == MAX_POOL) {
          EACH_PLANE(j) value[j].value = value[j].value > x[j] || value[j].value != value[j].value ? value[j].value : x[j];
        } else {
          EACH_PLANE(j) if (x[j] == wanted[j] || x[j] != x[j]) value[j].value = fmin(value[j].value, number_of(s, top + r, left + k));
        }
      }
    }
    EACH_PLANE(j) {
      if (p.n * PLANES + j >= planes) continue;
      if (s.op == AVG_POOL) {
        const Real mean = running_total(value[j]) / (Real)s.area;
        value[j].value = s.accumulate ? dst[to[j]] + mean : mean;
      }
      dst[to[j]] = value[j].value;
    }
  }
}

// AVG_SPREAD and ROUTE.
KERNEL unpool(Real* dst, const Real* out, const Real* winners, Slide s) {
  const int planes = (int)(s.images * s.channels), pixels = (int)(s.height * s.width), places = (int)(s.out_h * s.out_w);
  FOR_EACH(i, (i64)((planes - 1) / PLANES + 1) * pixels) {
    const Place p = place_of(i, 1, s.height, s.width);
    const Range down = covering(p.y + s.pad_h, s.rows, s.stride_h, s.out_h), across = covering(p.x + s.pad_w, s.cols, s.stride_w, s.out_w);
    const Real here = number_of(s, p.y, p.x);
    int from[PLANES], to[PLANES];
    Running sum[PLANES];
    EACH_PLANE(j) {
      const int plane = min(p.n * PLANES + j, planes - 1);
      from[j] = plane * places, to[j] = plane * pixels + p.y * (int)s.width + p.x;
      sum[j].value = s.accumulate ? dst[to[j]] : 0;
      sum[j].carry = 0;
    }
    for (int v = down.first; v < down.end; v++) {
#pragma unroll 1
      for (int u = across.first; u < across.end; u++) {
        const int at = v * (int)s.out_w + u;
        Real x[PLANES];
        EACH_PLANE(j) x[j] = out[from[j] + at];
        if (s.op == AVG_SPREAD) {
          EACH_PLANE(j) sum[j] = running_plus(sum[j], x[j] / (Real)s.area);
        } else {
          EACH_PLANE(j) if (winners[from[j] + at] == here) sum[j].value += x[j];
        }
      }
    }
    EACH_PLANE(j) if (p.n * PLANES + j < planes) dst[to[j]] = running_total(sum[j]);
  }
}

// Copies the cells first..end-1 of a box between its packed form and a tile, in which the box's corner would lie at `corner`.
// The source is Real.
KERNEL copy_box(void* dst, const Real* src, i64 to_single, i64 unpack, i64 first, i64 end, i64 corner, i64 planes, i64 height, i64 width,
                i64 image_step, i64 plane_step, i64 line_step) {
  FOR_EACH(i, end - first) {
    const Place p = place_of(first + i, planes, height, width);
    const i64 packed = first + i, in_tile = corner + p.n * image_step + p.c * plane_step + p.y * line_step + p.x;
    const Real cell = src[unpack ? packed : in_tile];
    if (to_single) ((float*)dst)[unpack ? in_tile : packed] = (float)cell;
    else ((double*)dst)[unpack ? in_tile : packed] = cell;
  }
}

// Adds up the parts of a convolution whose terms several blocks have shared.
KERNEL add_parts(Real* dst, const Real* parts, i64 count, i64 cells, i64 accumulate) {
  FOR_EACH(i, cells) {
    Real sum = accumulate ? dst[i] : 0;
#pragma unroll 16
    for (i64 part = 0; part < count; part++) sum += parts[part * cells + i];
    dst[i] = sum;
  }
}

KERNEL fold_part(double* dst, const Real* part, i64 cells, i64 accumulate) {
  FOR_EACH(i, cells) dst[i] = accumulate ? dst[i] + part[i] : part[i];
}
