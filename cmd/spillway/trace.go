package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/eviction"
	"github.com/spillway-engine/spillway/internal/atomicfile"
	"github.com/spillway-engine/spillway/internal/display"
	"github.com/spillway-engine/spillway/stats"
	"github.com/spillway-engine/spillway/stats/tracefile"
)

type traceFlags struct {
	html, chrome string
	json         bool
	budgets      sizesFlag
}

func newTraceCommand() *cobra.Command {
	var f traceFlags
	cmd := &cobra.Command{
		Use:   "trace FILE...",
		Short: "Report on a trace, and on what other budgets and policies would move",
		Example: `  spillway run model.dml --budget 4GiB --trace model.trace
  spillway trace model.trace --html model.html
  spillway trace model.trace* --chrome ranks.json    # all ranks of a run with --mpi`,
		Args: cobra.MinimumNArgs(1),
		RunE: work(func(cmd *cobra.Command, args []string) error {
			if err := setFromEnvironment(cmd.Flags()); err != nil {
				return err
			}
			for _, path := range args {
				if err := cmp.Or(checkOutput("html", f.html, path), checkOutput("chrome", f.chrome, path)); err != nil {
					return err
				}
			}
			return restate(cmd.Context(), f.report(cmd, args))
		}),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.html, "html", "", "also write a self-contained page to `FILE`")
	flags.StringVar(&f.chrome, "chrome", "", "also write a timeline for Perfetto to `FILE`")
	flags.BoolVar(&f.json, "json", false, "print the report as JSON")
	flags.Var(&f.budgets, "budgets", "the budgets of the what-if, as 2GiB,8GiB (default some around the recorded one)")
	return cmd
}

func (f *traceFlags) report(cmd *cobra.Command, paths []string) error {
	trace, each, err := openTraces(paths)
	if err != nil {
		return err
	}
	problems := trace.Problems()
	whatIf, err := engine.WhatIf(cmd.Context(), trace, f.budgets...)
	if cmd.Context().Err() != nil {
		return cmd.Context().Err()
	} else if err != nil {
		problems = append(problems, "there is no what-if: "+err.Error())
	}
	for _, budget := range f.budgets {
		if err == nil && !slices.ContainsFunc(whatIf, func(o tracefile.Outcome) bool { return o.BudgetBytes == budget }) {
			problems = append(problems, fmt.Sprintf("a budget of %s is too small for the recorded tiles", display.Bytes(budget)))
		}
	}
	for _, problem := range problems {
		notice(cmd.ErrOrStderr(), display.Line(problem, 300))
	}
	err = errors.Join(
		writeFile(f.html, func(w io.Writer) error { return trace.WriteHTML(w, whatIf) }),
		writeFile(f.chrome, trace.WriteChrome))
	if err != nil {
		return err
	}
	out, summary := cmd.OutOrStdout(), trace.Summary()
	if f.json {
		return printTraceJSON(out, summary, each, whatIf, problems)
	}
	return errors.Join(printRanks(out, each), summary.WriteText(out), printWhatIf(out, summary, whatIf))
}

// writeFile does nothing if there is no path.
func writeFile(path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	file, err := atomicfile.Create(path)
	if err != nil {
		return err
	}
	defer file.Abort()
	if err := write(file); err != nil {
		return err
	}
	return file.Commit()
}

// printTraceJSON prints the object of --stats-json, with two more keys, and a third for the traces of several ranks.
func printTraceJSON(w io.Writer, s stats.Summary, each []stats.Summary, whatIf []tracefile.Outcome, problems []string) error {
	summary, err := json.Marshal(s)
	if err != nil {
		return err
	}
	more, err := json.Marshal(struct {
		WhatIf   []tracefile.Outcome `json:"what_if"`
		Problems []string            `json:"problems"`
		ByRank   []stats.Summary     `json:"by_rank,omitempty"`
	}{append([]tracefile.Outcome{}, whatIf...), append([]string{}, problems...), each})
	if err != nil {
		return err
	}
	return printJSON(w, json.RawMessage(slices.Concat(summary[:len(summary)-1], []byte(","), more[1:])))
}

func printWhatIf(w io.Writer, s stats.Summary, outcomes []tracefile.Outcome) error {
	if len(outcomes) == 0 {
		return nil
	}
	fmt.Fprintln(w, "\nwhat if: bytes up + down, with the recorded tiles (* is the recorded budget)")
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "budget\t%s\n", strings.Join(eviction.Names(), "\t"))
	for row := range slices.Chunk(outcomes, len(eviction.Names())) {
		if fmt.Fprint(table, display.Bytes(row[0].BudgetBytes)); row[0].BudgetBytes == s.BudgetBytes {
			fmt.Fprint(table, " *")
		}
		for _, o := range row {
			fmt.Fprintf(table, "\t%s + %s", display.Bytes(o.BytesToDevice), display.Bytes(o.BytesToHost))
		}
		fmt.Fprintln(table)
	}
	return table.Flush()
}
