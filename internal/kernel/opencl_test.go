package kernel

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheRulesOfTheOpenCLDialect(t *testing.T) {
	code := Code{Entry: "second", Source: `
#define FIRST w.tiles[0]
typedef struct {
  double *tiles[4], *spare;  // a double* in a comment
} Window;
FUNCTION double at(const Window& w, const Spot& s, IN_SHARED const double* half) { return *w.tiles[s.w.i] * half[1LL]; }
KERNEL first(i64 n) { SHUFFLE(n, 0); }
BOUNDED_KERNEL(256, 2) second(unsigned char* __restrict__ out, i64 n,
                              IN_PLACE Window w) {
#ifdef OPENCL
  if (n) { *(u64*)out = use(&w, n & 0xffULL); }
#else
  BALLOT(n);
#endif
}`}
	want := `
#define FIRST w->tiles[0]
typedef struct { __global double *tiles[4], *spare; } Window;
FUNCTION double at(__global const Window* w, const Spot s, IN_SHARED const double* half_) { return *w->tiles[s.w.i] * half_[1L]; }
typedef struct { __global unsigned char* restrict out; i64 n; Window w; } Arguments;
__kernel __attribute__((reqd_work_group_size(256, 1, 1))) void spillway(__global const Arguments* restrict arguments) {
  __global unsigned char* restrict out = arguments->out;
  i64 n = arguments->n;
  __global const Window* w = &arguments->w;
  if (n) { *(__global u64*)out = use(w, n & 0xffUL); }
}`
	got, err := code.InOpenCL()
	require.NoError(t, err)
	require.Equal(t, strings.Fields(source("dialect.cl")+want), strings.Fields(got))
	for _, code.Entry = range []string{"first", "third"} {
		_, err = code.InOpenCL()
		require.ErrorIs(t, err, errors.ErrUnsupported)
	}
}

func TestEveryFixedKernelHasAnOpenCLForm(t *testing.T) {
	for _, code := range Fixed() {
		_, err := code.InOpenCL()
		require.Equal(t, code == stallCode, err != nil, "%s: %v", code.Entry, err)
	}
}
