package dynlib

import (
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// handler is the kernel's struct sigaction.
type handler [4]uint64

var keeping sync.Mutex

// KeepingSignals undoes what f does to the handlers of signals. MPI, and drivers that are built on LLVM, take over
// SIGINT, SIGTERM and SIGSEGV when they start, which would end Go's own handling of interrupts and nil pointers.
// SIGFPE is left to the driver: PoCL needs it to survive a kernel's division by zero, and Go does not.
func KeepingSignals(f func()) {
	keeping.Lock()
	defer keeping.Unlock()
	var before [32]handler
	for signal := 1; signal < len(before); signal++ {
		before[signal] = swapHandler(signal, nil)
	}
	f()
	for signal := 1; signal < len(before); signal++ {
		if signal != int(unix.SIGFPE) && swapHandler(signal, nil) != before[signal] {
			swapHandler(signal, &before[signal])
		}
	}
}

// swapHandler returns a signal's handler, and sets another unless that is nil.
func swapHandler(signal int, next *handler) (old handler) {
	const maskBytes = 8
	// It fails only for a signal that can have no handler.
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(&old)), maskBytes, 0, 0)
	return old
}
