package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/internal/display"
	"github.com/spillway-engine/spillway/internal/ir"
	"github.com/spillway-engine/spillway/plans"
)

const shellHelp = `Type DML. Variables and functions stay, and an expression shows its value, which is kept as ans.
An entry that fails, or that Ctrl-C stops, changes nothing. Ctrl-D ends the shell.

  :vars            list the variables
  :delete NAME...  free variables
  :stats           show the statistics of the last entry
  :help            show this
  :quit            end the shell`

func newShellCommand() *cobra.Command {
	var f runFlags
	var history string
	cmd := &cobra.Command{
		Use:     "shell [name=value ...]",
		Short:   "Type DML at a prompt, with variables that stay",
		Long:    shellHelp,
		Example: "  spillway shell --budget 4GiB",
		RunE: work(func(cmd *cobra.Command, words []string) error {
			if err := setFromEnvironment(cmd.Flags()); err != nil {
				return err
			}
			args, err := planArguments(words)
			if err != nil {
				return err
			}
			if err := errors.Join(checkOutput("stats-json", f.statsJSON, ""), checkOutput("trace", f.trace, ""),
				checkApart("stats-json", f.statsJSON, "trace", f.trace)); err != nil {
				return err
			}
			// An interrupt is for the running entry alone.
			ctx, stop := signal.NotifyContext(context.WithoutCancel(cmd.Context()), syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			context.AfterFunc(ctx, stop)
			return restate(ctx, f.shell(ctx, args, history))
		}),
	}
	f.declare(cmd.Flags())
	cmd.Flags().StringVar(&history, "history", "", "the `FILE` that keeps what was typed (default in the user's cache folder)")
	return cmd
}

func (f *runFlags) shell(ctx context.Context, args map[string]string, history string) error {
	lib, err := f.libraries()
	if err != nil {
		return err
	}
	report, err := newReport(f.stats, f.statsJSON)
	if err != nil {
		return err
	}
	defer report.close()
	return f.withEngine(ctx, place{}, true, func(o opened) error {
		for _, text := range o.notices {
			notice(os.Stderr, text)
		}
		session, err := o.engine.NewSession(plans.Options{Lib: lib})
		if err != nil {
			return err
		}
		sh := &shell{session: session, args: args, lines: newPrompt(history)}
		if sh.lines.interactive() {
			fmt.Fprintf(os.Stderr, "Spillway %s on %s, within %s. Type :help for help.\n", version(), o.prediction.Device.ID, display.Bytes(o.engine.Usage().Budget))
		}
		err = sh.loop(ctx)
		if reportErr := report.write(o.totals()); reportErr != nil {
			return reportErr
		}
		return err
	})
}

type shell struct {
	session *engine.Session
	args    map[string]string
	lines   *prompt
	last    *engine.Result
	failed  bool
}

var errQuit = errors.New("quit")

// loop runs entries until the input ends. Without a terminal, the exit status tells whether any has failed.
func (sh *shell) loop(ctx context.Context) error {
	var entry string
	var incomplete error
	for {
		line, err := sh.lines.read(ctx, entry != "")
		switch {
		case errors.Is(err, errAbandoned):
			entry, incomplete = "", nil
			continue
		case errors.Is(err, io.EOF):
			sh.complain(ctx, incomplete)
			return sh.status()
		case err != nil:
			return err
		case entry == "" && strings.HasPrefix(strings.TrimSpace(line), ":"):
			err = sh.command(strings.Fields(line))
		default:
			entry += line + "\n"
			err = sh.enter(ctx, entry)
		}
		switch incomplete = nil; {
		case errors.Is(err, errQuit):
			return sh.status()
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, ir.ErrIncomplete):
			incomplete = err
		default:
			entry = ""
			sh.complain(ctx, err)
		}
	}
}

func (sh *shell) complain(ctx context.Context, err error) {
	if errors.Is(err, context.Canceled) {
		err = errors.New("stopped; no variable has changed")
	}
	if err != nil {
		sh.failed = true
		notice(os.Stderr, restate(ctx, err).Error())
	}
}

func (sh *shell) status() error {
	if sh.failed && !sh.lines.interactive() {
		return exitStatus(exitFailed)
	}
	return nil
}

// enter runs an entry, and shows its value if it is an expression.
func (sh *shell) enter(ctx context.Context, entry string) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	console := newConsole(os.Stdout, os.Stderr)
	opts := console.runOptions(maps.Clone(sh.args))
	maps.DeleteFunc(opts.Args, func(name, _ string) bool { return !strings.Contains(entry, "$"+name) }) // or it would be told of the others
	const value = "the value"                                                                           // no statement can assign it
	var answered bool
	result, err := sh.session.Run(ctx, engine.Script{Name: stdinName, Text: entry, Answer: value, To: func(name string) string {
		if name == value {
			answered, name = true, answer
		}
		return name
	}}, opts)
	if console.close(); result != nil {
		sh.last = result
	}
	if err == nil && answered {
		return sh.show(ctx)
	}
	return err
}

// answer is the variable that takes the value of an expression.
const answer = "ans"

// show prints ans, or the corner of it.
func (sh *shell) show(ctx context.Context) error {
	v := sh.session.Variables(answer)[0]
	switch v.Type {
	case "list":
		return listVariables(v.Items)
	case "matrix", "frame":
		fmt.Println(summarise(v))
		_, err := sh.session.Run(ctx, engine.Script{Text: "print(toString(ans, rows=10, cols=10))", From: func(name string) string { return name }},
			engine.RunOptions{Stdout: os.Stdout})
		return err
	default:
		_, err := fmt.Println(v.Text)
		return err
	}
}

func summarise(v engine.Variable) string {
	switch {
	case v.Sparse:
		return fmt.Sprintf("%d x %d sparse matrix", v.Rows, v.Cols)
	case v.Type == "matrix" || v.Type == "frame":
		return fmt.Sprintf("%d x %d %s", v.Rows, v.Cols, v.Type)
	case v.Type == "list":
		return fmt.Sprintf("list of %d", v.Rows)
	default:
		return v.Type + " " + display.Line(v.Text, 60)
	}
}

func listVariables(list []engine.Variable) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for i, v := range list {
		if v.Name == "" {
			v.Name = fmt.Sprintf("[%d]", i+1)
		}
		fmt.Fprintf(table, "%s\t%s\n", display.Line(v.Name, 60), summarise(v))
	}
	return table.Flush()
}

func (sh *shell) command(words []string) error {
	switch name, rest := words[0], words[1:]; {
	case name == ":delete" && len(rest) > 0:
		for _, name := range rest {
			if len(sh.session.Variables(name)) == 0 {
				return fmt.Errorf("there is no variable %.40q", name)
			}
		}
		return sh.session.Delete(rest...)
	case name == ":vars":
		return listVariables(sh.session.Variables(rest...))
	case name == ":stats" && sh.last != nil:
		return sh.last.Stats.WriteText(os.Stdout)
	case name == ":stats":
		return errors.New("nothing has run yet")
	case name == ":help":
		_, err := fmt.Println(shellHelp)
		return err
	case name == ":quit" || name == ":q":
		return errQuit
	default:
		return errors.New("the commands are :vars, :delete NAME, :stats, :help and :quit")
	}
}
