package gpuobject

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/matrix"
)

// Launch acquires the objects among args, queues k, and releases them, also on error. An argument is
//
//   - a [Request], for a pointer; a CSR object stands for three: values, column indices, row pointers;
//   - a *[Constant], for a pointer;
//   - a number or a bool, for a parameter of its size. An int suits both 32 and 64 bits, and a complex number a float2 or a double2.
//
// An object may be passed twice, and is acquired once. Arguments that do not suit the kernel, as far as the
// device can tell, are [ErrArguments] and change no object. A card runs no threads for empty objects.
func (s *Scope) Launch(ctx context.Context, k *Kernel, args ...any) error {
	return s.launch(ctx, k, args, 0)
}

// Reduce is [Scope.Launch] for a kernel whose last parameter, which args leave out,
// points to one T. That is zero when the kernel starts, and Reduce waits for its value.
func Reduce[T matrix.Element](ctx context.Context, s *Scope, k *Kernel, args ...any) (result T, err error) {
	o, err := s.m.NewObject(Spec{Name: "result", Rows: 1, Cols: 1, Type: matrix.TypeOf[T]()})
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, s.Free(o)) }()
	if err = s.launch(ctx, k, append(args[:len(args):len(args)], InOut(o)), int(max(kernel.CellSize, matrix.TypeOf[T]().Size()))); err != nil {
		return result, err
	}
	d, err := ToHost[T](ctx, s, o)
	if err != nil {
		return result, err
	}
	return d.Cells[0], nil
}

func (s *Scope) launch(ctx context.Context, k *Kernel, args []any, sharedPerThread int) error {
	switch {
	case k == nil || k.m == nil:
		return errors.New("the kernel is nil")
	case k.m != s.m:
		return s.foreign("kernel "+k.name, k.m)
	}
	c := &call{kernel: k, sharedPerThread: sharedPerThread}
	if err := c.prepare(s, args); err != nil {
		return err
	}
	return s.with(ctx, c.requests, func(l *Lease) error {
		if c.stale(l) { // another scope has changed a format
			if err := c.prepare(s, args); err != nil {
				return err
			}
		}
		c.bind(l)
		return s.run(c)
	})
}

// call is one launch of a user's kernel.
type call struct {
	kernel          *Kernel
	sharedPerThread int

	requests []Request
	specs    []Spec // of each request
	params   []param
	geometry kernel.Geometry
}

// param is a scalar, or else a pointer to a part of a request's object.
type param struct {
	kernel.Arg
	scalar        reflect.Value
	request, part int
	typ           matrix.Type
}

// prepare turns args into requests and parameters, and checks those against the kernel.
func (c *call) prepare(s *Scope, args []any) error {
	c.requests, c.specs, c.params = nil, nil, make([]param, 0, len(args))
	for i, arg := range args {
		if constant, ok := arg.(*Constant); ok {
			arg = constant.In()
		}
		var err error
		if r, ok := arg.(Request); ok {
			err = c.addRequest(s, r)
		} else {
			err = c.addScalar(arg)
		}
		if err != nil {
			return fmt.Errorf("%s: argument %d: %w", c.kernel.name, i+1, err)
		}
	}
	check := c.checkForCard
	if c.kernel.function == nil {
		check = c.checkForHost
	}
	if err := check(); err != nil {
		return fmt.Errorf("%s: %w: %w", c.kernel.name, ErrArguments, err)
	}
	return nil
}

func (c *call) addRequest(s *Scope, r Request) error {
	spec, err := s.specOf(r.handle)
	if err != nil {
		return err
	}
	spec, at := r.applyTo(spec), len(c.requests)
	c.requests, c.specs = append(c.requests, r), append(c.specs, spec)
	c.params = append(c.params, param{request: at, typ: spec.Type})
	if spec.Format == CSR {
		c.params = append(c.params, param{request: at, part: 1, typ: matrix.Int32}, param{request: at, part: 2, typ: matrix.Int32})
	}
	return nil
}

func (c *call) addScalar(arg any) error {
	p := param{scalar: reflect.ValueOf(arg)}
	switch v := p.scalar; {
	case v.CanInt():
		p.Word = uint64(v.Int())
	case v.CanUint():
		p.Word = v.Uint()
	case v.Kind() == reflect.Float64:
		p.Word = math.Float64bits(v.Float())
	case v.Kind() == reflect.Float32:
		p.Word = uint64(math.Float32bits(float32(v.Float())))
	case v.Kind() == reflect.Complex128:
		p.Word, p.High = math.Float64bits(real(v.Complex())), math.Float64bits(imag(v.Complex()))
	case v.Kind() == reflect.Complex64:
		c := complex64(v.Complex())
		p.Word = uint64(math.Float32bits(real(c))) | uint64(math.Float32bits(imag(c)))<<32
	case v.Kind() != reflect.Bool:
		return fmt.Errorf("%w: pass In, Out or InOut of an object, a constant, a number or a bool, not %T", ErrArguments, arg)
	case v.Bool():
		p.Word = 1
	}
	c.params = append(c.params, p)
	return nil
}

func (c *call) stale(l *Lease) bool {
	for i := range l.claims {
		if claim := &l.claims[i]; claim.constant == nil && claim.spec != c.specs[i] {
			return true
		}
	}
	return false
}

