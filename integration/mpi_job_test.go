package integration

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/internal/dynlib"
)

// cluster starts the command under the mpirun that $SPILLWAY_TEST_MPIRUN names, or else the one on the path.
type cluster struct{ mpirun, spillway string }

// newCluster builds the command. On a machine without Go, it is the one on the path.
func newCluster(t *testing.T) cluster {
	t.Helper()
	if !dynlib.Supported {
		t.Skip("this build loads no MPI")
	}
	mpirun, err := exec.LookPath(cmp.Or(os.Getenv("SPILLWAY_TEST_MPIRUN"), "mpirun"))
	if err != nil {
		require.Empty(t, os.Getenv("SPILLWAY_REQUIRE_TOOLS"), "mpirun is missing")
		t.Skip("mpirun is missing: install Open MPI or MPICH")
	}
	c := cluster{mpirun, filepath.Join(t.TempDir(), "spillway")}
	if _, err := exec.LookPath("go"); err != nil {
		c.spillway, err = exec.LookPath("spillway")
		require.NoError(t, err)
		return c
	}
	output, err := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", c.spillway, "../cmd/spillway").CombinedOutput()
	require.NoError(t, err, "%s", output)
	return c
}

// command keeps a job on this machine, lets it run as root, and lets it have more ranks than there are cores.
func (c cluster) command(t *testing.T, program string, args ...string) *exec.Cmd {
	t.Helper()
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(stop)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	device := strings.Replace(cmp.Or(os.Getenv("SPILLWAY_TEST_DEVICE"), "cpu"), "emulated", "cpu", 1)
	cmd.Env = append(os.Environ(), "SPILLWAY_DEVICE="+device, "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
		"OMPI_MCA_rmaps_base_oversubscribe=1", "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe", "OMPI_MCA_btl_tcp_if_include=lo")
	return cmd
}

// job returns the command that runs a plan on so many ranks.
func (c cluster) job(t *testing.T, ranks int, args ...string) *exec.Cmd {
	t.Helper()
	return c.command(t, c.mpirun, slices.Concat([]string{"-np", strconv.Itoa(ranks), "--bind-to", "none", c.spillway, "run", "--mpi"}, args)...)
}

func outputsOf(cmd *exec.Cmd) (stdout, stderr string, err error) {
	var out, messages strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &messages
	err = cmd.Run()
	return out.String(), messages.String(), err
}

func mustSucceed(t *testing.T, cmd *exec.Cmd) (stdout, stderr string) {
	t.Helper()
	stdout, stderr, err := outputsOf(cmd)
	require.NoError(t, err, "%s%s", stdout, stderr)
	return stdout, stderr
}

func fileWith(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// figuresIn reads lines of a name and a number, of which none may come twice.
func figuresIn(t *testing.T, printed string) map[string]float64 {
	t.Helper()
	figures := map[string]float64{}
	for line := range strings.Lines(printed) {
		name, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		figure, err := strconv.ParseFloat(text, 64)
		require.NoError(t, err, printed)
		require.NotContains(t, figures, name, "only one rank prints")
		figures[name] = figure
	}
	return figures
}

// rankStats is some of what --stats-json writes.
type rankStats struct {
	Rank, Ranks int
	Device      string
	Budget      int64 `json:"budget_bytes"`
	Peak        int64 `json:"peak_device_bytes"`
	WorkingSet  int64 `json:"working_set_bytes"`
	Sent        int64 `json:"bytes_sent"`
	Evictions   int64
}

func statsOfRanks(t *testing.T, path string, ranks int) []rankStats {
	t.Helper()
	all := make([]rankStats, ranks)
	for rank := range all {
		readJSONFile(t, strings.TrimSuffix(path+"."+strconv.Itoa(rank), ".0"), &all[rank])
		require.Equal(t, [2]int{rank, ranks}, [2]int{all[rank].Rank, all[rank].Ranks})
	}
	return all
}
