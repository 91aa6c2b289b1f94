package engine_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/engine"
)

// shapedPlans writes random plans whose cells are small whole numbers, so that no order of summing changes them.
type shapedPlans struct {
	*rand.Rand
	sides []int
	text  strings.Builder
	known map[[2]int][]string
	count int
}

func (p *shapedPlans) side() int { return p.sides[p.IntN(len(p.sides))] }

func (p *shapedPlans) either(choices ...string) string { return choices[p.IntN(len(choices))] }

func (p *shapedPlans) variable(rows, cols int, value string) string {
	p.count++
	name := fmt.Sprint("v", p.count)
	fmt.Fprintf(&p.text, "%s = %s;\n", name, value)
	p.known[[2]int{rows, cols}] = append(p.known[[2]int{rows, cols}], name)
	return name
}

func (p *shapedPlans) leaf(rows, cols int) string {
	if names := p.known[[2]int{rows, cols}]; len(names) > 0 && p.IntN(3) > 0 {
		return p.either(names...)
	}
	random := func(rows, cols int, sparsity string) string {
		return fmt.Sprintf("round(rand(rows=%d, cols=%d, min=-3, max=3, sparsity=%s, seed=%d))", rows, cols, sparsity, p.IntN(99))
	}
	return p.either(random(rows, cols, "1"), random(rows, cols, "0.2"), "t("+random(cols, rows, p.either("1", "0.2"))+")",
		fmt.Sprintf("matrix(%d, %d, %d)", p.IntN(3), rows, cols), fmt.Sprintf("matrix(seq(1, %d) %%%% 5, %d, %d)", rows*cols, rows, cols))
}

// matrix returns an expression of the given shape.
func (p *shapedPlans) matrix(rows, cols, depth int) string {
	if depth == 0 {
		return p.leaf(rows, cols)
	}
	m := func(rows, cols int) string { return p.matrix(rows, cols, p.IntN(depth)) }
	named := func(rows, cols int) string { return p.variable(rows, cols, m(rows, cols)) }
	f, k, j := fmt.Sprintf, p.side(), p.side()
	top, left := p.IntN(rows), p.IntN(cols)
	op := p.either("+", "-", "*", "<", "!=")
	choices := []func() string{
		func() string { return f("(%s %s %s)", m(rows, cols), op, m(rows, cols)) },
		func() string { return f("(%s %s %s)", m(rows, cols), op, p.either(m(rows, 1), m(1, cols))) },
		func() string { return f("(%s %s %s)", m(rows, 1), op, m(1, cols)) },
		func() string {
			return f("(%s %s %s(%s) %%%% 5)", m(rows, cols), op, p.either("sum", "min", "max"), m(k, j))
		},
		func() string {
			return f("(%s + row%s(%s))", m(rows, cols), p.either("Sums", "Mins", "Maxs", "IndexMax"), m(rows, k))
		},
		func() string {
			return f("(%s + col%s(sign(%s)))", m(rows, cols), p.either("Sums", "Mins", "Maxs", "Prods"), m(k, cols))
		},
		func() string { return f("(%s + round(%d * colVars(%s)))", m(rows, cols), k*(k-1), m(k, cols)) },
		func() string {
			return f("(%s + is.nan(col%s(sqrt(%s + 2))))", m(rows, cols), p.either("Mins", "Maxs"), m(k, cols))
		},
		func() string { return f("(%s %%*%% %s %%%% 7)", m(rows, k), m(k, cols)) },
		func() string { return f("(t(%s) %%*%% %s %%%% 7)", m(k, rows), m(k, cols)) },
		func() string { return f("(%s %%*%% %s %%*%% %s %%%% 7)", m(rows, k), m(k, j), m(j, cols)) },
		func() string { return f("(%s + diag(%s %%*%% %s) %%%% 7)", m(rows, cols), m(rows, k), m(k, rows)) },
		func() string { return f("(diag(%s) %%*%% %s + diag(%s))", m(rows, 1), m(rows, cols), m(rows, rows)) },
		func() string { return f("t(%s)", m(cols, rows)) },
		func() string {
			return f("%s(%s)", p.either("rev", "cummax", "cumsum", "rowcumsum", "abs"), m(rows, cols))
		},
		func() string { return f("roll(%s, %d)", m(rows, cols), k) },
		func() string { return f("ifelse(%s, %s, %s)", m(rows, cols), m(rows, cols), m(rows, cols)) },
		func() string { return f("lower.tri(target=%s, values=TRUE)", m(rows, cols)) },
		func() string { return f("order(target=%s, by=%d)", m(rows, cols), left+1) },
		func() string {
			return f("(%s + order(target=%s, by=%d, index.return=TRUE))", m(rows, cols), m(rows, k), 1+p.IntN(k))
		},
		func() string {
			return f("matrix(%s, %d, %d)", p.either(m(cols, rows), m(1, rows*cols), m(rows*cols, 1)), rows, cols)
		},
		func() string {
			down, right := p.IntN(k), p.IntN(j)
			return f("%s[%d:%d, %d:%d]", named(rows+k-1, cols+j-1), down+1, down+rows, right+1, right+cols)
		},
		func() string {
			if top == 0 {
				return m(rows, cols)
			}
			return f("rbind(%s, %s)", m(top, cols), m(rows-top, cols))
		},
		func() string {
			if left == 0 {
				return m(rows, cols)
			}
			return f("cbind(%s, %s)", m(rows, left), m(rows, cols-left))
		},
		func() string {
			top, left := top*p.IntN(2), left*p.IntN(2)
			height, width := max(1, (rows-top)>>p.IntN(3)), max(1, (cols-left)>>p.IntN(3))
			part, name := m(height, width), named(rows, cols)
			p.text.WriteString(f("for (i in 1:2) %s[%d:%d, %d:%d] = %s + i;\n", name, top+1, top+height, left+1, left+width, part))
			return name
		},
		func() string {
			return f("table(abs(%s) %%%% %d + 1, abs(%s) + 1, %s, %d, %d)", m(k, 1), rows, m(k, 1), m(k, 1), rows, cols)
		},
		func() string {
			p.text.WriteString(f("print(table(abs(%s) %%%% 9 + 1, abs(%s) %%%% 9 + 1));\n", m(k, j), m(k, j)))
			p.text.WriteString(f("print(removeEmpty(target=%s, margin='rows', select=%s));\n", m(k, j), m(k, 1)))
			p.text.WriteString(f("print(removeEmpty(target=%s, margin='%s'));\n", m(k, j), p.either("rows", "cols")))
			return m(rows, cols)
		},
	}
	return choices[p.IntN(len(choices))]()
}

