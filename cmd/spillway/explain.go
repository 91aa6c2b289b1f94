package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/discover"
	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/eviction"
	"github.com/spillway-engine/spillway/internal/ir"
	"github.com/spillway-engine/spillway/internal/writes"
	"github.com/spillway-engine/spillway/matrix/matio"
	"github.com/spillway-engine/spillway/plans"
)

func newExplainCommand() *cobra.Command {
	var f runFlags
	var asJSON, check, list bool
	cmd := &cobra.Command{
		Use:   "explain PLAN [name=value ...]",
		Short: "Predict a run's operators, memory and transfers, computing nothing",
		Long: `Predict what "spillway run" would do with the same arguments and flags. Nothing is computed
and no file is written. To predict for a GPU that this machine lacks, give --device cuda and --budget.`,
		Example: `  spillway explain model.dml steps=20 --device cuda --budget 4GiB
  spillway explain model.dml --check`,
		RunE: work(func(cmd *cobra.Command, words []string) error {
			if err := setFromEnvironment(cmd.Flags()); err != nil {
				return err
			}
			plan, args, err := f.planAndArguments(words)
			if err != nil {
				return err
			}
			if list {
				return listArguments(cmd.OutOrStdout(), plan)
			} else if check {
				return errors.Join(plan.Check(), checkWrites(plan, args, writes.Never))
			}
			return errors.Join(restate(cmd.Context(), f.predict(cmd, plan, args, asJSON)), checkWrites(plan, args, writes.Surely))
		}),
	}
	flags := cmd.Flags()
	f.declare(flags)
	new(checkpointFlags).declare(flags)
	for _, name := range []string{"stats", "stats-json", "trace", "checkpoint", "checkpoint-every"} { // taken so that a run's command line works, and ignored
		flags.Lookup(name).Hidden = true
	}
	flags.BoolVar(&asJSON, "json", false, "print the prediction as JSON")
	flags.BoolVar(&check, "check", false, "only parse the plan, resolve its names and check its writes")
	flags.BoolVar(&list, "arguments", false, "only list the plan's $arguments")
	return cmd
}

// listArguments prints a line for each of a plan's $arguments.
func listArguments(out io.Writer, plan *plans.Plan) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, a := range plan.Arguments() {
		need, use := "optional", "value"
		if a.Required {
			need = "required"
		} else if a.Default != "" {
			need = "default " + strconv.Quote(a.Default)
		}
		switch {
		case a.Read && a.Written:
			use = "read and written"
		case a.Read:
			use = "read"
		case a.Written:
			use = "written"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", a.Name, use, need)
	}
	return table.Flush()
}

// checkWrites returns an error for each write that cannot succeed, of those with at least the given reach.
func checkWrites(plan *plans.Plan, args map[string]string, least writes.Reach) error {
	var errs []error
	for _, w := range writes.Find((*ir.Plan)(plan).Program(), args, nil) {
		if w.Reach == writes.Never {
			w.Path = "" // such as the default that stands for no file
		}
		err := matio.CheckCreate(w.Path, matio.Options{Format: w.Format, Separator: w.Separator, IndexSeparator: w.IndexSeparator})
		if err != nil && w.Reach >= least {
			errs = append(errs, w.Wrap(err))
		}
	}
	return errors.Join(errs...)
}

// predict prints as much as can be predicted, even if the plan then fails.
func (f *runFlags) predict(cmd *cobra.Command, plan *plans.Plan, args map[string]string, asJSON bool) error {
	info, free, err := f.target(cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	x, err := engine.Explain(cmd.Context(), plan, engine.ExplainOptions{Args: args, Device: info, FreeBytes: free, Config: f.config(info, free, 1)})
	switch {
	case x == nil:
		return err
	case asJSON:
		return errors.Join(err, printJSON(cmd.OutOrStdout(), x))
	}
	return errors.Join(err, x.WriteText(cmd.OutOrStdout()))
}

// target describes the device that a run would use, or a typical card if one is asked for and missing.
func (f *runFlags) target(stderr io.Writer) (info device.Info, free int64, err error) {
	dev, why, err := discover.Open(f.device)
	if err == nil {
		if notice(stderr, strings.Replace(why, "running on", "predicting for", 1)); why != "" && dev.Info().Host {
			notice(stderr, "to predict for a GPU, give --device cuda and --budget")
		}
		free, _, err = dev.Memory()
		return dev.Info(), free, errors.Join(err, dev.Close())
	}
	if !errors.Is(err, device.ErrUnavailable) {
		return info, 0, err
	}
	if f.budget.sizeFlag == 0 {
		return info, 0, usagef("%s is not here to tell its memory: give --budget as a size", f.device)
	}
	return device.Info{ID: f.device, Name: "an absent GPU", Units: 132, Capability: "9.0", WarpSize: 32, Features: device.TypicalFeatures("9.0")}, 0, nil
}

// explainFirst shows a prediction before a run, which goes ahead whatever comes of it.
func explainFirst(ctx context.Context, plan *plans.Plan, opts engine.ExplainOptions) {
	if named, ok := opts.Config.Policy.(interface{ String() string }); ok { // the run's own must serve no other engine
		opts.Config.Policy, _ = eviction.ByName(named.String())
	}
	if x, _ := engine.Explain(ctx, plan, opts); x != nil {
		_ = x.WriteText(os.Stderr) // if standard error is broken, there is nobody to tell
	}
}

func printJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
