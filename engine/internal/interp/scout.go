package interp

import (
	"errors"
	"time"

	"github.com/spillway-engine/spillway/internal/ir"
)

// Scout ties a run to a dry run of the same program that goes ahead of it, so that the device learns early which kernels will come.
// The dry run opens no file and calls nothing of the user's. At each read it waits for the shape that the real run gets, and
// it ends at whatever it cannot stand in for. No result depends on it.
type Scout struct {
	reads  chan value
	idle   func()
	barred map[string]bool // the functions at which it ends
}

const (
	mostScoutedReads = 64
	// longRead is how long a scout waits for a read before it says that it is idle.
	longRead = 50 * time.Millisecond
)

var errScoutEnds = errors.New("a scout goes no further")

// NewScout returns the Scout for the options of both runs. The dry one calls idle when a read takes long.
func NewScout(idle func()) *Scout {
	barred := looksAtFiles()
	for _, table := range []map[string]builtin{frameBuiltins(), transformBuiltins(), ownBuiltins()} {
		for name := range table {
			barred[name] = true
		}
	}
	return &Scout{make(chan value, mostScoutedReads), idle, barred}
}

// ForScout returns the bindings of the dry run, which have only the scalars.
func (b Bindings) ForScout() (own Bindings) {
	for _, bound := range b {
		own = append(own, Binding{Name: bound.Name, Input: Input{Scalar: bound.Input.Scalar}})
	}
	return own
}

func scouting(m *machine) bool { return m.opts.Scout != nil && m.dry != nil }

// scoutedCall stands in for a native function in a scout.
func scoutedCall(m *machine, run builtin, call *ir.Call, args []value) (value, error) {
	switch name := call.Native.Name; {
	case name == "read":
		return m.opts.Scout.follow(m)
	case name == "write" || name == "writeModel":
		if args[0].node == nil {
			return value{}, nil
		}
		return value{}, m.g.Export(args[0].node, func([]float64) error { return nil })
	case m.opts.Scout.barred[name]:
		return value{}, errScoutEnds
	}
	return run(m, call, args)
}

// tell passes on what a read has given: a number, or the shape of a dense matrix as its bits and its size. Anything else ends the scout.
func (s *Scout) tell(v value) {
	switch {
	case v.kind == matrixKind && !v.node.MaybeSparse():
		v = value{kind: matrixKind, bits: uint64(v.node.Rows()), box: &box{size: int(v.node.Cols())}}
	case v.isOnHost():
		v = value{kind: v.kind, bits: v.bits}
	default:
		v = value{}
	}
	select {
	case s.reads <- v:
	default:
	}
}

func (s *Scout) follow(m *machine) (value, error) {
	for long := time.After(longRead); ; {
		select {
		case <-long:
			s.idle()
		case <-m.ctx.Done():
			return value{}, m.ctx.Err()
		case v := <-s.reads:
			if v.kind == unset {
				return v, errScoutEnds
			} else if v.kind != matrixKind {
				return v, nil
			}
			n, err := m.g.ImportSized(v.int(), int64(v.size), nil)
			return matrixValue(n), err
		}
	}
}
