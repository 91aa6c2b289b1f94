package plans_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/plans"
)

func TestAPlanListsItsArguments(t *testing.T) {
	plan, err := plans.Parse("test", `X = read($X); to = ifdef($out, "w.csv"); k = ifdef($k, ifdef($rank, -2.5))
		if (exists($log)) write(k, $log); write(x=X * $scale, path=to)`, plans.Options{})
	require.NoError(t, err)
	assert.Equal(t, []plans.Parameter{
		{Name: "X", Required: true, Read: true}, {Name: "k"}, {Name: "log", Written: true}, {Name: "out", Default: "w.csv", Written: true},
		{Name: "rank", Default: "-2.5"}, {Name: "scale", Required: true},
	}, plan.Arguments())
	assert.Empty(t, new(plans.Plan).Arguments())
}
