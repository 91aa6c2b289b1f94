package engine_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/devicetest"
	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/plans"
)

// foreseeing closes a channel when it is told of a kernel of that name. It runs no scan until it has been told of a sort.
type foreseeing struct {
	device.Device
	mu   sync.Mutex
	told map[string]chan struct{}
}

func (d *foreseeing) seen(name string) chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.told[name] == nil {
		d.told[name] = make(chan struct{})
	}
	return d.told[name]
}

func (d *foreseeing) Foresee(k kernel.Kernel) {
	select {
	case <-d.seen(k.Name()):
	default:
		close(d.seen(k.Name()))
	}
}

func (d *foreseeing) await(name string) error {
	select {
	case <-d.seen(name):
		return nil
	case <-time.After(time.Minute):
		return os.ErrDeadlineExceeded
	}
}

func (d *foreseeing) Launch(k device.Kernel, timer device.Timer) error {
	if k.Name() == "scan" {
		if err := d.await("sort"); err != nil {
			return err
		}
	}
	return d.Device.Launch(k, timer)
}

func TestAScoutTellsTheDeviceOfKernelsBeforeTheirTimeAndTouchesNothing(t *testing.T) {
	dev := &foreseeing{Device: devicetest.Open(t), told: map[string]chan struct{}{}}
	e, err := engine.New(dev, engine.Config{Budget: 64 << 20})
	require.NoError(t, err)
	defer func() { require.NoError(t, e.Close()) }()
	plan, err := plans.Parse("scouted.dml", `
		X = read($X)
		write(X, $early)
		if (sum(cumsum(X)) > 0) write(order(target=-X), $sorted)`, plans.Options{})
	require.NoError(t, err)

	var batches int
	slow := engine.FromRows(1, func(context.Context) ([]float64, error) {
		batches++
		if err := dev.await("usual"); err != nil { // which a scout asks for while it waits
			return nil, err
		}
		return counting(5000), io.EOF
	})
	var sorted []float64
	dir := t.TempDir()
	_, err = e.Run(t.Context(), plan, engine.RunOptions{
		Args: map[string]string{"early": filepath.Join(dir, "x.npy")}, Inputs: engine.Inputs{"X": slow}, Outputs: engine.Outputs{"sorted": engine.ToSlice(&sorted)},
	})
	require.NoError(t, err)
	assert.Equal(t, 1, batches)
	assert.Equal(t, []float64{-5000, -4999}, sorted[:2])
	written, err := os.Stat(filepath.Join(dir, "x.npy"))
	require.NoError(t, err)
	assert.Greater(t, written.Size(), int64(5000*8))
}
