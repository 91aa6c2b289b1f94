package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/cuda"
	"github.com/spillway-engine/spillway/device/discover"
	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/internal/dynlib"
	"github.com/spillway-engine/spillway/internal/hostmem"
	"github.com/spillway-engine/spillway/internal/mpi"
	"github.com/spillway-engine/spillway/internal/ranks"
	"github.com/spillway-engine/spillway/internal/shares"
)

// mpiFlags are the flags that make a run one rank of a job.
type mpiFlags struct {
	on      bool
	split   sizeFlag
	library string
}

func (f *mpiFlags) declare(flags *pflag.FlagSet) {
	flags.BoolVar(&f.on, "mpi", false, "share the run among the processes that mpirun or srun has started")
	flags.Var(&f.split, "mpi-split", "with --mpi, split matrices of at least this size by rows (default 1MiB)")
	flags.StringVar(&f.library, "mpi-library", "", "with --mpi, the libmpi `FILE` to load (default the launcher's)")
}

// place is a process's place among those that share a run. The zero place is that of one that runs alone.
type place struct {
	rank int
	// machine is the ranks on this machine, or nil.
	machine ranks.Comm
}

// exitStatus is an error that has been reported already, perhaps by another rank.
type exitStatus int //nolint:errname // it is a status first

func (s exitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

// within calls run, as one rank of a job if the flags ask for that. A job's failure is reported once.
func (f *mpiFlags) within(ctx context.Context, run func(ctx context.Context, p place) error) error {
	if !f.on {
		if l := mpi.FindLauncher(); l.Dedicated && l.Size > 1 && l.Rank == 0 {
			notice(os.Stderr, fmt.Sprintf("each of %d processes runs the whole plan: add --mpi to share it among them", l.Size))
		}
		return run(ctx, place{})
	}
	job, err := mpi.Join(f.library)
	if err != nil {
		return fmt.Errorf("--mpi: %w", err)
	}
	p, team := place{job.World().Rank(), job.Machine()}, &ranks.Team{Comm: job.World(), Split: cmp.Or(int64(f.split), ranks.DefaultSplit)}
	if err = p.meet(ctx, team); err == nil {
		err = run(ranks.With(ctx, team), p)
	}
	status := exitDone
	if errors.As(err, new(usageError)) {
		status = exitUsage
	} else if err != nil {
		status = exitFailed
	}
	status = job.Finish(ctx, status, func(all bool) {
		if !all {
			err = fmt.Errorf("rank %d: %w", p.rank, err)
		}
		notice(os.Stderr, err.Error())
	})
	if status == exitDone {
		return nil
	}
	return exitStatus(status)
}

// meet names the job, and shares out the cores that several ranks may run on.
func (p place) meet(ctx context.Context, team *ranks.Team) error {
	spans, err := ranks.Spans(ctx, team, ranks.Hash(version()), rand.Int64())
	if err != nil {
		return err
	} else if !spans[0].Same() {
		return errors.New("the ranks run different versions of Spillway")
	}
	team.Job = spans[1].Most
	sharers, err := p.sharing(ctx, mpi.Cores())
	if cores := max(1, runtime.GOMAXPROCS(0)/int(sharers)); sharers > 1 && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(cores) // OpenBLAS follows this
	}
	return err
}

// sharing returns how many ranks on this machine, this one included, have the thing that the texts name.
func (p place) sharing(ctx context.Context, texts ...string) (int64, error) {
	own := ranks.Hash(texts...)
	all, err := ranks.Each(ctx, p.machine, own)
	return max(1, int64(len(slices.DeleteFunc(all, func(other int64) bool { return other != own })))), err
}

// open opens a device. Unless spec has a number, the ranks on a machine take its cards in turn.
func (p place) open(spec string) (dev device.Device, why string, err error) {
	if p.machine == nil || p.machine.Rank() == 0 {
		return discover.Open(spec)
	}
	switch spec {
	case "auto", "", "cuda":
		if cards, err := cuda.Count(); err == nil && cards > 0 {
			dev, _, unusable := discover.Open("cuda:" + strconv.Itoa(p.machine.Rank()%cards))
			if unusable == nil {
				return dev, "", nil
			}
			if dev, why, err = discover.Open(spec); err == nil {
				why = cmp.Or(why, fmt.Sprintf("running on %s: %v", dev.Info().ID, unusable))
			}
			return dev, why, err
		}
	case "opencl":
		entries, _ := discover.List()
		entries = slices.DeleteFunc(entries, func(e discover.Entry) bool { return e.Features.API != device.OpenCL || e.Problem != nil })
		if len(entries) > 1 {
			return p.openTwin(spec, entries)
		}
	}
	return discover.Open(spec)
}

// openTwin opens this rank's among the devices of the kind that spec picks.
func (p place) openTwin(spec string, entries []discover.Entry) (device.Device, string, error) {
	first, why, err := discover.Open(spec)
	if err != nil {
		return nil, "", err
	}
	twins := slices.DeleteFunc(entries, func(e discover.Entry) bool { return e.Name != first.Info().Name })
	if len(twins) < 2 {
		return first, why, nil
	} else if err := first.Close(); err != nil {
		return nil, "", err
	}
	return discover.Open(twins[p.machine.Rank()%len(twins)].ID)
}

// config returns the engine's settings. Ranks that share a device or a machine share its free memory evenly.
func (p place) config(ctx context.Context, f *runFlags, dev device.Device) (cfg engine.Config, free int64, err error) {
	info, sharers := dev.Info(), int64(1)
	if p.machine != nil {
		if sharers, err = p.sharing(ctx, identity(info)); err != nil {
			return cfg, 0, err
		}
	}
	if free, _, err = dev.Memory(); err != nil || p.machine == nil || p.machine.Size() == 1 {
		return f.config(info, free, 1), free, err
	}
	available, _ := hostmem.Available()
	// No rank takes memory before all have looked.
	if _, err := ranks.Spans(ctx, p.machine, 0); err != nil {
		return cfg, 0, err
	}
	free, available = free/sharers, available/int64(p.machine.Size())
	cfg = f.config(info, free, p.machine.Size())
	memory := shares.Memory{Device: free, Host: available, Same: info.Features.HostMemory}
	cfg.Budget, cfg.HostBudget = memory.Budgets(cfg.Budget, cfg.HostBudget)
	return cfg, free, nil
}

// identity tells a device from the others of its machine. Slurm shows every rank its own card as cuda:0.
func identity(info device.Info) string {
	if info.Features.API == device.CUDA {
		if uuid, err := dynlib.CardUUID(info.Ordinal); err == nil {
			return string(uuid[:])
		}
	}
	return info.ID
}

// file returns the name of a rank's own report: rank 0 has the one that was given, and rank N that with .N added.
// A pipe or a device is for rank 0 alone.
func (p place) file(path string) string {
	if path == "" || p.rank == 0 {
		return path
	}
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return ""
	}
	return path + "." + strconv.Itoa(p.rank)
}
