package discover

import (
	"cmp"
	"fmt"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/opencl"
)

// platforms is the way to the devices of all OpenCL platforms.
type platforms struct {
	count    func() (int, error)
	openOne  func(ordinal int) (device.Device, error)
	describe func(ordinal int) (opencl.Description, error)
}

var installedOpenCL = platforms{opencl.Count, opencl.Open, opencl.Describe}

func (ps platforms) open(spec string) (dev device.Device, notice string, err error) {
	if spec != "opencl" {
		dev, err = openNumbered(spec, "opencl:", ps.openOne)
		return dev, "", err
	}
	order, err := ps.cardsFirst()
	inOrder := cards{
		count:   func() (int, error) { return len(order), err },
		openOne: func(i int) (device.Device, error) { return ps.openOne(order[i]) },
	}
	if dev, notice, err = inOrder.firstUsable(); err != nil {
		return nil, "", fmt.Errorf("no usable OpenCL device: %w", err)
	}
	return dev, notice, nil
}

// cardsFirst returns the numbers of all devices, those of CPUs last.
func (ps platforms) cardsFirst() ([]int, error) {
	n, err := ps.count()
	var first, last []int
	for ordinal := range n {
		if d, _ := ps.describe(ordinal); d.CPU { // opening it tells what is wrong
			last = append(last, ordinal)
		} else {
			first = append(first, ordinal)
		}
	}
	return append(first, last...), err
}

// list describes the devices, and reports whether one of them is not a CPU.
func (ps platforms) list() (entries []Entry, hasCard bool) {
	n, _ := ps.count() // most machines have none
	for ordinal := range n {
		d, err := ps.describe(ordinal)
		d.ID = fmt.Sprint("opencl:", ordinal)
		entries = append(entries, Entry{Info: d.Info, Free: d.Total, Total: d.Total, Libraries: d.Libraries, Problem: cmp.Or(err, d.Problem)})
		hasCard = hasCard || !d.CPU
	}
	return entries, hasCard
}
