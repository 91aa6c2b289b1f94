package mpi

import (
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/spillway-engine/spillway/internal/dynlib"
	"github.com/spillway-engine/spillway/internal/ranks"
)

// threadSerialized is MPI_THREAD_SERIALIZED in both families.
const threadSerialized = 2

// abi is the constants of one family's mpi.h.
type abi struct {
	world, double, int64, errorsReturn, infoNull uintptr
	ops                                          [3]uintptr // by ranks.Op
	inPlace, procNull, sharedMemory              uintptr
}

// mpichABI is also that of Intel MPI, MVAPICH and Cray MPICH. Its handles are integers.
var mpichABI = abi{
	world: 0x44000000, double: 0x4c00080b, int64: 0x4c00083a, errorsReturn: 0x54000001, infoNull: 0x1c000000,
	ops:     [3]uintptr{ranks.Sum: 0x58000003, ranks.Prod: 0x58000004, ranks.MaxInt: 0x58000001},
	inPlace: ^uintptr(0), procNull: ^uintptr(0), sharedMemory: 1,
}

// openMPIABI finds Open MPI's handles, which are the addresses of its variables.
func openMPIABI(find func(name string) uintptr) abi {
	return abi{
		world: find("ompi_mpi_comm_world"), double: find("ompi_mpi_double"), int64: find("ompi_mpi_int64_t"),
		errorsReturn: find("ompi_mpi_errors_return"), infoNull: find("ompi_mpi_info_null"),
		ops:     [3]uintptr{ranks.Sum: find("ompi_mpi_op_sum"), ranks.Prod: find("ompi_mpi_op_prod"), ranks.MaxInt: find("ompi_mpi_op_max")},
		inPlace: 1, procNull: ^uintptr(1), sharedMemory: 0,
	}
}

// function is a C function that returns an MPI error code.
type function struct {
	name    string
	address uintptr
}

// library is a loaded MPI.
type library struct {
	abi
	path, version string

	initThread, finalize, abort, errorString                 function
	commRank, commSize, commDup, commSplitType, setHandler   function
	allReduce, broadcast, allGather, send, receive, getCount function
	test, yield, exit                                        function

	// text takes C strings. It has MPICH's MPI_MAX_LIBRARY_VERSION_STRING bytes, the most that either family writes.
	text   [8192]byte
	length int32
}

// load opens a library, and finds out its family.
func load(path string) (*library, error) {
	loaded, err := dynlib.Open(path)
	if err != nil {
		return nil, err
	}
	var missing error
	find := func(name string) uintptr {
		address, err := loaded.Symbol(name)
		if missing == nil {
			missing = err
		}
		return address
	}
	l := &library{path: path}
	var getVersion function
	for name, f := range map[string]*function{
		"MPI_Get_library_version": &getVersion, "MPI_Init_thread": &l.initThread, "MPI_Finalize": &l.finalize, "MPI_Abort": &l.abort,
		"MPI_Error_string": &l.errorString, "MPI_Comm_rank": &l.commRank, "MPI_Comm_size": &l.commSize, "MPI_Comm_dup": &l.commDup,
		"MPI_Comm_split_type": &l.commSplitType, "MPI_Comm_set_errhandler": &l.setHandler, "MPI_Iallreduce": &l.allReduce,
		"MPI_Ibcast": &l.broadcast, "MPI_Iallgatherv": &l.allGather, "MPI_Isend": &l.send, "MPI_Irecv": &l.receive,
		"MPI_Get_count": &l.getCount, "MPI_Test": &l.test, "sched_yield": &l.yield, "exit": &l.exit,
	} {
		*f = function{name, find(name)}
	}
	if missing != nil {
		return nil, fmt.Errorf("%s is not a library of MPI 3 or later", path)
	}
	if err := l.call(getVersion, dynlib.Address(&l.text), dynlib.Address(&l.length)); err != nil {
		return nil, err
	}
	l.version = l.firstLine()
	switch has := func(word string) bool { return strings.Contains(l.version, word) }; {
	case has("Open MPI"):
		l.abi = openMPIABI(find)
	case strings.Contains(path, "libmpi_abi"):
		return nil, fmt.Errorf("%s has the standard ABI, which is not supported: use the libmpi beside it", path)
	case has("MPICH"), has("Intel(R) MPI"), has("MVAPICH"):
		l.abi = mpichABI
	default:
		return nil, fmt.Errorf("%s is %q, but only Open MPI, MPICH and their kin are supported", path, l.version)
	}
	return l, missing
}

// firstLine returns the start of the text that a call has left.
func (l *library) firstLine() string {
	line, _, _ := strings.Cut(dynlib.String(dynlib.Address(&l.text)), "\n")
	line, _, _ = strings.Cut(line, ", package")
	return strings.Join(strings.Fields(line), " ")
}

// call calls f. What its arguments point to must be on the heap, and outlive the call.
func (l *library) call(f function, args ...uintptr) error {
	code := int32(dynlib.Call(f.address, args...))
	if code == 0 {
		return nil
	}
	l.text[0] = 0
	dynlib.Call(l.errorString.address, uintptr(code), dynlib.Address(&l.text), dynlib.Address(&l.length))
	runtime.KeepAlive(l)
	return errors.New(f.name + " failed: " + l.firstLine())
}
