package sharedtest

import (
	"os"
	"strconv"
	"testing"
)

// Seeds runs a parallel subtest for each of so many seeds, or of as many as $SPILLWAY_TEST_SEEDS says.
// A short run takes a quarter of them.
func Seeds(t *testing.T, count uint64, run func(t *testing.T, seed uint64)) {
	t.Helper()
	if asked, err := strconv.ParseUint(os.Getenv("SPILLWAY_TEST_SEEDS"), 10, 64); err == nil {
		count = asked
	} else if testing.Short() {
		count = (count + 3) / 4
	}
	for seed := range count {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			t.Parallel()
			run(t, seed)
		})
	}
}