func (c *call) bind(l *Lease) {
	for i := range c.params {
		switch p := &c.params[i]; {
		case p.scalar.IsValid():
		case c.specs[p.request].Format != CSR:
			p.Buffer = l.Buffer(p.request)
		default:
			values, columns, pointers := l.CSR(p.request)
			p.Buffer = [...]device.Buffer{values, columns, pointers}[p.part]
		}
	}
}

func (c *call) checkCount(want int) error {
	if len(c.params) != want {
		return fmt.Errorf("it has %d parameters, and is given %d", want, len(c.params))
	}
	return nil
}

func (p *param) String() string {
	if p.scalar.IsValid() {
		return fmt.Sprintf("the %v %v", p.scalar.Type(), p.scalar)
	}
	return fmt.Sprintf("an object of %v", p.typ)
}

// fits reports whether the parameter can be passed in size bytes.
func (p *param) fits(size int) bool {
	switch {
	case !p.scalar.IsValid():
		return size == 8
	case p.scalar.Type() == reflect.TypeFor[int]() && size == 4:
		return p.scalar.Int() == int64(int32(p.scalar.Int()))
	}
	return size == int(p.scalar.Type().Size())
}

func (c *call) checkForCard() error {
	if sizes := c.kernel.function.Params; sizes != nil {
		if err := c.checkCount(len(sizes)); err != nil {
			return err
		}
		for i, size := range sizes {
			if !c.params[i].fits(size) {
				return fmt.Errorf("parameter %d has %d bytes, and is given %v", i+1, size, &c.params[i])
			}
		}
	}
	for i, declared := range c.kernel.function.Types {
		if p := &c.params[i]; !p.is(declared) {
			return fmt.Errorf("parameter %d is %v, and is given %v", i+1, declared, p)
		}
	}
	return c.chooseGeometry()
}

// is reports whether the parameter may be of the declared type. Only sure mistakes are refused.
func (p *param) is(declared kernel.ParamType) bool {
	switch {
	case declared.Pointer == p.scalar.IsValid():
		return false
	case !declared.Pointer:
		return !declared.Number || !p.scalar.CanComplex() && p.scalar.CanFloat() == (declared.Name == "float" || declared.Name == "double")
	case declared.Name == "float":
		return p.typ == matrix.Float32 || p.typ == matrix.Complex64
	case declared.Name == "double":
		return p.typ == matrix.Float64 || p.typ == matrix.Complex128
	}
	return true
}

// Limits of every card.
const (
	defaultBlock = 256
	maxGridYZ    = 65535
	maxBlockZ    = 64
)

func (c *call) chooseGeometry() error {
	g, most := c.kernel.geometry, c.kernel.function.MaxThreads
	required := c.kernel.function.Block
	g.Block = cmp.Or(g.Block, required, [3]int{min(defaultBlock, most)})
	threads := 1
	for i := range g.Block {
		g.Block[i], g.Grid[i] = cmp.Or(g.Block[i], 1), cmp.Or(g.Grid[i], 1)
		if threads *= g.Block[i]; g.Block[i] < 0 || g.Block[i] > most || threads > most || g.Block[2] > maxBlockZ {
			return fmt.Errorf("it runs at most %d threads in a block, not %v", most, g.Block)
		}
	}
	if required != [3]int{} && g.Block != required {
		return fmt.Errorf("it runs only in blocks of %v, not %v", required, g.Block)
	}
	if c.kernel.geometry.Grid == [3]int{} {
		g.Grid[0] = int((cmp.Or(g.Threads, c.largest()) + int64(threads) - 1) / int64(threads))
	}
	if min(g.Grid[0], g.Grid[1], g.Grid[2], g.Shared) < 0 || g.Threads < 0 || g.Grid[0] > math.MaxInt32 || max(g.Grid[1], g.Grid[2]) > maxGridYZ {
		return fmt.Errorf("no card runs a grid of %v with %d bytes of shared memory", g.Grid, g.Shared)
	}
	c.geometry = kernel.Geometry{Grid: g.Grid, Block: g.Block, Shared: cmp.Or(g.Shared, c.sharedPerThread*threads)}
	if most := c.kernel.function.MostShared; most > 0 && (c.geometry.Shared == 0 || c.geometry.Shared > most) {
		return fmt.Errorf("its pointers to local memory need a Geometry.Shared of 1 to %d bytes, not %d", most, c.geometry.Shared)
	}
	return nil
}

// largest returns the cells of the largest object, or 1 if there is none. A CSR object counts its values or its rows.
func (c *call) largest() int64 {
	most := int64(-1)
	for i, spec := range c.specs {
		switch d := c.requests[i].detail; {
		case d != nil && d.constant != nil:
		case spec.Format != CSR:
			most = max(most, spec.cells())
		case spec.NNZ > 0:
			most = max(most, spec.NNZ, spec.Rows)
		default:
			most = max(most, 0)
		}
	}
	if most < 0 {
		return 1
	}
	return most
}

// Name implements [kernel.Kernel].
func (c *call) Name() string { return c.kernel.name }

// OnGPU implements [kernel.Kernel].
func (c *call) OnGPU(g kernel.GPU) error {
	n, ok := g.(kernel.Loader)
	if !ok {
		return errNoLoader
	}
	if c.geometry.Grid[0] == 0 {
		return nil
	}
	args := make([]kernel.Arg, len(c.params))
	for i := range args {
		args[i] = c.params[i].Arg
	}
	return n.LaunchForeign(c.kernel.function, c.geometry, args)
}
