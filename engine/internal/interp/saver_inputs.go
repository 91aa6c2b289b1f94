package interp

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/spillway-engine/spillway/csr"
	"github.com/spillway-engine/spillway/engine/internal/checkpoint"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/internal/ir"
)

// inputs are what a run has read, by the path that the plan gave. What the run itself has written is none.
type inputs struct {
	digests map[string]checkpoint.Digest
	// stamps are those of the files that have no digest yet, since a run that is never saved needs none.
	stamps  map[string]checkpoint.Digest
	written map[string]bool
}

// callNative runs a native function, and notes the file that it reads or writes.
func (s *Saver) callNative(m *machine, run builtin, c *ir.Call, args []value) (v value, err error) {
	if m.opts.Course != nil {
		v, err = callOnCourse(m, run, c, args)
	} else {
		v, err = run(m, c, args)
	}
	if err != nil {
		return v, err
	}
	switch c.Native.Name {
	case "read", "readGraph", "readModel":
		err = s.inputs.note(m, args[0].text, v)
	case "write", "writeModel":
		path := args[1].text
		s.inputs.written[path] = true
		delete(s.inputs.digests, path)
		delete(s.inputs.stamps, path)
		if name, bound, _ := m.opts.Bindings.lookUp(path); bound && m.opts.Bindings.find(name).Output.AtEnd {
			m.hold(args[0], name)
			m.drop(s.delivered[name])
			s.delivered[name] = args[0]
		}
	}
	return v, err
}

// sourceOf returns the file that a path stands for, or else the calling program's matrix.
func sourceOf(m *machine, path string) (file string, matrix func() (*flow.Node, error), err error) {
	name, bound, _ := m.opts.Bindings.lookUp(path)
	if !bound {
		return path, nil, nil
	}
	switch in := m.opts.Bindings.find(name).Input; {
	case in.File == nil:
		return "", in.Matrix, nil
	case in.File.Before != nil:
		file, err = in.File.Before()
		return file, nil, err
	default:
		return in.File.Path, nil, nil
	}
}

func (in *inputs) note(m *machine, path string, v value) error {
	_, digested := in.digests[path]
	if _, stamped := in.stamps[path]; digested || stamped || in.written[path] {
		return nil
	}
	file, matrix, err := sourceOf(m, path)
	if err == nil && matrix != nil {
		in.digests[path], err = digestOf(m, v.node)
	} else if err == nil {
		in.stamps[path], err = checkpoint.Stamp(file)
	}
	return err
}

// complete gives each file its digest. One that has changed since it was read gets one that nothing has.
func (in *inputs) complete(m *machine) error {
	for path, then := range in.stamps {
		file, _, err := sourceOf(m, path)
		if err == nil {
			in.digests[path], err = checkpoint.Content(m.ctx, file)
		}
		if err != nil {
			return err
		}
		if now, err := checkpoint.Stamp(file); err != nil || now != then {
			in.digests[path] = checkpoint.Digest{}
		}
	}
	clear(in.stamps)
	return nil
}

// changed returns the first input that is not what it was, or "".
func (in *inputs) changed(m *machine) (string, error) {
	defer m.g.Unwind(m.g.Mark())
	for _, path := range slices.Sorted(maps.Keys(in.digests)) {
		var now checkpoint.Digest
		file, matrix, err := sourceOf(m, path)
		if err == nil && matrix != nil {
			var n *flow.Node
			if n, err = matrix(); err == nil {
				now, err = digestOf(m, n)
			}
		} else if err == nil {
			now, err = checkpoint.Content(m.ctx, file)
		}
		if err != nil || now != in.digests[path] {
			return path, err
		}
	}
	return "", nil
}

func digestOf(m *machine, x *flow.Node) (checkpoint.Digest, error) {
	sum := sha256.New()
	fmt.Fprint(sum, x.Rows(), x.Cols(), x.Sparse())
	var words []byte
	var err error
	if x.Sparse() {
		err = m.g.ExportEntries(x, func(batch []csr.Entry) error {
			words = words[:0]
			for _, e := range batch {
				for _, word := range [...]uint64{uint64(e.Row), uint64(e.Col), math.Float64bits(e.Value)} {
					words = binary.LittleEndian.AppendUint64(words, word)
				}
			}
			_, err := sum.Write(words)
			return err
		})
	} else if x.Cells() > 0 {
		err = m.g.Export(x, func(cells []float64) (err error) {
			for run := range slices.Chunk(cells, 1<<12) {
				words, _ = binary.Append(words[:0], binary.LittleEndian, run) // doubles have a fixed size
				_, err = sum.Write(words)
			}
			return err
		})
	}
	return checkpoint.Digest(sum.Sum(nil)), err
}

// digestsOf returns those of a program's scripts, and of the values of its $arguments.
func digestsOf(m *machine, program *ir.Program) (scripts, arguments checkpoint.Digest) {
	a, b := sha256.New(), sha256.New()
	for _, source := range program.Sources {
		fmt.Fprintf(a, "%q\n", source.Text)
	}
	for _, v := range m.args {
		if fmt.Fprint(b, v.kind, v.bits); v.box != nil {
			fmt.Fprintf(b, "%q", v.text)
		}
		fmt.Fprintln(b)
	}
	for _, bound := range m.opts.Bindings {
		if f := bound.Input.File; f != nil {
			options, _ := json.Marshal(f.Options) // it fails only for a default that is not finite
			fmt.Fprintf(b, "%s\n", options)
		}
	}
	return checkpoint.Digest(a.Sum(nil)), checkpoint.Digest(b.Sum(nil))
}
