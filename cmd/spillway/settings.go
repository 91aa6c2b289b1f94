package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/pflag"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/eviction"
	"github.com/spillway-engine/spillway/internal/ir"
	"github.com/spillway-engine/spillway/plans"
)

// runFlags holds the flags of "spillway run", which "spillway explain" takes too.
type runFlags struct {
	device                       string
	budget                       budgetFlag
	policy                       policyFlag
	hostBudget, diskBudget, tile sizeFlag
	precision                    precisionFlag
	hostShare                    shareFlag
	pack, emulate                bool
	spillDir                     string
	lib                          []string

	stats            bool
	statsJSON, trace string
	checkpoint       engine.Checkpoint // of run alone
	// inline and explain serve SystemDS's form.
	inline, explain bool
}

func (f *runFlags) declare(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.StringVar(&f.device, "device", "auto", "the `DEVICE` to compute on: auto, cpu, cuda[:N] or opencl[:N]")
	flags.Var(&f.budget, "budget", "most device memory to hold, as 4GiB or as 50% of what is free (default 90%)")
	flags.Var(&f.policy, "policy", "what to evict: "+strings.Join(eviction.Names(), ", "))
	flags.Var(&f.hostBudget, "host-budget", "most host memory to hold tiles in (default most of what is available)")
	flags.Var(&f.diskBudget, "disk-budget", "most bytes to spill to disk (default all that is free)")
	flags.StringVar(&f.spillDir, "spill-dir", "", "the `DIR` to spill into (default the folder for temporary files)")
	flags.Var(&f.tile, "tile", "most bytes in one tile of a matrix (default from the budget)")
	flags.Var(&f.precision, "precision", "double; single to keep and compute dense matrices in float32; or tf32 to also let products round their factors")
	flags.BoolVar(&f.emulate, "emulate-float64", false, "let cuBLAS multiply large matrices of float64 with integers, which suits a card that is slow at float64")
	flags.BoolVar(&f.pack, "pack", true, "pack tiles without loss when memory is short")
	flags.Var(&f.hostShare, "host-share", "the part, from 0 to 1, of the tiles beyond a card's budget that the host computes (default from the cores)")
	flags.StringArrayVar(&f.lib, "lib", nil, "a `DIR` with source() files and builtin/NAME.dml; repeatable (default $SYSTEMDS_ROOT/scripts)")
	flags.BoolVar(&f.stats, "stats", false, "show statistics on standard error")
	flags.StringVar(&f.statsJSON, "stats-json", "", "write statistics to `FILE` as JSON")
	flags.StringVar(&f.trace, "trace", "", "write a trace to `FILE`, for \"spillway trace\"")
	flags.BoolVar(&f.inline, "inline", false, "PLAN is the text of a script")
	flags.Lookup("inline").Hidden = true
}

// config returns the engine's settings for a device with so much free memory, and one of so many ranks on this machine.
func (f *runFlags) config(info device.Info, free int64, ranks int) engine.Config {
	cores := runtime.GOMAXPROCS(0) / ranks
	if info.Features.HostMemory { // there is no link to spare
		cores = 0
	}
	return engine.Config{
		Budget: f.budget.of(free), HostBudget: int64(f.hostBudget), DiskBudget: int64(f.diskBudget), SpillDir: f.spillDir,
		Policy: f.policy.policy, TileSize: int64(f.tile), Precision: engine.Precision(f.precision),
		EmulateFloat64: f.emulate, Unpacked: !f.pack, HostShare: f.hostShare.of(cores),
	}
}

// planAndArguments reads a command's PLAN [name=value ...].
func (f *runFlags) planAndArguments(words []string) (*plans.Plan, map[string]string, error) {
	if len(words) == 0 {
		return nil, nil, usagef(`name a .dml file or one of "spillway plans"`)
	}
	args, err := planArguments(words[1:])
	if err != nil {
		return nil, nil, err
	}
	plan, err := f.load(words[0])
	return plan, args, err
}

// load finds a plan. A ready plan's name wins over a file's, which ./NAME still reaches.
func (f *runFlags) load(name string) (*plans.Plan, error) {
	lib, err := f.libraries()
	if err != nil {
		return nil, err
	}
	if f.inline {
		return plans.Parse("script", name, plans.Options{Lib: lib})
	}
	if name == "-" {
		return readPlan(os.Stdin, lib)
	}
	plan, unknown := plans.Ready(name)
	if !errors.Is(unknown, plans.ErrUnknown) {
		return plan, unknown
	}
	if _, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) && !strings.ContainsAny(name, `./\`) {
		return nil, fmt.Errorf("no such file, and %w", unknown)
	}
	return plans.Load(name, plans.Options{Lib: lib})
}

// readPlan parses all of standard input.
func readPlan(stdin io.Reader, lib []string) (*plans.Plan, error) {
	text, err := io.ReadAll(io.LimitReader(stdin, ir.MaxSourceBytes+1))
	if err != nil {
		return nil, fmt.Errorf("read the plan from standard input: %w", err)
	}
	return plans.Parse(stdinName, string(text), plans.Options{Lib: lib})
}

// stdinName stands for standard input in errors.
const stdinName = "<stdin>"

func (f *runFlags) libraries() ([]string, error) {
	if root := os.Getenv("SYSTEMDS_ROOT"); root != "" && len(f.lib) == 0 {
		return []string{filepath.Join(root, "scripts")}, nil
	}
	for _, dir := range f.lib {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return nil, usagef("--lib: %q is not a folder", dir)
		}
	}
	return f.lib, nil
}

// checkOutput refuses a path that looks like a flag, or that would overwrite the command's input.
func checkOutput(flag, path, input string) error {
	if strings.HasPrefix(path, "-") {
		return usagef("--%s needs a file name, not %q", flag, path)
	}
	out, missing := os.Stat(path)
	if in, err := os.Stat(input); err == nil && missing == nil && in.Mode().IsRegular() && os.SameFile(in, out) {
		return usagef("--%s would overwrite %s", flag, input)
	}
	return nil
}

// checkApart refuses two outputs that are one file, however it is spelt. Both may go to a device or a pipe.
func checkApart(flag, path, otherFlag, other string) error {
	if path == "" || other == "" {
		return nil
	}
	same := realPath(path) == realPath(other)
	if info, err := os.Stat(path); err == nil {
		otherInfo, err := os.Stat(other)
		same = err == nil && info.Mode().IsRegular() && os.SameFile(info, otherInfo)
	}
	if same {
		return usagef("--%s and --%s would both write %s; give each a file of its own", flag, otherFlag, path)
	}
	return nil
}

// realPath resolves the links in as much of a path as exists.
func realPath(path string) string {
	path, _ = filepath.Abs(path) // without a working folder, no relative path can be written
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if dir := filepath.Dir(path); dir != path && path != "" {
		return filepath.Join(realPath(dir), filepath.Base(path))
	}
	return path
}
