package gpuobject

import (
	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// laned is a device with further compute queues.
type laned interface {
	// Lane returns the same device, but with that lane as its compute queue.
	Lane(l kernel.Lane) device.Device
}

// TakeLane is for the engine. It moves a scope that holds no lease to a further compute queue, if the device
// has that one, and returns the device on which to launch kernels under the scope's leases.
func (s *Scope) TakeLane(l kernel.Lane) device.Device {
	if dev, ok := s.m.dev.(laned); ok && l <= kernel.Lanes {
		s.lane, s.dev = l, dev.Lane(l)
	}
	return s.dev
}
