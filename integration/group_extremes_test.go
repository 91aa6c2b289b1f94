package integration

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/stats"
)

// The table does not fit the budget, so the cells are sorted. The second group is empty, and the fifth is not asked for.
func TestExtremesOfManyColumnsByGroupTakeOneSort(t *testing.T) {
	printed, s := run(t, newEngine(t, devicetest.Open(t), 512*kib, "lookahead"), parse(t, `
X = rand(rows=8, cols=5000, min=-1, max=1, seed=1)
X[2, 7] = NaN
g = matrix("4 1 3 1 5 4 4 3", rows=8, cols=1)
differ = function(Matrix[Double] A, Matrix[Double] B) return (Double n) {
  n = sum(replace(target=A, pattern=NaN, replacement=9) != replace(target=B, pattern=NaN, replacement=9))
}
none = matrix(0, rows=1, cols=5000)
print(differ(aggregate(target=X, groups=g, fn="max", ngroups=4), rbind(max(X[2, ], X[4, ]), none, max(X[3, ], X[8, ]), max(X[1, ], X[6, ], X[7, ]))))
print(differ(aggregate(target=X, groups=g, fn="min", ngroups=4), rbind(min(X[2, ], X[4, ]), none, min(X[3, ], X[8, ]), min(X[1, ], X[6, ], X[7, ]))))`), nil)
	require.Equal(t, "0.0\n0.0\n", printed)
	require.Less(t, s.Totals[stats.Kernel].Count, int64(10_000))
}
