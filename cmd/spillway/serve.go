package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/spillway-engine/spillway/cmd/spillway/internal/serve"
	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/plans"
)

// newServeCommand is the child process of the Python package, which is its only caller.
func newServeCommand() *cobra.Command {
	var f runFlags
	var socket, memory uint
	cmd := &cobra.Command{
		Use:    "serve",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: work(func(cmd *cobra.Command, _ []string) error {
			if err := setFromEnvironment(cmd.Flags()); err != nil {
				return err
			} else if socket == 0 || memory == 0 {
				return usagef("this command serves the Python package, which gives it --socket and --memory")
			}
			return restate(cmd.Context(), f.serve(cmd.Context(), os.NewFile(uintptr(socket), "socket"), os.NewFile(uintptr(memory), "memory")))
		}),
	}
	f.declare(cmd.Flags())
	cmd.Flags().UintVar(&socket, "socket", 0, "the descriptor of the connection")
	cmd.Flags().UintVar(&memory, "memory", 0, "the descriptor of the shared memory")
	return cmd
}

func (f *runFlags) serve(ctx context.Context, socket, memory *os.File) error {
	lib, err := f.libraries()
	if err != nil {
		return err
	}
	report, err := newReport(false, f.statsJSON)
	if err != nil {
		return err
	}
	defer report.close()
	return f.withEngine(ctx, place{}, f.stats || report.wanted(), func(o opened) error {
		session, err := o.engine.NewSession(plans.Options{Lib: lib})
		if err != nil {
			return err
		}
		server := serve.Server{Engine: o.engine, Session: session, Totals: o.totals, Notices: o.notices, Single: engine.Precision(f.precision) != engine.Double}
		if err := server.Serve(ctx, socket, memory); err != nil {
			return err
		}
		return report.write(o.totals())
	})
}
