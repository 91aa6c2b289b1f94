package gpuobject

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/internal/csrlayout"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/matrix"
)

// access is a set of things that a lease does with an object.
type access uint8

const (
	reads access = 1 << iota
	writes
	// alone keeps other leases out of an object that is only read.
	alone
	// asPacked is only in requests. See [InPacked].
	asPacked
)

func (a access) exclusive() bool { return a&(writes|alone) != 0 }

// Request asks for one object in one way. Many leases may read an object, or one may write it.
type Request struct {
	handle *Object
	access access
	detail *detail
}

// detail is the rest of a request for a constant or for another format.
type detail struct {
	constant *Constant
	sparse   bool
	nnz      int64
}

// In asks to read o.
func In(o *Object) Request { return Request{handle: o, access: reads} }

// Out asks to overwrite every cell of o. Its old values are not moved, and new memory is not cleared.
func Out(o *Object) Request { return Request{handle: o, access: writes} }

// InOut asks to read and modify o.
func InOut(o *Object) Request { return Request{handle: o, access: reads | writes} }

// OutCSR is [Out] for an object that becomes CSR, with nnz stored values. It changes only if the request succeeds.
func OutCSR(o *Object, nnz int64) Request { return Request{o, writes, &detail{sparse: true, nnz: nnz}} }

// OutDense is [Out] for an object that becomes row-major if it is CSR. It changes only if the request succeeds.
func OutDense(o *Object) Request { return Request{o, writes, &detail{}} }

// applyTo returns what an object becomes under the request.
func (r Request) applyTo(spec Spec) Spec {
	switch d := r.detail; {
	case d == nil:
	case d.constant != nil:
		spec = Spec{Name: spec.Name, Rows: int64(d.constant.Len()), Cols: 1, Type: d.constant.Type()}
	case d.sparse:
		spec.Format, spec.NNZ = CSR, d.nnz
	case spec.Format == CSR:
		spec.Format, spec.NNZ = RowMajor, 0
	}
	return spec
}

// claim is a request that a lease has taken in.
type claim struct {
	// object is the one that needs memory. Until a change of format succeeds, that is a stand-in for the handle's.
	*object
	handle   *Object // keeps the handle alive for as long as it is locked
	constant *Constant
	buffer   device.Buffer
	access   access
	packed   bool
	outcome  Outcome
}

func (c *claim) standsIn() bool { return c.object != c.handle.object }

// Outcome says what it took to meet a request.
type Outcome struct {
	// Allocated reports that the object had no memory where it was asked for.
	Allocated bool
	// Transferred reports that its values were copied there.
	Transferred bool
}

// Lease locks the device copies of some objects. Its methods take the index of
// a request, and return the zero value for an index that there is no request for.
type Lease struct {
	scope    *Scope
	claims   []claim
	first    [1]claim // spares the common lease of one object an allocation
	caller   *string  // with Config.Debug
	onHost   bool
	released bool
}

func (l *Lease) has(i int) bool { return uint(i) < uint(len(l.claims)) }

// Buffer returns the memory of the ith request. It is valid for kernels queued before Release.
func (l *Lease) Buffer(i int) device.Buffer {
	if !l.has(i) {
		return device.Buffer{}
	}
	return l.claims[i].buffer
}

// CSR returns the parts of a CSR object's [Lease.Buffer]. They are empty if it stores no values.
func (l *Lease) CSR(i int) (values, columns, rowPointers device.Buffer) {
	if !l.has(i) {
		return values, columns, rowPointers
	}
	return l.claims[i].spec.layout().Buffers(l.claims[i].buffer)
}

// Address returns the device pointer of [Lease.Buffer], or zero for an empty object. It is valid until Release.
// The values are there only for work on the compute queue: see [Lease.Enqueue] and [Lease.Wait].
func (l *Lease) Address(i int) uintptr {
	b := l.Buffer(i)
	if slab, ok := b.Slab.(kernel.Addressed); ok {
		return slab.Address() + uintptr(b.Offset)
	}
	return 0
}

// Outcome says what it took to meet the ith request.
func (l *Lease) Outcome(i int) Outcome {
	if !l.has(i) {
		return Outcome{}
	}
	return l.claims[i].outcome
}

// Release unlocks the objects. A second call changes nothing and reports [ErrNotLocked].
func (l *Lease) Release() error {
	if l == nil || l.scope == nil {
		return ErrNotLocked
	}
	l.scope.m.mu.Lock()
	defer l.scope.m.mu.Unlock()
	if l.released {
		return ErrNotLocked
	}
	l.release()
	return l.scope.afterRelease()
}

// afterRelease does what had to wait for a lease to end.
func (s *Scope) afterRelease() error {
	switch m := s.m; {
	case m.closed:
		return m.unmapLent()
	case m.overBudget():
		if err := m.shrink(background, s.act); !errors.Is(err, ErrClosed) {
			return err
		}
	}
	return nil
}

// grant is the last step of taking a lease.
func (l *Lease) grant() {
	l.observeAcquire()
	if !l.scope.m.debug {
		return
	}
	l.caller = new(caller())
	where := "device "
	if l.onHost {
		where = "host "
	}
	for _, c := range l.claims {
		c.remember(where + [...]string{reads: "read", writes: "write", reads | writes: "modify"}[c.access&^alone])
	}
}

func (l *Lease) delist() {
	s := l.scope
	at := slices.Index(s.leases, l)
	s.leases = slices.Delete(s.leases, at, at+1)
}

func (l *Lease) release() {
	s, m := l.scope, l.scope.m
	l.observeRelease()
	l.released = true
	l.delist()
	if l.onHost {
		m.host.lent--
	}
	if m.closed {
		return
	}
	if l.onHost {
		l.claims[0].unlockHost(s)
	} else {
		q, queued := s.lane.Queue(), s.dev.Queued(device.Compute)
		for i := range l.claims {
			c := &l.claims[i]
			if c.dev != nil {
				c.dev.Fence[q] = queued
			}
			if c.access&writes != 0 {
				c.written[q] = queued
			}
			c.unlockDevice()
		}
	}
	s.trimCopies(mostPlainCopies)
	m.wake()
}

// HostLease locks the host copy of an object. The slices that it gives are valid until Release.
type HostLease struct {
	lease  Lease
	bytes  []byte
	typ    matrix.Type
	layout csrlayout.Layout
}

// Bytes returns the object's memory.
func (l *HostLease) Bytes() []byte { return l.bytes }

// Float64s returns the cells in the object's format, or nil if they are not float64.
func (l *HostLease) Float64s() []float64 {
	cells, _ := Cells[float64](l)
	return cells
}

// Cells returns the cells of a host lease in the object's format. Of a CSR object it returns the stored values.
func Cells[T matrix.Element](l *HostLease) ([]T, error) {
	if want := matrix.TypeOf[T](); want != l.typ {
		return nil, fmt.Errorf("the cells are %v, not %v", l.typ, want)
	}
	cells := memory.View[T](l.bytes)
	if n := l.layout.NNZ; n > 0 && cells != nil {
		cells = cells[:n:n]
	}
	return cells, nil
}

// CSR returns the parts of a CSR object. They are nil if it stores no values.
func (l *HostLease) CSR() (values []float64, columns, rowPointers []int32) {
	return l.layout.Slices(l.bytes)
}

// Outcome says what it took to meet the request.
func (l *HostLease) Outcome() Outcome { return l.lease.Outcome(0) }

// Release unlocks the object. A second call changes nothing and reports [ErrNotLocked].
func (l *HostLease) Release() error {
	if l == nil {
		return ErrNotLocked
	}
	return l.lease.Release()
}
