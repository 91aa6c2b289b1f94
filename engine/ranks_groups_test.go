package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/engine"
)

// x is 1 to 9000 in another order, and group k has the numbers that leave k-1 when divided by 3.
func TestGroupsAndQuantilesOnSeveralRanksGatherNothing(t *testing.T) {
	t.Parallel()
	outputs := newCluster(t, 3, engine.Config{Budget: 64 << 10}).run(t, 2000, `
		x = (seq(1, 9000) * 7) %% 9000 + 1
		g = x %% 3 + 1
		X = cbind(x, -x)
		sums = aggregate(target=X, groups=g, fn="sum")
		least = aggregate(target=X, groups=g, fn="min", ngroups=4)
		print(as.scalar(sums[2, 1]) == 3000 * 4499.5 & sum(abs(least - matrix("3 -9000 1 -8998 2 -8999 0 0", 4, 2))) == 0)
		print(median(x) + " " + sum(quantile(x, matrix("0.25 1", 2, 1))))`, nil)
	require.Equal(t, "TRUE\n4500.5 11250.0\n", outputs[0].printed.String())
	require.Empty(t, outputs[0].notices)
}

// Cell i of x is i mod 7, but for NaN in place of 6. So ties cross every cut, and the order follows from arithmetic.
func TestScansAndSortsOnSeveralRanksGatherNothing(t *testing.T) {
	t.Parallel()
	outputs := newCluster(t, 3, engine.Config{Budget: 64 << 10}).run(t, 2000, `
		i = seq(0, 6999)
		x = ifelse(i %% 7 == 6, NaN, i %% 7)
		block = i %/% 1000
		up = order(target=x)
		print(sum(up == block) + " " + sum(is.nan(up) * block))
		down = ifelse(block == 6, 6, 5 - block) + (i %% 1000) * 7 + 1
		print(sum(order(target=x, decreasing=TRUE, index.return=TRUE) == down) + " " + sum(order(target=-i) == i - 6999))
		X = cbind(i, -i)
		print(sum(cumsum(X) == X * (i + 1) / 2) + " " + sum(cummax(X) != max(X, 0)) + " " + sum(cummin(X) == min(X, 0)) + " " + sum(is.nan(cumsum(x))))`, nil)
	require.Equal(t, "6000.0 6000.0\n7000.0 7000.0\n14000.0 0.0 14000.0 6994.0\n", outputs[0].printed.String())
	require.Empty(t, outputs[0].notices)
}
