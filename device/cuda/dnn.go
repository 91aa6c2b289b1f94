package cuda

import (
	"errors"
	"fmt"

	"github.com/spillway-engine/spillway/internal/dynlib"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/conv"
)

// Constants of cudnn_graph.h.
const (
	cudnnTensorNCHW       = 0
	cudnnDataFloat        = 0
	cudnnDataDouble       = 1
	cudnnDefaultMath      = 0
	cudnnFMAMath          = 3
	cudnnCrossCorrelation = 1
	// operandAlignment is what cuDNN's kernels may assume of a tensor.
	operandAlignment = 16
)

// The descriptors of a convolution.
const (
	imageDescriptor = iota
	filterDescriptor
	outputDescriptor
	windowDescriptor
)

var descriptorKinds = [...]string{"TensorDescriptor", "FilterDescriptor", "TensorDescriptor", "ConvolutionDescriptor"}

// dnnPass is one of cuDNN's three convolutions.
type dnnPass struct {
	name string
	// The descriptors of its two arguments and its result, and whether it takes a Slide's B before its A.
	first, second, result int
	swapped               bool
	// algorithms are the repeatable ones, best first: IMPLICIT_PRECOMP_GEMM and IMPLICIT_GEMM, and each backward ALGO_1.
	algorithms []uintptr
}

var dnnPasses = [...]dnnPass{
	conv.Convolve:       {"ConvolutionForward", imageDescriptor, filterDescriptor, outputDescriptor, false, []uintptr{1, 0}},
	conv.ConvolveData:   {"ConvolutionBackwardData", filterDescriptor, outputDescriptor, imageDescriptor, true, []uintptr{1}},
	conv.ConvolveFilter: {"ConvolutionBackwardFilter", imageDescriptor, outputDescriptor, filterDescriptor, false, []uintptr{1}},
}

func (p *dnnPass) sizeQuery() string { return "Get" + p.name + "WorkspaceSize" }

// dnn is cuDNN, and the NCHW descriptors of the last convolution.
type dnn struct {
	vendor
	descriptors [len(descriptorKinds)]uintptr
	described   layerShape
}

type layerShape struct {
	conv.Sweep
	images, filters int64
	arithmetic      kernel.Arithmetic
}

var _ conv.Convolver = (*caller)(nil)

// Convolve implements [conv.Convolver].
func (c *caller) Convolve(s *conv.Slide) error {
	at, err := c.gpu.addresses(s.A, s.B, s.Dst, s.Workspace)
	switch {
	case err != nil:
		return err
	case !s.Op.Convolves() || (at[0]|at[1]|at[2]|at[3])%operandAlignment != 0:
		return errors.ErrUnsupported
	}
	d, pass, shape := &c.gpu.vendors.dnn, &dnnPasses[s.Op], layerShape{s.Sweep, s.Images, s.Filters, s.Arithmetic}
	algorithm, size, err := d.choose(c, pass, shape, s.Workspace.Size)
	if err != nil {
		return errors.Join(err, errors.ErrUnsupported)
	}
	if pass.swapped {
		at[0], at[1] = at[1], at[0]
	}
	c.later(&d.vendor, func() error {
		if err := d.describe(shape); err != nil {
			return err
		}
		beta := 0.0
		if s.Accumulate {
			beta = 1
		}
		d.scalars = [2]float64{scalar(1, s.Arithmetic.Single()), scalar(beta, s.Arithmetic.Single())}
		of := &d.descriptors
		return d.call(pass.name, d.handle, dynlib.Address(&d.scalars[0]), of[pass.first], at[0], of[pass.second], at[1],
			of[windowDescriptor], algorithm, at[3], size, dynlib.Address(&d.scalars[1]), of[pass.result], at[2])
	})
	return nil
}

// choose returns the first algorithm that takes the shape within so many bytes, and the bytes that it wants.
func (d *dnn) choose(c *caller, pass *dnnPass, shape layerShape, room int64) (algorithm, size uintptr, _ error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	load := func() (*dynlib.Library, error) { return dynlib.OpenCuDNN(c.gpu.card.newestToolkit()) }
	if err := d.open(c, load, "cudnn", dnnFunctions...); err != nil {
		return 0, 0, err
	}
	if err := d.describe(shape); err != nil {
		return 0, 0, err
	}
	of := &d.descriptors
	for _, algorithm := range pass.algorithms {
		size, err := d.get(pass.sizeQuery(), d.handle, of[pass.first], of[pass.second], of[windowDescriptor], of[pass.result], algorithm)
		if err == nil && size <= uintptr(room) {
			return algorithm, size, nil
		}
	}
	return 0, 0, fmt.Errorf("cuDNN has no repeatable %s within %d bytes", pass.name, room)
}

var dnnFunctions = func() []string {
	names := []string{"SetTensor4dDescriptor", "SetFilter4dDescriptor", "SetConvolution2dDescriptor", "SetConvolutionMathType"}
	for _, kind := range descriptorKinds {
		names = append(names, "Create"+kind, "Destroy"+kind)
	}
	for _, pass := range dnnPasses {
		names = append(names, pass.name, pass.sizeQuery())
	}
	return names[:len(names):len(names)]
}()

// describe sets the descriptors to a shape.
func (d *dnn) describe(s layerShape) (err error) {
	if s == d.described {
		return nil
	}
	for i, kind := range descriptorKinds {
		if d.descriptors[i] == 0 {
			if d.descriptors[i], err = d.get("Create" + kind); err != nil {
				return err
			}
		}
	}
	set := func(name string, descriptor int, values ...int64) error {
		args := []uintptr{d.descriptors[descriptor]}
		for _, v := range values {
			args = append(args, uintptr(v))
		}
		return d.call(name, args...)
	}
	const dilation = 1
	var cells, mode int64 = cudnnDataDouble, cudnnDefaultMath
	if s.arithmetic.Single() {
		cells = cudnnDataFloat
	}
	if s.arithmetic == kernel.InSingle { // by default, cuDNN may round to TF32
		mode = cudnnFMAMath
	}
	err = errors.Join(
		set("SetTensor4dDescriptor", imageDescriptor, cudnnTensorNCHW, cells, s.images, s.Channels, s.Height, s.Width),
		set("SetTensor4dDescriptor", outputDescriptor, cudnnTensorNCHW, cells, s.images, s.filters, s.OutHeight(), s.OutWidth()),
		set("SetFilter4dDescriptor", filterDescriptor, cells, cudnnTensorNCHW, s.filters, s.Channels, s.Rows, s.Cols),
		set("SetConvolution2dDescriptor", windowDescriptor, s.PadH, s.PadW, s.StrideH, s.StrideW, dilation, dilation,
			cudnnCrossCorrelation, cells),
		set("SetConvolutionMathType", windowDescriptor, mode))
	if d.described = s; err != nil {
		d.described = layerShape{}
	}
	return err
}

func (d *dnn) close() error {
	var errs []error
	for i, descriptor := range d.descriptors {
		if descriptor != 0 {
			errs = append(errs, d.call("Destroy"+descriptorKinds[i], descriptor))
		}
	}
	return errors.Join(append(errs, d.vendor.close())...)
}
