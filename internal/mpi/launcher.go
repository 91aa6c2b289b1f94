package mpi

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Launcher is what the environment says of the program that started this process.
type Launcher struct {
	// Name is empty if there is no sign of one. Size is the number of processes that it started.
	Name       string
	Size, Rank int
	// Dedicated says that it starts nothing but MPI jobs.
	Dedicated bool
	libraries []string
}

const openMPILauncher = "Open MPI's mpirun"

var (
	openMPINames = []string{"libmpi.so.40"}
	mpichNames   = []string{"libmpi.so.12", "libmpich.so.12"}
)

// FindLauncher reads the environment. mpirun may itself run under Slurm, so Slurm comes last.
func FindLauncher() Launcher {
	either := slices.Concat(openMPINames, mpichNames)
	for _, known := range []struct {
		size, rank string
		Launcher
	}{
		{"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", Launcher{Name: openMPILauncher, Dedicated: true, libraries: either}},
		{"PMI_SIZE", "PMI_RANK", Launcher{Name: "a PMI launcher, such as MPICH's mpirun,", Dedicated: true, libraries: slices.Concat(mpichNames, openMPINames)}},
		{"SLURM_STEP_NUM_TASKS", "SLURM_PROCID", Launcher{Name: "srun", libraries: either}},
	} {
		if size, err := strconv.Atoi(os.Getenv(known.size)); err == nil {
			known.Size = size
			known.Rank, _ = strconv.Atoi(os.Getenv(known.rank))
			return known.Launcher
		}
	}
	return Launcher{libraries: either}
}

// mismatch reports a library that does not suit the launcher.
func (l Launcher) mismatch(lib *library, symptom string) error {
	advice := "start the job with the mpirun of that library, or name the launcher's own library with --mpi-library"
	if !l.Dedicated {
		advice = "give srun the --mpi=pmix or --mpi=pmi2 that this library was built for"
	}
	return fmt.Errorf("%s started %d processes, but %s (%s) %s: %s", l.Name, l.Size, lib.path, lib.version, symptom, advice)
}

// open loads the library that suits the launcher: the one that was installed with it, or else the system's.
func (l Launcher) open() (*library, error) {
	var paths []string
	if prefix := launcherPrefix(); prefix != "" {
		for _, name := range l.libraries {
			for _, dir := range []string{"lib", "lib64"} {
				if _, err := os.Stat(filepath.Join(prefix, dir, name)); err == nil {
					paths = append(paths, filepath.Join(prefix, dir, name))
				}
			}
		}
	}
	var first error
	for _, path := range slices.Concat(paths, l.libraries, []string{"libmpi.so"}) {
		lib, err := load(path)
		if err == nil {
			return lib, nil
		} else if first == nil || errors.Is(first, errors.ErrUnsupported) && !errors.Is(err, errors.ErrUnsupported) {
			first = err
		}
	}
	return nil, fmt.Errorf("found no MPI library: install Open MPI or MPICH, or name its libmpi with --mpi-library: %w", first)
}

// launcherPrefix returns where the launcher is installed, if one is among this process's nearest ancestors.
func launcherPrefix() string {
	starters := []string{"mpirun", "mpiexec", "orterun", "orted", "prterun", "prted", "prte", "hydra_pmi_proxy"}
	pid := strconv.Itoa(os.Getppid())
	for range 4 {
		if program, err := os.Readlink("/proc/" + pid + "/exe"); err == nil && slices.Contains(starters, filepath.Base(program)) {
			return filepath.Dir(filepath.Dir(program))
		}
		pid = statusField(pid, "PPid")
	}
	return ""
}

// statusField returns what Linux says of a process under a name, or nothing.
func statusField(pid, name string) string {
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	_, rest, _ := strings.Cut(string(status), "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}

// Cores names the cores that this process may run on.
func Cores() string { return statusField("self", "Cpus_allowed_list") }
