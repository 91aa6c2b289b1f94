package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/eviction"
)

// setFromEnvironment gives each flag that was not typed the value of SPILLWAY_<FLAG>, if that is not empty.
func setFromEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		name := "SPILLWAY_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		value := os.Getenv(name)
		if f.Changed || f.Hidden || f.Name == "help" || value == "" || err != nil {
			return
		}
		if bad := f.Value.Set(value); bad != nil {
			err = usagef("invalid value %q in %s: %w", value, name, bad)
		}
	})
	return err
}

// sizeFlag is a positive number of bytes, or 0 if it is not set.
type sizeFlag int64

// sizeForm is narrower than what humanize takes, which reads 1,5GiB as 15 GiB.
var sizeForm = regexp.MustCompile(`^[\d.]+ ?[A-Za-z]*$`)

func (s *sizeFlag) Type() string   { return "SIZE" }
func (s *sizeFlag) String() string { return strconv.FormatInt(int64(*s), 10) }

func (s *sizeFlag) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	if err != nil || !sizeForm.MatchString(text) || n == 0 || n > math.MaxInt64 {
		return errors.New("use a positive size such as 64KiB, 6.4GiB or 500MB")
	}
	*s = sizeFlag(n)
	return nil
}

// budgetFlag is a size, or a share of the device's free memory.
type budgetFlag struct {
	sizeFlag
	percent float64
}

func (b *budgetFlag) Set(text string) error {
	*b = budgetFlag{}
	number, isShare := strings.CutSuffix(text, "%")
	if !isShare {
		if err := b.sizeFlag.Set(text); err != nil {
			return fmt.Errorf("%w, or a share such as 50%%", err)
		}
		return nil
	}
	if percent, err := strconv.ParseFloat(number, 64); err == nil && percent > 0 && percent <= 100 {
		b.percent = percent
		return nil
	}
	return errors.New("a share must be above 0% and at most 100%")
}

// of returns the budget in bytes where so many are free, or 0 for the engine's default.
func (b *budgetFlag) of(free int64) int64 {
	if b.percent == 0 {
		return int64(b.sizeFlag)
	}
	return max(1, int64(float64(free)*b.percent/100))
}

// sizesFlag is a list of sizes, parted by commas. Each must have a unit or be a plausible
// count of bytes, so that 1,5GiB is not taken for two.
type sizesFlag []int64

func (s *sizesFlag) Type() string   { return "SIZES" }
func (s *sizesFlag) String() string { return "" }

func (s *sizesFlag) Set(text string) error {
	for item := range strings.SplitSeq(text, ",") {
		var size sizeFlag
		if err := size.Set(item); err != nil {
			return err
		}
		if size < 1000 {
			return fmt.Errorf("%s needs a unit, as in 2GiB,8.5GiB", item)
		}
		*s = append(*s, int64(size))
	}
	return nil
}

// policyFlag is an eviction policy, or nil for the engine's default.
type policyFlag struct {
	policy eviction.Policy
	typed  string
}

func (p *policyFlag) name() string { return cmp.Or(p.typed, p.String()) }

func (p *policyFlag) Type() string   { return "NAME" }
func (p *policyFlag) String() string { return eviction.Names()[0] }

func (p *policyFlag) Set(name string) (err error) {
	p.typed = name
	p.policy, err = eviction.ByName(name)
	return err
}

type precisionFlag engine.Precision

var precisionNames = []string{engine.Double: "double", engine.Single: "single", engine.TF32: "tf32"}

func (p *precisionFlag) Type() string   { return "NAME" }
func (p *precisionFlag) String() string { return precisionNames[*p] }

func (p *precisionFlag) Set(name string) error {
	i := slices.Index(precisionNames, name)
	if i < 0 {
		return errors.New("use double, single or tf32")
	}
	*p = precisionFlag(i)
	return nil
}

// shareFlag is the host's share.
type shareFlag struct {
	share float64
	given bool
}

func (s *shareFlag) Type() string   { return "PART" }
func (s *shareFlag) String() string { return "" }

func (s *shareFlag) Set(text string) (err error) {
	if s.share, err = strconv.ParseFloat(text, 64); err != nil || !(s.share >= 0 && s.share <= 1) {
		return errors.New("use a number from 0 to 1, such as 0.4")
	}
	s.given = true
	return nil
}

// of returns the share for so many cores, of which one drives the card.
func (s *shareFlag) of(cores int) float64 {
	const coresInLink, most = 22, 0.6 // beyond that, the host's memory sets the pace
	if s.given {
		return s.share
	}
	others := float64(max(cores-1, 0))
	return min(others/(others+coresInLink), most)
}

var argumentName = regexp.MustCompile(`^\w+$`)

// planArguments reads name=value pairs.
func planArguments(pairs []string) (map[string]string, error) {
	args := map[string]string{}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok || !argumentName.MatchString(name) {
			return nil, usagef("%q is not of the form name=value", pair)
		}
		if _, twice := args[name]; twice {
			return nil, usagef("%s is given twice", name)
		}
		args[name] = value
	}
	return args, nil
}
