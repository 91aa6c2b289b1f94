package gpuobject

import (
	"context"
	"errors"
	"slices"

	"github.com/spillway-engine/spillway/internal/kernel/packing"
	"github.com/spillway-engine/spillway/stats"
)

// InPacked is for the engine, whose kernels read the packed form. It is [In], but if all
// objects that a lease asks for in this way are packed, it shows them as they are.
func InPacked(o *Object) Request { return Request{handle: o, access: reads | asPacked} }

// Packed reports that the buffer of the ith request holds the packed form.
func (l *Lease) Packed(i int) bool { return l.has(i) && l.claims[i].packed }

// errPacked says that a request needs the plain cells of an object that is packed.
var errPacked = errors.New("the object is packed")

// meetsPacked reports requests that cannot take their objects as they are.
func meetsPacked(requests []Request) bool {
	var packed, plain bool
	for _, r := range requests {
		if r.access&asPacked == 0 && r.handle.form != nil {
			return true
		} else if r.access&asPacked != 0 {
			packed, plain = packed || r.handle.form != nil, plain || r.handle.form == nil
		}
	}
	return packed && plain
}

// plainCopy has the cells of a packed object. A scope keeps the last few, so that reading a tile in pieces unpacks it once.
type plainCopy struct {
	*Object
	source *object
	of     *packedForm
}

const mostPlainCopies = 3

// withPlain calls acquire, which has met a packed object, with requests for plain cells.
func withPlain[L *Lease | *HostLease](ctx context.Context, s *Scope, requests []Request, acquire func([]Request) (L, error)) (l L, err error) {
	for err = errPacked; errors.Is(err, errPacked); {
		plain := slices.Clone(requests)
		var copies []plainCopy
		if copies, err = s.unpackAll(ctx, plain); err == nil {
			l, err = acquire(plain)
		}
		s.m.mu.Lock()
		s.copies = append(s.copies, copies...)
		s.trimCopies(mostPlainCopies)
		s.m.mu.Unlock()
	}
	return l, err
}

// unpackAll unpacks the objects that the requests need to themselves, and turns the other requests to copies, which it returns.
func (s *Scope) unpackAll(ctx context.Context, requests []Request) (copies []plainCopy, err error) {
	for _, r := range requests {
		if r.access.exclusive() {
			if _, err := s.unpack(ctx, r.handle, true); err != nil {
				return nil, err
			}
		}
	}
	all := !slices.ContainsFunc(requests, func(r Request) bool { return r.access&asPacked != 0 && !r.handle.State().Packed })
	for i, r := range requests {
		if r.access.exclusive() || all && r.access&asPacked != 0 {
			continue
		}
		requests[i].access &^= asPacked
		if at := slices.IndexFunc(copies, func(c plainCopy) bool { return c.source == r.handle.object }); at >= 0 {
			requests[i].handle = copies[at].Object
		} else if c, err := s.unpack(ctx, r.handle, false); err != nil {
			return copies, err
		} else if c.Object != nil {
			requests[i].handle, copies = c.Object, append(copies, c)
		}
	}
	return copies, nil
}

// unpack returns a plain copy of an object, or else makes the object plain for good. It does nothing if the object is not packed.
func (s *Scope) unpack(ctx context.Context, o *Object, forGood bool) (plainCopy, error) {
	s.m.mu.Lock()
	c, spec := plainCopy{source: o.object, of: o.form}, o.spec
	if at := slices.IndexFunc(s.copies, func(kept plainCopy) bool { return kept.of == c.of }); at >= 0 && !forGood {
		c = s.copies[at]
		s.copies = slices.Delete(s.copies, at, at+1)
	}
	s.m.mu.Unlock()
	if c.of == nil || c.Object != nil {
		return c, nil
	}
	dst, err := s.m.NewObject(spec)
	if err != nil {
		return plainCopy{}, err
	}
	dst.SetNextUse(1)
	source := InPacked(o)
	if forGood {
		source.access |= alone
	}
	l, err := s.Acquire(ctx, source, Out(dst))
	if err != nil {
		return plainCopy{}, errors.Join(err, s.Free(dst))
	} else if l.claims[0].form != c.of { // another scope has changed it
		return plainCopy{}, errors.Join(l.Release(), s.Free(dst))
	}
	for _, part := range c.of.sections {
		k := &packing.Unpack{Section: part.Section, Dst: within(l.Buffer(1), part.plain), Src: within(l.Buffer(0), part.packed)}
		err = errors.Join(err, s.runAs(stats.Event{Kind: stats.Convert, Bytes: k.Dst.Size, Object: spec.Name, Detail: "unpack"}, k))
	}
	if forGood || err != nil {
		return plainCopy{}, s.exchange(l, o, dst, nil, err)
	}
	if c.Object, err = dst, l.Release(); err != nil {
		return plainCopy{}, errors.Join(err, s.Free(dst))
	}
	return c, nil
}

// trimCopies keeps, of the copies that have no lease, the newest for each name, and at most so many. The caller holds the mutex.
func (s *Scope) trimCopies(most int) {
	for i := len(s.copies) - 1; i >= 0; i-- {
		c := s.copies[i]
		replaced := slices.ContainsFunc(s.copies[i+1:], func(newer plainCopy) bool { return newer.spec.Name == c.spec.Name })
		if (replaced || len(s.copies)-i > most || c.source.gone() || c.source.form != c.of) && c.free(s.act) == nil {
			s.copies = slices.Delete(s.copies, i, i+1)
		}
	}
}
