package dist

import (
	"math/rand/v2"
	"slices"

	"github.com/spillway-engine/spillway/engine/internal/checkpoint"
	"github.com/spillway-engine/spillway/engine/internal/flow"
)

// Image is this rank's part of a checkpoint. No rank needs another's.
type Image struct {
	Shared, Local flow.Image
	Parts         []PartImage
}

// PartImage is what the local graph has of the shared node at a place.
type PartImage struct {
	Of, Rows, Whole int
	Name            string
	Layout          uint8
}

// Snapshot is [flow.Snapshot] for a job.
type Snapshot struct {
	*flow.Snapshot
	job   *Job
	local *flow.Snapshot
	parts []PartImage
}

// Snapshot returns one that has no node yet. The graph must have been flushed.
func (j *Job) Snapshot() *Snapshot {
	s := &Snapshot{Snapshot: flow.NewSnapshot(j.Graph.Plain()), job: j}
	if j.splitter != nil {
		s.Foreign, s.local = func(n *flow.Node) bool { return j.splitter.layoutOf(n) == byRows }, flow.NewSnapshot(j.splitter.local)
	}
	return s
}

// Complete adds this rank's rows, and reports whether all can be saved.
func (s *Snapshot) Complete() bool {
	if s.AddCached(); s.local == nil {
		return !s.Unfit
	}
	for i, n := range s.Nodes {
		if p := s.job.splitter.parts[n]; p != nil {
			s.parts = append(s.parts, PartImage{Of: i + 1, Rows: s.local.Add(p.rows), Whole: s.local.Add(p.whole), Name: p.name, Layout: uint8(p.layout)})
		}
	}
	s.local.AddCached()
	return !s.Unfit && !s.local.Unfit
}

// Write is [flow.Snapshot.Write], after Complete.
func (s *Snapshot) Write(f *checkpoint.Folder, old, now flow.Saved) (image Image, err error) {
	if image.Shared, err = s.Snapshot.Write(f, old, now); err == nil && s.local != nil {
		image.Parts = s.parts
		image.Local, err = s.local.Write(f, old, now)
	}
	return image, err
}

// Blobs returns all that the image names.
func (image *Image) Blobs() []checkpoint.Blob {
	return slices.Concat(image.Shared.Blobs, image.Local.Blobs)
}

// Restore is [flow.Restore] and [flow.Recall] for a job.
func (j *Job) Restore(image *Image, f *checkpoint.Folder, saved flow.Saved) (nodes []*flow.Node, recall func(), err error) {
	s := j.splitter
	if s == nil {
		nodes, err = flow.Restore(j.Graph, &image.Shared, f, saved, nil)
		return nodes, flow.Recall(j.Graph, &image.Shared.History, nodes), err
	}
	defer s.local.Unwind(s.local.Mark())
	own, err := flow.Restore(s.local, &image.Local, f, saved, nil)
	if err != nil {
		return nil, nil, err
	}
	recallOwn := flow.Recall(s.local, &image.Local.History, own)
	own = slices.Concat([]*flow.Node{nil}, own) // since places count from 1
	nodes, err = flow.Restore(s.plain, &image.Shared, f, saved, func(place int) *flow.Node {
		n := &image.Shared.Nodes[place-1]
		p := image.Parts[slices.IndexFunc(image.Parts, func(p PartImage) bool { return p.Of == place })]
		return s.split(own[p.Rows], n.Shape.Rows, n.PartlySparse)
	})
	if err != nil {
		return nil, nil, err
	}
	for _, saved := range image.Parts {
		p := s.partOf(nodes[saved.Of-1])
		s.local.Release(p.rows)
		p.name, p.layout, p.rows, p.whole = saved.Name, layout(saved.Layout), s.local.Retain(own[saved.Rows]), s.local.Retain(own[saved.Whole])
	}
	recallShared := flow.Recall(s.plain, &image.Shared.History, nodes)
	return nodes, func() {
		recallShared()
		recallOwn()
	}, nil
}

// Forget is [flow.Forget] for a job.
func (j *Job) Forget() {
	if flow.Forget(j.Graph); j.splitter != nil {
		flow.Forget(j.splitter.local)
	}
}

// Seeds is the state behind [Job.Seed].
func (j *Job) Seeds() *rand.PCG { return &j.seeds }
