package cuda

import (
	"fmt"
	"math"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/device/internal/bounds"
	"github.com/spillway-engine/spillway/device/internal/gpubase"
	"github.com/spillway-engine/spillway/internal/dynlib"
	"github.com/spillway-engine/spillway/internal/kernel"
)

// Limits of every card.
const (
	wordSize = 8
	maxArgs  = 4096 / wordSize
	maxGridY = 65535
	maxBlock = 1024
)

// launch is one launch of a CUDA kernel.
type launch struct {
	function uintptr
	shape    kernel.Shape
	from, to int // its parameters, among some words
	// See [kernel.Code].
	awaits, serial bool
}

// command is a launch or, if function is zero, one call of cuBLAS.
type command struct {
	launch
	product product
	call    func() error // a call of another library, in place of either
}

// Launch first collects what k asks for, which may compile code, and only then takes the stream.
// So compiling holds up nobody and is not timed, and a kernel that fails to compile queues nothing.
func (g *gpu) Launch(k device.Kernel, timer device.Timer) error {
	if k == nil {
		return bounds.ErrNoKernel
	}
	c, err := g.enter()
	if err != nil {
		return err
	}
	defer c.leave()
	c.commands, c.words = c.commands[:0], c.words[:0]
	if err = c.collect(k); err == nil {
		err = g.compute(c, timer, c.issue)
	}
	if err != nil {
		return fmt.Errorf("%s on %s: %w", k.Name(), g.card.id(), err)
	}
	return nil
}

func (c *caller) collect(k device.Kernel) (err error) {
	defer gpubase.Recover(&err)
	return k.OnGPU(c)
}

// Launch implements [kernel.GPU].
func (c *caller) Launch(code *kernel.Code, shape kernel.Shape, args ...kernel.Arg) error {
	if len(args) > maxArgs {
		return fmt.Errorf("%s: %d parameters are more than %d", code.Entry, len(args), maxArgs)
	}
	if min(shape.GridX, shape.GridY, shape.Block) < 1 ||
		shape.GridX > math.MaxInt32 || shape.GridY > maxGridY || shape.Block > maxBlock {
		return fmt.Errorf("%s: no card runs %d x %d blocks of %d threads", code.Entry, shape.GridX, shape.GridY, shape.Block)
	}
	function, err := c.gpu.modules.function(c, code)
	if err != nil {
		return err
	}
	if err := c.gpu.modules.allowShared(c, function, shape.Shared); err != nil {
		return fmt.Errorf("%s: %w", code.Entry, err)
	}
	from := len(c.words)
	if err := c.addWords(args); err != nil {
		return fmt.Errorf("%s: %w", code.Entry, err)
	}
	c.commands = append(c.commands, command{launch: launch{function, shape, from, len(c.words), code.Awaits, code.Serial}})
	return nil
}

func (c *caller) computeStream() uintptr { return c.gpu.streams[c.gpu.queue].handle }

func (c *caller) addWords(args []kernel.Arg) error {
	for i, arg := range args {
		if arg.Buffer.Slab != nil {
			address, err := c.gpu.address(arg.Buffer)
			if err != nil {
				return fmt.Errorf("parameter %d: %w", i+1, err)
			}
			arg.Word = uint64(address)
		}
		c.words = append(c.words, arg.Word)
	}
	return nil
}

// issue puts the collected commands into the stream.
func (c *caller) issue(stream uintptr) (err error) {
	for i := 0; i < len(c.commands) && err == nil; i++ {
		switch cmd := &c.commands[i]; {
		case cmd.call != nil:
			err = cmd.call()
		case cmd.function == 0:
			err = c.gpu.blas.issue(c, &cmd.product)
		default:
			err = c.launch(&cmd.launch, c.words, stream)
		}
	}
	return err
}

func (c *caller) launch(l *launch, words []uint64, stream uintptr) error {
	const params = 0
	return c.call(cuLaunchKernel, l.function, uintptr(l.shape.GridX), uintptr(l.shape.GridY), 1,
		uintptr(l.shape.Block), 1, 1, uintptr(l.shape.Shared), stream, params, c.pack(words[l.from:l.to]))
}

// pack returns the "extra" by which the next call of the driver takes a kernel's parameters.
func (c *caller) pack(words []uint64) uintptr {
	if len(words) == 0 {
		return 0
	}
	c.size = uintptr(len(words)) * wordSize
	c.extra = [...]uintptr{
		launchParamBufferPointer, dynlib.Address(&words[0]),
		launchParamBufferSize, dynlib.Address(&c.size),
		launchParamEnd,
	}
	return dynlib.Address(&c.extra)
}
