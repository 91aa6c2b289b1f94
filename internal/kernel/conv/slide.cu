// Windows that slide over a batch of images. See slide.go. No operand has 2^31 cells.

enum { CONVOLVE, CONVOLVE_DATA, CONVOLVE_FILTER, MAX_POOL, AVG_POOL, AVG_SPREAD, LOCATE, ROUTE };

typedef struct {
  i64 op, accumulate, images, filters, channels, height, width, rows, cols, stride_h, stride_w, pad_h, pad_w, out_h, out_w;
  i64 corner, full_width;
  double area;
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

KERNEL convolve(double* __restrict__ dst, const double* __restrict__ image, const double* __restrict__ filter, Slide s) {
  FOR_EACH(i, s.images * s.filters * s.out_h * s.out_w) {
    const Place p = place_of(i, s.filters, s.out_h, s.out_w);
    const i64 top = p.y * s.stride_h - s.pad_h, left = p.x * s.stride_w - s.pad_w;
    const Range down = inside(top, s.rows, s.height), across = inside(left, s.cols, s.width);
    double sum = 0;
    for (int c = 0; c < s.channels; c++) {
      for (int r = down.first; r < down.end; r++) {
        const double* cells = image + ((p.n * s.channels + c) * s.height + top + r) * s.width + left;
        const double* weights = filter + ((p.c * s.channels + c) * s.rows + r) * s.cols;
        for (int k = across.first; k < across.end; k++) sum = fma(cells[k], weights[k], sum);
      }
    }
    dst[i] = s.accumulate ? dst[i] + sum : sum;
  }
}

KERNEL convolve_data(double* __restrict__ dst, const double* __restrict__ out, const double* __restrict__ filter, Slide s) {
  FOR_EACH(i, s.images * s.channels * s.height * s.width) {
    const Place p = place_of(i, s.channels, s.height, s.width);
    const i64 y = p.y + s.pad_h, x = p.x + s.pad_w;
    const Range down = covering(y, s.rows, s.stride_h, s.out_h), across = covering(x, s.cols, s.stride_w, s.out_w);
    double sum = 0;
    for (int f = 0; f < s.filters; f++) {
      for (int v = down.first; v < down.end; v++) {
        const double* cells = out + ((p.n * s.filters + f) * s.out_h + v) * s.out_w;
        const double* weights = filter + ((f * s.channels + p.c) * s.rows + y - v * s.stride_h) * s.cols + x;
        for (int u = across.first; u < across.end; u++) sum = fma(cells[u], weights[-u * s.stride_w], sum);
      }
    }
    dst[i] = s.accumulate ? dst[i] + sum : sum;
  }
}

// Each weight is summed by `lanes` threads: one, a warp or the block.
BOUNDED_KERNEL(256) convolve_filter(double* __restrict__ dst, const double* __restrict__ image, const double* __restrict__ out, Slide s,
                                    i64 lanes) {
  SHARED Tally scratch[SLOTS(256)];
  const i64 weights = s.filters * s.channels * s.rows * s.cols, group = 256 / lanes;
  for (i64 first = BLOCK_X * group; first < weights; first += BLOCKS_X * group) {
    const i64 i = first + THREAD / lanes;
    const Place w = place_of(i, s.channels, s.rows, s.cols);
    double sum = 0;
    for (i64 at = THREAD % lanes; i < weights && at < s.images * s.out_h * s.out_w; at += lanes) {
      const Place p = place_of(at, 1, s.out_h, s.out_w);
      const i64 y = p.y * s.stride_h - s.pad_h + w.y, x = p.x * s.stride_w - s.pad_w + w.x;
      if (y >= 0 && y < s.height && x >= 0 && x < s.width) {
        sum = fma(image[((p.n * s.channels + w.c) * s.height + y) * s.width + x], out[((p.n * s.filters + w.n) * s.out_h + p.y) * s.out_w + p.x], sum);
      }
    }
    sum = across_lanes(DOT, tally(sum, 0), (int)lanes, scratch).value;
    if (THREAD % lanes == 0 && i < weights) dst[i] = s.accumulate ? dst[i] + sum : sum;
    if (lanes > 32) BARRIER();
  }
}

// MAX_POOL, AVG_POOL and LOCATE.
KERNEL pool(double* __restrict__ dst, const double* __restrict__ image, const double* __restrict__ maxima, Slide s) {
  FOR_EACH(i, s.images * s.channels * s.out_h * s.out_w) {
    const Place p = place_of(i, 1, s.out_h, s.out_w);
    const i64 top = p.y * s.stride_h - s.pad_h, left = p.x * s.stride_w - s.pad_w;
    const Range down = inside(top, s.rows, s.height), across = inside(left, s.cols, s.width);
    const double wanted = s.op == LOCATE ? maxima[i] : 0;
    double value = s.op == AVG_POOL ? 0 : s.accumulate ? dst[i] : s.op == LOCATE ? INF : -INF;
    for (int r = down.first; r < down.end; r++) {
      for (int k = across.first; k < across.end; k++) {
        const double x = image[(p.n * s.height + top + r) * s.width + left + k];
        if (s.op == AVG_POOL) value += x;
        else if (s.op == MAX_POOL) value = take(MAX, tally(value, 0), x, 0).value;
        else if (x == wanted || x != x) value = fmin(value, (double)(s.corner + (top + r) * s.full_width + left + k));
      }
    }
    dst[i] = s.op != AVG_POOL ? value : s.accumulate ? dst[i] + value / s.area : value / s.area;
  }
}

// AVG_SPREAD and ROUTE.
KERNEL unpool(double* __restrict__ dst, const double* __restrict__ out, const double* __restrict__ places, Slide s) {
  FOR_EACH(i, s.images * s.channels * s.height * s.width) {
    const Place p = place_of(i, 1, s.height, s.width);
    const Range down = covering(p.y + s.pad_h, s.rows, s.stride_h, s.out_h), across = covering(p.x + s.pad_w, s.cols, s.stride_w, s.out_w);
    const double here = (double)(s.corner + p.y * s.full_width + p.x);
    double sum = s.accumulate ? dst[i] : 0;
    for (int v = down.first; v < down.end; v++) {
      for (int u = across.first; u < across.end; u++) {
        const i64 at = (p.n * s.out_h + v) * s.out_w + u;
        if (s.op == AVG_SPREAD) sum += out[at] / s.area;
        else if (places[at] == here) sum += out[at];
      }
    }
    dst[i] = sum;
  }
}

// Copies the cells first..end-1 of a box between its packed form and a tile, in which the box's corner would lie at `corner`.
KERNEL copy_box(double* packed, double* tile, i64 unpack, i64 first, i64 end, i64 corner, i64 planes, i64 height, i64 width,
                i64 image_step, i64 plane_step, i64 line_step) {
  FOR_EACH(i, end - first) {
    const Place p = place_of(first + i, planes, height, width);
    double* cell = tile + (corner + p.n * image_step + p.c * plane_step + p.y * line_step + p.x);
    if (unpack) *cell = packed[first + i];
    else packed[first + i] = *cell;
  }
}

// Adds up the parts of a convolution whose terms several blocks have shared.
KERNEL add_parts(double* dst, const double* parts, i64 count, i64 cells, i64 accumulate) {
  FOR_EACH(i, cells) {
    double sum = accumulate ? dst[i] : 0;
#pragma unroll 16
    for (i64 part = 0; part < count; part++) sum += parts[part * cells + i];
    dst[i] = sum;
  }
}
