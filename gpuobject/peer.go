package gpuobject

import (
	"context"
	"errors"
	"reflect"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/stats"
)

// DuplicateTo returns a copy of an object, with its names and tensor shape, that belongs to the
// manager of another scope. Both scopes must be the caller's. An object on a CUDA card goes straight
// to another such card, if that has room. Any other goes by way of the host.
func (s *Scope) DuplicateTo(ctx context.Context, o *Object, other *Scope) (dst *Object, err error) {
	if other == nil {
		return nil, errors.New("the scope to copy to is nil")
	}
	if other.m == s.m {
		return s.Duplicate(ctx, o)
	}
	if s.m.reaches(other.m) && o.State().OnDevice {
		dst, err = s.sendToPeer(ctx, o, other)
		if _, full := errors.AsType[*OutOfMemoryError](err); !full && !errors.Is(err, errReformatted) {
			return dst, err
		}
	}
	err = s.withHost(ctx, In(o), func(l *HostLease) (err error) {
		dst, err = other.newFrom(ctx, o.Spec(), l.Bytes(), o.readNotes().labels)
		return err
	})
	if err != nil {
		return nil, errors.Join(err, dst.Free())
	}
	return dst, nil
}

// reaches reports whether the two devices can copy straight from each other.
func (m *Manager) reaches(other *Manager) bool {
	a, b := m.dev.Info().Features, other.dev.Info().Features
	return a.PeerCopy && b.PeerCopy && a.API == b.API && !m.dry() && !other.dry()
}

var errReformatted = errors.New("the object changed its format before it was locked")

func (s *Scope) sendToPeer(ctx context.Context, o *Object, other *Scope) (*Object, error) {
	spec, err := s.specOf(o)
	if err != nil {
		return nil, err
	}
	dst, err := other.m.NewObject(spec)
	if err != nil {
		return nil, err
	}
	err = withBoth(ctx, s, In(o), other, Out(dst), func(from, to *Lease) error {
		if o.Spec() != spec {
			return errReformatted
		}
		if err := copyAcross(ctx, from, to, spec.Name); err != nil {
			return err
		}
		return dst.label(o.readNotes().labels)
	})
	if err != nil {
		return nil, errors.Join(err, dst.Free())
	}
	return dst, nil
}

// withBoth runs use under a lease in each of two managers. They are always taken in the same
// order, or copies in opposite directions could each hold the room that the other waits for.
func withBoth(ctx context.Context, a *Scope, ofA Request, b *Scope, ofB Request, use func(a, b *Lease) error) error {
	if reflect.ValueOf(a.m).Pointer() > reflect.ValueOf(b.m).Pointer() {
		return withBoth(ctx, b, ofB, a, ofA, func(b, a *Lease) error { return use(a, b) })
	}
	return a.with(ctx, []Request{ofA}, func(first *Lease) error {
		return b.with(ctx, []Request{ofB}, func(second *Lease) error { return use(first, second) })
	})
}

// copyAcross returns only once the copy has ended, since the source's queues know nothing of it.
func copyAcross(ctx context.Context, from, to *Lease, name string) error {
	source, target := from.scope.m, to.scope.dev
	if err := source.enter(); err != nil {
		return err
	}
	defer source.busy.Done()
	if err := from.Wait(ctx); err != nil {
		return err
	}
	k := &peerCopy{dst: to.Buffer(0), src: from.Buffer(0)}
	err := to.scope.runAs(stats.Event{Kind: stats.Convert, Bytes: k.src.Size, Object: name, Detail: "from " + source.dev.Info().ID}, k)
	return errors.Join(err, target.Wait(background, device.Compute, target.Queued(device.Compute)))
}

// peerCopy is the kernel that reads another card's memory.
type peerCopy struct{ dst, src device.Buffer }

func (*peerCopy) Name() string { return "peer copy" }

func (*peerCopy) OnHost(kernel.Host) error { return errNoDriver }

func (k *peerCopy) OnGPU(g kernel.GPU) error {
	card, ok := g.(interface {
		CopyFromPeer(dst, src device.Buffer) error
	})
	if !ok {
		return errNoDriver
	}
	return card.CopyFromPeer(k.dst, k.src)
}
