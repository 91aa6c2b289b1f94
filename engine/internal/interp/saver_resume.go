package interp

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"time"

	"github.com/spillway-engine/spillway/engine/internal/checkpoint"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	frames "github.com/spillway-engine/spillway/internal/frame"
	"github.com/spillway-engine/spillway/internal/ir"
)

// way is what a run that is being resumed has yet to walk. All its values are held already.
type way struct {
	frames []frameImage
	loops  []loopState
	level  int // of the innermost frame that has its variables
	seeds  rand.PCG
	recall func() // gives the graph its history
}

// descending reports that the running function is on the way.
func (s *Saver) descending(m *machine) bool {
	return s != nil && s.way != nil && s.way.level == len(m.callers)-1
}

func (w *way) turn() int {
	turns := &w.frames[w.level].Turns
	next := (*turns)[0]
	*turns = (*turns)[1:]
	return next
}

// arrive ends the way.
func (s *Saver) arrive(m *machine) {
	*m.job.Seeds() = s.way.seeds
	s.way.recall()
	s.way, s.last = nil, time.Now()
}

// run runs the statements outside all functions, from the latest checkpoint that all ranks have, and then removes the checkpoints.
func (s *Saver) run(m *machine, program *ir.Program) error {
	s.looping, s.nesting, s.delivered, s.fetches = map[*ir.Function]bool{}, map[*ir.StmtInfo]bool{}, map[string]value{}, map[spot]*fetching{}
	s.inputs = inputs{map[string]checkpoint.Digest{}, map[string]checkpoint.Digest{}, map[string]bool{}}
	s.matrices, s.tables, s.last = flow.Saved{}, map[*frames.Frame]checkpoint.Blob{}, time.Now()
	s.scripts, s.arguments = digestsOf(m, program)
	defer func() {
		for _, v := range s.delivered {
			m.drop(v)
		}
	}()
	latest, err := s.Folder.Latest()
	if err != nil {
		return err
	}
	most, err := m.job.Largest(latest)
	least, badLeast := m.job.Largest(-latest)
	switch err = cmp.Or(err, badLeast); {
	case err != nil:
	case most > 1-least:
		err = s.Folder.Refuse("some rank lacks its part of checkpoint %d", most)
	case least == 0:
		err = s.Folder.Prune(0, nil)
	default:
		err = s.resume(m, -least)
	}
	if err != nil {
		return err
	}
	return m.block(&program.Main.Body)
}

// finish removes the checkpoints of a run that has ended well on all ranks.
func (s *Saver) finish(m *machine) error {
	if s == nil {
		return nil
	} else if _, err := m.job.Largest(0); err != nil || m.ctx.Err() != nil {
		return cmp.Or(err, m.ctx.Err())
	}
	return s.Folder.Prune(0, nil)
}

func (s *Saver) check(m *machine, saved *manifest) error {
	switch {
	case saved.Scripts != s.scripts:
		return s.Folder.Refuse("it is of another plan, or the plan has been edited")
	case saved.Arguments != s.arguments:
		return s.Folder.Refuse("it is of a run with other arguments")
	}
	maps.Copy(s.inputs.digests, saved.Inputs)
	maps.Copy(s.inputs.written, saved.Written)
	path, err := s.inputs.changed(m)
	if name, bound, _ := m.opts.Bindings.lookUp(path); bound {
		path = "$" + name
	}
	if err == nil && path != "" {
		return s.Folder.Refuse("the input %s has changed", path)
	}
	return err
}

func (s *Saver) resume(m *machine, number int64) error {
	saved, err := checkpoint.Read[manifest](s.Folder, number)
	if err == nil {
		err = s.check(m, saved)
	}
	if err != nil {
		return err
	}
	defer m.g.Unwind(m.g.Mark())
	r := restorer{m: m}
	var recall func()
	if r.nodes, recall, err = m.job.Restore(&saved.Graph, s.Folder, s.matrices); err != nil {
		return err
	}
	for _, blob := range saved.Tables {
		var f *frames.Frame
		if err = s.Folder.Get(blob, func(io.Reader) error { return nil }); err == nil { // it is checked before it is decoded
			err = s.Folder.Get(blob, func(from io.Reader) (err error) {
				f, err = frameStore(m).Restore(from)
				return err
			})
		}
		if err != nil {
			return err
		}
		r.tables, s.tables[f] = append(r.tables, f), blob
	}
	m.began = m.frames.epoch() // the frames of the inner calls are not among the variables yet
	s.way = &way{frames: saved.Frames, seeds: saved.Seeds, recall: recall}
	for i := range saved.Frames {
		saved.Frames[i].vars = r.held(saved.Frames[i].Vars)
	}
	copy(m.vars, saved.Frames[0].vars)
	for _, l := range saved.Loops {
		s.way.loops = append(s.way.loops, loopState{from: l.From, step: l.Step, count: l.Count, done: l.Done, outer: r.held(l.Outer)})
	}
	for _, f := range saved.Fetches {
		if s.fetches[f.At] = (&fetching{wait: f.Wait, patience: f.Patience}); f.Fetched {
			s.fetches[f.At].last = flow.RestoredCopy(r.node(f.Node), f.Uses)
		}
	}
	if err := s.deliverAgain(m, r, saved.Outputs); err != nil {
		return err
	}
	if m.opts.Course != nil {
		m.opts.Course.Lost = true
	}
	m.opts.Notice(fmt.Sprintf("resuming from a checkpoint at %s:%d, after %d iterations of that loop", saved.Site.File, saved.Site.Line, saved.Loops[len(saved.Loops)-1].Done))
	if _, err := m.job.Largest(0); err != nil { // no rank removes anything before all have accepted theirs
		return err
	}
	return s.Folder.Prune(number, saved.blobs())
}

// deliverAgain gives the calling program's outputs what the saved run had written to them.
func (s *Saver) deliverAgain(m *machine, r restorer, outputs map[string]valueImage) error {
	for i := range m.opts.Bindings {
		bound := &m.opts.Bindings[i]
		image, written := outputs[bound.Name]
		if bound.Written = written; !written || kind(image.Kind) == unset || !bound.Output.AtEnd {
			continue
		}
		v := r.held([]valueImage{image})
		s.delivered[bound.Name] = v[0]
		if err := deliver(m, bound.Name, bound.Output, v); err != nil {
			return err
		}
	}
	return nil
}

// fetching returns what the saved run knew of a subscript, or nil.
func (s *Saver) fetching(at *ir.Subscripts) *fetching {
	if s == nil || len(s.fetches) == 0 {
		return nil
	}
	return s.fetches[spotOf(at)]
}

type restorer struct {
	m      *machine
	nodes  []*flow.Node
	tables []*frames.Frame
}

func (r restorer) node(place int) *flow.Node {
	if place == 0 {
		return nil
	}
	return r.nodes[place-1]
}

func (r restorer) held(images []valueImage) []value {
	values := r.values(images)
	for _, v := range values {
		r.m.hold(v, "")
	}
	return values
}

func (r restorer) values(images []valueImage) []value {
	values := make([]value, len(images))
	for i, image := range images {
		v := value{kind: kind(image.Kind), bits: image.Bits, node: r.node(image.Node)}
		if v.kind == listKind {
			v = listOf(r.values(image.Items), image.Names)
		} else if image.Boxed {
			v.box = &box{text: image.Text, names: image.Names, numbers: image.Numbers}
		}
		if v.kind == frameKind {
			v.table = r.tables[image.Table-1]
		}
		values[i] = v
	}
	return values
}
