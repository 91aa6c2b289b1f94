package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/spillway-engine/spillway/device/discover"
	"github.com/spillway-engine/spillway/internal/display"
	"github.com/spillway-engine/spillway/plans"
)

func newTable(cmd *cobra.Command) *tabwriter.Writer {
	return tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
}

func newDevicesCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "devices",
		Short: "List the devices that plans can run on",
		Args:  cobra.NoArgs,
		RunE: work(func(cmd *cobra.Command, _ []string) error {
			entries, why := discover.List()
			notice(cmd.ErrOrStderr(), why)
			table := newTable(cmd)
			fmt.Fprintln(table, "DEVICE\tNAME\tFREE\tTOTAL\tCAPABILITY\tUNITS\tWARP\tCLOCK\tFLOAT64\tLIBRARIES\tSTATUS")
			for _, e := range entries {
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", e.ID, cmp.Or(e.Name, "-"), display.Bytes(e.Free), display.Bytes(e.Total),
					cmp.Or(e.Capability, "-"), figure(int64(e.Units), ""), figure(int64(e.WarpSize), ""), figure(e.ClockHz/1e6, " MHz"),
					float64Rate(e.Features.Float64Ratio), cmp.Or(strings.Join(e.Libraries, ", "), "-"), status(e))
			}
			return table.Flush()
		}),
	}
}

func figure(n int64, unit string) string {
	if n == 0 {
		return "-"
	}
	return fmt.Sprint(n, unit)
}

// float64Rate is the rate of float64 as a part of that of float32.
func float64Rate(ratio int) string {
	if ratio == 0 {
		return "-"
	}
	return fmt.Sprint("1/", ratio)
}

func status(e discover.Entry) string {
	switch {
	case e.Problem != nil:
		return "unusable: " + strings.ReplaceAll(e.Problem.Error(), "\n", "; ")
	case e.Default:
		return "default"
	}
	return "usable"
}

func newPlansCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "plans",
		Short: "List the ready plans",
		Args:  cobra.NoArgs,
		RunE: work(func(cmd *cobra.Command, _ []string) error {
			table := newTable(cmd)
			for _, p := range plans.List() {
				fmt.Fprintf(table, "%s\t%s\n", p.Name, p.Summary)
			}
			return table.Flush()
		}),
	}
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: work(func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "spillway", version())
			return err
		}),
	}
}

// version gives the module's version, which Go takes from the tag or commit that was built.
func version() string {
	module := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok {
		module = cmp.Or(info.Main.Version, module)
	}
	return fmt.Sprintf("%s %s %s/%s", module, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
