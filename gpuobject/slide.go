package gpuobject

import (
	"github.com/spillway-engine/spillway/stats"
)

const (
	// leastSlid is the smallest request that is worth the launches of a slide.
	leastSlid = 1 << 20
	// slidPerEvicted is how many bytes a card moves within its memory in the time that one crosses the link.
	slidPerEvicted = 32
	// slidePieces bounds the launches for an object of the request's size, none of which may overlap its source.
	slidePieces = 16
)

// slideTogether makes a hole of need bytes out of smaller ones, by sliding the objects between them.
// Tiles of mixed sizes leave such holes, and those that stay resident would keep them apart for good.
func (m *Manager) slideTogether(need int64, act *stats.Activity) (joined bool, err error) {
	if need < leastSlid {
		return false, nil
	}
	most := need * slidPerEvicted
	if m.dev.Info().Host {
		most = need
	}
	blocks := m.pool.Scattered(need, need/slidePieces, most, (*object).movable)
	for _, b := range blocks {
		if err := b.Owner.slide(act); err != nil {
			return false, err
		}
	}
	return len(blocks) > 0, nil
}

// slide queues the move of the device block into the hole before it.
func (o *object) slide(act *stats.Activity) error {
	gap, after := o.dev.Gap()
	after.Include(o.dev.Fence)
	to := o.buffer()
	to.Offset -= gap
	if err := o.queueMove(to, after, act); err != nil {
		return err
	}
	o.wroteOnDevice()
	o.m.pool.Slide(o.dev)
	return nil
}