func (p *shapedPlans) plan() string {
	for range 5 {
		rows, cols := p.side(), p.side()
		name := p.variable(rows, cols, p.matrix(rows, cols, 3)+" %% 11")
		if p.IntN(3) == 0 {
			step := p.matrix(rows, cols, 2)
			fmt.Fprintf(&p.text, "for (i in 1:2) %s = (%[1]s + %s) %%%% 11;\n", name, step)
		}
		fmt.Fprintf(&p.text, "print(toString(%s, rows=-1, cols=-1, decimal=0));\n", name)
	}
	return p.text.String()
}

func TestRandomPlansGiveTheSameOnAnyNumberOfRanks(t *testing.T) {
	t.Parallel()
	seeds := "100"
	if testing.Short() || cmp.Or(os.Getenv("SPILLWAY_TEST_DEVICE"), "cpu") != "cpu" {
		seeds = "12"
	}
	count, err := strconv.ParseUint(cmp.Or(os.Getenv("SPILLWAY_TEST_SEEDS"), seeds), 10, 64)
	require.NoError(t, err)
	cfg := engine.Config{Budget: 64 << 10, TileSize: 512}
	single := engine.Config{Budget: 1 << 20, Precision: engine.Single}
	alone := scriptEngine(t, 0)
	clusters := []cluster{newCluster(t, 2, cfg), newCluster(t, 3, cfg), newCluster(t, 5, cfg), newCluster(t, 2, single), newCluster(t, 1, cfg)}
	for seed := range count {
		p := shapedPlans{Rand: rand.New(rand.NewPCG(seed, 9)), known: map[[2]int][]string{}}
		p.sides = []int{1 + p.IntN(2), 2 + p.IntN(5), 5 + p.IntN(20)}
		source := p.plan()
		c, cells := clusters[p.IntN(len(clusters))], int64(1)<<p.IntN(8)
		if strings.Contains(source, "colVars") && len(c) == 2 {
			c = clusters[0] // a variance is no whole number on the way
		}
		want, err := scriptOutput(t.Context(), alone, source, nil)
		require.NoError(t, err, source)
		t.Run(fmt.Sprintf("seed=%d,ranks=%d,cells=%d", seed, len(c), cells), func(t *testing.T) {
			require.Equal(t, want, c.run(t, cells, source, nil)[0].printed.String(), source)
		})
	}
}
