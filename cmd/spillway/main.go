// Spillway runs DML matrix programs on a GPU, whether or not their data fits.
//
// Standard output carries only what was asked for: what a plan prints, or a
// listing. Reports, progress and notices go to standard error. The exit status is
// 0 when done, 1 on failure and 2 on wrong usage. See "spillway help".
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/spillway-engine/spillway/internal/dynlib"
)

const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
	// exitBrokenPipe is what a shell reports of a command that SIGPIPE has ended.
	exitBrokenPipe = 141
)

// Other files extend the command through these, from their init functions.
var (
	subcommands = []func() *cobra.Command{
		newRunCommand, newShellCommand, newServeCommand, newExplainCommand, newTraceCommand, newDevicesCommand, newPlansCommand, newVersionCommand,
	}
	// translateArgs may turn another form of command line into ours.
	translateArgs = func(args []string) ([]string, error) { return args, nil }
)

// leastHeap counts as live to the garbage collector, but is never touched. Tiles lie outside Go's heap,
// which is therefore so small that a plan of small steps would spend a quarter of its time on collections.
const leastHeap = 16 << 20

func main() { os.Exit(execute()) }

func execute() int {
	defer runtime.KeepAlive(make([]byte, leastHeap))
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	_ = os.Unsetenv(dynlib.EmulationVariable) // the name is valid

	cmd := newRootCommand()
	args, err := translateArgs(os.Args[1:])
	if err == nil {
		cmd.SetArgs(append([]string{}, args...)) // given nil, cobra would read os.Args
		cmd, err = cmd.ExecuteContextC(ctx)
	}
	if err == nil {
		return exitDone
	}
	if status, reported := errors.AsType[exitStatus](err); reported {
		return int(status)
	}
	notice(os.Stderr, err.Error())
	if errors.As(err, new(failure)) && !errors.As(err, new(usageError)) {
		return exitFailed
	}
	fmt.Fprintf(os.Stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
	return exitUsage
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "spillway",
		Short:         "Run DML matrix programs on a GPU, whether or not their data fits",
		Example:       "  spillway run ridge --budget 8MiB --stats\n  spillway -f model.dml -nvargs steps=20 -stats",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("name a command: run, explain or another")
		},
	}
	root.SetVersionTemplate("spillway {{.Version}}\n")
	for _, newCommand := range subcommands {
		root.AddCommand(newCommand())
	}
	return root
}

// failure marks an error from a command's own work. Any other is cobra's, and is about usage.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// usageError marks wrong usage that a command finds itself.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// work makes a command's RunE.
func work(do func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := do(cmd, args); err != nil {
			return failure{err}
		}
		return nil
	}
}

// notice tells the user something, if there is something to tell.
func notice(stderr io.Writer, text string) {
	if text != "" {
		fmt.Fprintln(stderr, "spillway:", text)
	}
}
