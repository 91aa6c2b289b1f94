package serve

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/spillway-engine/spillway/csr"
	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/matrix/matio"
)

// progressInterval is the time between two events of progress.
const progressInterval = 200 * time.Millisecond

var tableFormat = matio.Options{Format: "arrow"}

func (s *Server) run(c *call) (reply message, err error) {
	if c.Dir != "" {
		if err := os.Chdir(c.Dir); err != nil {
			return reply, err
		}
	}
	bulk := &stream{Server: s, call: c}
	opts := engine.RunOptions{Args: c.Args, Stdout: printer{s, c.ID}, Notice: func(text string) { s.send(message{ID: c.ID, Event: "notice", Text: text}) }}
	if opts.Inputs, err = inputsOf(&c.request, bulk); err != nil {
		return reply, err
	}
	var cells map[string]*[]float64
	var sparse *csr.Matrix
	if opts.Outputs, cells, sparse, err = outputsOf(&c.request, bulk); err != nil {
		return reply, err
	}
	if c.Progress {
		opts.Progress = s.reportProgress(c)
	}
	kept := map[string]bool{}
	result, err := s.Session.Run(c.ctx, engine.Script{
		Name: c.Name, Text: c.Text, Queued: c.Queued, From: func(name string) string { return c.From[name] },
		To: func(name string) string {
			to := c.To[name]
			if to == "" && c.Prefix != "" {
				to = c.Prefix + name
			}
			kept[to] = true
			return to
		},
	}, opts)
	if err != nil {
		return reply, err
	}
	if sparse != nil {
		if err := eachPart(sparse, func(part []byte) (int, error) { return bulk.Write(part) }); err != nil {
			return reply, err
		}
	}
	bulk.flush()
	reply.Cells = map[string][]byte{}
	for name, numbers := range cells {
		reply.Cells[name] = append([]byte{}, bytesOf(*numbers)...)
	}
	if c.Describe && len(kept) > 0 {
		reply.Variables = s.Session.Variables(slices.Collect(maps.Keys(kept))...)
	}
	if c.Stats {
		reply = reply.withStats(result.Stats)
	}
	return reply, nil
}

type printer struct {
	*Server
	id int64
}

func (p printer) Write(text []byte) (int, error) {
	p.send(message{ID: p.id, Event: "print", Text: string(text)})
	return len(text), nil
}

// reportProgress returns a function whose latest argument is sent at an interval, until the call ends.
func (s *Server) reportProgress(c *call) func(engine.Progress) {
	var latest atomic.Pointer[engine.Progress]
	var tick func()
	tick = func() {
		if c.ctx.Err() != nil {
			return
		}
		if p := latest.Load(); p != nil {
			s.send(message{ID: c.ID, Event: "progress", Progress: p})
		}
		time.AfterFunc(progressInterval, tick)
	}
	time.AfterFunc(progressInterval, tick)
	return func(p engine.Progress) { latest.Store(&p) }
}

func inputsOf(r *request, bulk *stream) (engine.Inputs, error) {
	inputs := engine.Inputs{}
	for name, text := range r.Floats {
		f, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return nil, err
		}
		inputs[name] = engine.Float(f)
	}
	for name, v := range r.Ints {
		inputs[name] = engine.Int(v)
	}
	for name, v := range r.Bools {
		inputs[name] = engine.Bool(v)
	}
	for name, v := range r.Strings {
		inputs[name] = engine.String(v)
	}
	for name, in := range r.Inputs {
		var err error
		if inputs[name], err = in.open(bulk); err != nil {
			return nil, err
		}
	}
	return inputs, nil
}

func (in input) open(bulk *stream) (engine.Input, error) {
	switch in.Form {
	case formCells:
		cells := make([]float64, len(in.Cells)/8)
		copy(bytesOf(cells), in.Cells)
		return engine.FromSlice(int(in.Rows), int(in.Cols), cells), nil
	case formDense:
		return engine.FromReader(in.Rows, in.Cols, bulk), nil
	case formSingles:
		return engine.FromReader32(in.Rows, in.Cols, bulk), nil
	case formTable:
		return engine.FromEncoded(tableFormat, func(_ context.Context, w io.Writer) error {
			_, err := io.Copy(w, struct{ io.Reader }{bulk})
			return err
		}), nil
	case formSparse:
		if min(in.Rows, in.NNZ) < 0 || max(in.Rows, in.NNZ) > csr.MaxSize {
			return engine.Input{}, fmt.Errorf("a sparse matrix may have %d rows and entries at most", int64(csr.MaxSize))
		}
		m := &csr.Matrix{Rows: in.Rows, Cols: in.Cols, RowPointers: make([]int32, in.Rows+1), Columns: make([]int32, in.NNZ), Values: make([]float64, in.NNZ)}
		return engine.FromCSR(m), eachPart(m, func(part []byte) (int, error) { return io.ReadFull(bulk, part) })
	default:
		return engine.Input{}, fmt.Errorf("there is no form %q", in.Form)
	}
}

// eachPart reads or writes the arrays of a sparse matrix, in their order.
func eachPart(m *csr.Matrix, pass func([]byte) (int, error)) error {
	_, a := pass(bytesOf(m.RowPointers))
	_, b := pass(bytesOf(m.Columns))
	_, c := pass(bytesOf(m.Values))
	return cmp.Or(a, b, c)
}

// outputsOf also returns what has yet to be sent once the run has ended.
func outputsOf(r *request, bulk *stream) (outputs engine.Outputs, cells map[string]*[]float64, sparse *csr.Matrix, _ error) {
	outputs, cells = engine.Outputs{}, map[string]*[]float64{}
	for name, form := range r.Outputs {
		switch form {
		case formCells:
			cells[name] = new([]float64)
			outputs[name] = engine.ToSlice(cells[name])
		case formDense:
			outputs[name] = engine.ToRows(func(_ context.Context, b engine.Batch) error {
				_, err := bulk.Write(bytesOf(b.Cells))
				return err
			})
		case formSingles:
			outputs[name] = engine.ToWriter32(bulk)
		case formSparse:
			sparse = new(csr.Matrix)
			outputs[name] = engine.ToCSR(sparse)
		case formTable:
			outputs[name] = engine.ToEncoded(tableFormat, func(_ context.Context, file *io.SectionReader) error {
				_, err := io.Copy(struct{ io.Writer }{bulk}, file)
				return err
			})
		default:
			return nil, nil, nil, fmt.Errorf("there is no form %q", form)
		}
	}
	return outputs, cells, sparse, nil
}
