package mpi

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/internal/ranks"
)

// The mpi.h of MPICH is sought beside the mpirun that $SPILLWAY_TEST_MPIRUN names.
func TestMPICHConstantsAreThoseOfItsHeader(t *testing.T) {
	mpirun, _ := exec.LookPath(os.Getenv("SPILLWAY_TEST_MPIRUN"))
	header, err := os.ReadFile(filepath.Join(filepath.Dir(mpirun), "..", "include", "mpi.h"))
	if err != nil || !regexp.MustCompile(`#define MPICH_VERSION`).Match(header) {
		t.Skip("set SPILLWAY_TEST_MPIRUN to the mpirun of an MPICH that has its headers")
	}
	a := mpichABI
	for name, ours := range map[string]uintptr{
		"COMM_WORLD": a.world, "DOUBLE": a.double, "INT64_T": a.int64, "ERRORS_RETURN": a.errorsReturn, "INFO_NULL": a.infoNull,
		"SUM": a.ops[ranks.Sum], "PROD": a.ops[ranks.Prod], "MAX": a.ops[ranks.MaxInt], "IN_PLACE": a.inPlace, "PROC_NULL": a.procNull,
		"COMM_TYPE_SHARED": a.sharedMemory, "THREAD_SERIALIZED": threadSerialized, "MAX_LIBRARY_VERSION_STRING": uintptr(len(library{}.text)),
	} {
		found := regexp.MustCompile(`#define MPI_` + name + `\s.*?(-?(?:0x[0-9a-f]+|\b\d+))\)*\s*\n`).FindSubmatch(header)
		require.NotNil(t, found, name)
		theirs, err := strconv.ParseInt(string(found[1]), 0, 64)
		require.NoError(t, err)
		assert.Equal(t, uintptr(theirs), ours, name)
	}
}

func TestMPIRunUnderSlurmIsTheLauncher(t *testing.T) {
	t.Setenv("OMPI_COMM_WORLD_SIZE", "")
	t.Setenv("PMI_SIZE", "")
	t.Setenv("SLURM_STEP_NUM_TASKS", "2")
	assert.Equal(t, 2, FindLauncher().Size)
	assert.False(t, FindLauncher().Dedicated)

	t.Setenv("PMI_SIZE", "8")
	t.Setenv("PMI_RANK", "5")
	l := FindLauncher()
	assert.Equal(t, [2]int{8, 5}, [2]int{l.Size, l.Rank})
	assert.Equal(t, "libmpi.so.12", l.libraries[0])
}
