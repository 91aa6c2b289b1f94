package interp

import (
	"cmp"
	"hash/crc32"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/spillway-engine/spillway/engine/internal/checkpoint"
	"github.com/spillway-engine/spillway/engine/internal/dist"
	"github.com/spillway-engine/spillway/engine/internal/flow"
	frames "github.com/spillway-engine/spillway/internal/frame"
	"github.com/spillway-engine/spillway/internal/ir"
	"github.com/spillway-engine/spillway/stats"
)

// manifest is a checkpoint. It names nodes and tables by their places, from 1.
type manifest struct {
	Setup              Setup
	Scripts, Arguments checkpoint.Digest
	Inputs             map[string]checkpoint.Digest
	Written            map[string]bool

	Site   stats.Site
	Frames []frameImage
	Loops  []loopImage
	Seeds  rand.PCG
	// Outputs has those that were written, with their values if they are handed over at the end.
	Outputs map[string]valueImage
	Fetches []fetchImage
	Graph   dist.Image
	Tables  []checkpoint.Blob
}

// frameImage is a call under way. Unless it is the innermost, it is in the middle of a statement that has made Calls calls.
type frameImage struct {
	ForScalar bool
	Turns     []int
	Vars      []valueImage
	Direct    bool
	Calls     int
	Seeds     rand.PCG

	vars []value // once it is restored
}

type loopImage struct {
	From, Step, Count, Done int64
	Outer                   []valueImage
}

type valueImage struct {
	Kind        uint8
	Bits        uint64
	Node, Table int
	Boxed       bool
	Text        string
	Items       []valueImage
	Names       []string
	Numbers     []int64
}

// spot is where a subscript stands.
type spot struct {
	Script uint32
	Offset int
}

func spotOf(at *ir.Subscripts) spot {
	return spot{crc32.ChecksumIEEE([]byte(at.Source.Text)), at.Offset}
}

type fetchImage struct {
	At             spot
	Wait, Patience int64
	// Fetched says that there is a last copy: that of Node, or else one with so many uses.
	Fetched bool
	Node    int
	Uses    int64
}

// SavedSetup returns that of a folder's latest checkpoint, or nil if it has none.
func SavedSetup(f *checkpoint.Folder) (*Setup, error) {
	number, err := f.Latest()
	if err != nil || number == 0 {
		return nil, err
	}
	saved, err := checkpoint.Read[manifest](f, number)
	if err != nil {
		return nil, err
	}
	return &saved.Setup, nil
}

// imager makes the images of values.
type imager struct {
	*dist.Snapshot
	tables []*frames.Frame
}

func (im *imager) values(values []value) (images []valueImage) {
	for _, v := range values {
		image := valueImage{Kind: uint8(v.kind), Bits: v.bits, Node: im.Add(v.node), Boxed: v.box != nil}
		if v.box != nil {
			image.Text, image.Items, image.Names, image.Numbers = v.text, im.values(v.items), v.names, v.numbers
		}
		if v.kind == frameKind {
			if !slices.Contains(im.tables, v.table) {
				im.tables = append(im.tables, v.table)
			}
			image.Table = 1 + slices.Index(im.tables, v.table)
		}
		images = append(images, image)
	}
	return images
}

// describe fills in where the run stands, and reports whether it could be resumed there.
func (s *Saver) describe(m *machine, im *imager, saved *manifest) bool {
	stack := append(slices.Clone(m.callers[1:]), m.frame)
	for level, f := range stack {
		turns, stmt := wayTo(&f.function.Body, f.stmt)
		image, vars := frameImage{Turns: turns}, f.vars
		if level < len(stack)-1 {
			state := s.calls[level]
			if image.Direct, image.Calls, image.Seeds = state.direct, state.calls, state.seeds; !state.direct {
				vars = state.began
			}
			if valueOf(stmt) == nil || vars == nil && !state.direct {
				return false
			}
		}
		image.ForScalar, image.Vars = level > 0 && s.calls[level-1].forScalar, im.values(vars)
		saved.Frames = append(saved.Frames, image)
	}
	for _, l := range s.loops {
		saved.Loops = append(saved.Loops, loopImage{l.from, l.step, l.count, l.done, im.values(l.outer)})
	}
	for _, bound := range m.opts.Bindings {
		if bound.Written {
			saved.Outputs[bound.Name] = im.values([]value{s.delivered[bound.Name]})[0]
		}
	}
	fetches := maps.Clone(s.fetches)
	for at, f := range m.fetches {
		fetches[spotOf(at)] = f
	}
	for at, f := range fetches {
		image := fetchImage{At: at, Wait: f.wait, Patience: f.patience, Fetched: f.last != nil}
		if f.last != nil {
			image.Node, image.Uses = im.Copy(f.last), f.last.Uses()
		}
		saved.Fetches = append(saved.Fetches, image)
	}
	return im.Complete()
}

// save writes a checkpoint, unless some rank cannot be resumed from here.
func (s *Saver) save(m *machine) (ok bool, err error) {
	saved := &manifest{
		Setup: s.Setup, Scripts: s.scripts, Arguments: s.arguments, Inputs: s.inputs.digests, Written: s.inputs.written,
		Site: *m.site, Seeds: *m.job.Seeds(), Outputs: map[string]valueImage{},
	}
	im := &imager{Snapshot: m.job.Snapshot()}
	if unfit, err := m.job.Largest(boolValue(!s.describe(m, im, saved)).int()); unfit != 0 || err != nil {
		return false, err
	}
	matrices, tables := flow.Saved{}, map[*frames.Frame]checkpoint.Blob{}
	var number int64
	flow.Step(m.g, "checkpoint", func() error {
		if saved.Graph, err = im.Write(s.Folder, s.matrices, matrices); err != nil {
			return err
		}
		for _, f := range im.tables {
			if tables[f], err = s.putTable(f); err != nil {
				return err
			}
			saved.Tables = append(saved.Tables, tables[f])
		}
		// The kernels of a run that is cancelled may have been cut short.
		if err = cmp.Or(s.inputs.complete(m), m.ctx.Err()); err == nil {
			number, err = checkpoint.Commit(s.Folder, saved)
		}
		return err
	})
	if _, err := m.job.Largest(0); err != nil { // the last checkpoint stays until all ranks have this one
		return false, err
	}
	err = s.Folder.Prune(number, saved.blobs())
	s.matrices, s.tables, s.last = matrices, tables, time.Now()
	return true, err
}

func (saved *manifest) blobs() []checkpoint.Blob { return append(saved.Graph.Blobs(), saved.Tables...) }

func (s *Saver) putTable(f *frames.Frame) (checkpoint.Blob, error) {
	if blob, known := s.tables[f]; known {
		return blob, nil
	}
	return s.Folder.Put(8*f.Rows()*int64(f.Cols()), func(w io.Writer) error { return f.Save(w) })
}
