package sparse

import (
	"math/bits"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/sorting"
	"github.com/spillway-engine/spillway/internal/kernel/spmat"
	"github.com/spillway-engine/spillway/matrix"
)

// sortedRun is chunks whose keys rise throughout. Its level counts the merges that it has been through.
type sortedRun struct {
	chunks []*list
	level  int
}

// sorter makes a sparse matrix of entries in any order and number. Repeats are summed.
type sorter struct {
	r    *exec.Runner
	runs []*sortedRun // oldest first
	open *funnel      // into the last run
	// values is the type of the result, which must hold them exactly.
	values matrix.Type
}

func (s *sorter) funnelInto(run *sortedRun) *funnel {
	return &funnel{r: s.r, emit: func(chunk *list) {
		chunk.SetAside(true)
		run.chunks = append(run.chunks, chunk)
	}}
}

// newRun returns a funnel for entries whose keys rise. It is good until the next call.
func (s *sorter) newRun() *funnel {
	s.closeRun()
	for n := len(s.runs); n >= spmat.MergeWays && s.runs[n-spmat.MergeWays].level == s.runs[n-1].level; n = len(s.runs) {
		s.mergeLast(spmat.MergeWays)
	}
	run := &sortedRun{}
	s.runs, s.open = append(s.runs, run), s.funnelInto(run)
	return s.open
}

func (s *sorter) closeRun() {
	if s.open != nil {
		s.open.close()
		s.open = nil
	}
}

// add takes over a batch whose rows and columns are below the given ones.
// With cols of 0, the entries of each row are in order already.
func (s *sorter) add(batch *list, rows, cols int64) {
	for i, side := range []int64{cols, rows} {
		if side <= 1 {
			continue
		}
		t := s.r.NewTask()
		workspace := t.Workspace(sorting.SortWorkspace(batch.len()))
		batch.changeIn(t, func(l *gpuobject.Lease, e spmat.Entries) kernel.Kernel {
			return &sorting.SortPairs{
				Keys: e.Keys, Values: e.Values, N: e.Len(), LowBit: 32 * i, HighBit: 32*i + bits.Len64(uint64(side-1)), Workspace: workspace.In(l),
			}
		})
	}
	if cols > 0 {
		batch.sumRepeats()
	}
	s.newRun().add(batch)
	s.closeRun()
}

// addTransposed takes over a batch of entries, in order, of a matrix of the given shape, as entries of its transpose.
func (s *sorter) addTransposed(batch *list, of tile.Shape) {
	batch.relocate(spmat.Relocation{Rows: of.Rows, Cols: of.Cols, Flip: true})
	s.add(batch, of.Cols, 0)
}

func (s *sorter) mergeLast(n int) {
	last := s.runs[len(s.runs)-n:]
	merged := &sortedRun{level: last[0].level + 1}
	mergeRuns(last, s.funnelInto(merged))
	s.runs = append(s.runs[:len(s.runs)-n], merged)
}

// finish returns the matrix, with one reference.
func (s *sorter) finish(shape tile.Shape) *tile.Matrix {
	s.closeRun()
	for len(s.runs) > spmat.MergeWays {
		s.mergeLast(min(spmat.MergeWays, len(s.runs)-spmat.MergeWays+1))
	}
	p := newPacker(s.r, shape, s.values, 0)
	for _, run := range s.runs {
		for _, chunk := range run.chunks {
			p.expected += chunk.len()
		}
	}
	mergeRuns(s.runs, &p.funnel)
	return p.finish()
}

// mergeRuns empties runs into a funnel, and closes it.
func mergeRuns(runs []*sortedRun, out *funnel) {
	for len(runs) == 1 && len(runs[0].chunks) > 0 {
		out.emit(runs[0].chunks[0])
		runs[0].chunks = runs[0].chunks[1:]
	}
	for out.r.OK() {
		var heads []*list
		for _, run := range runs {
			if len(run.chunks) > 0 && run.chunks[0].len() == 0 {
				run.chunks[0].Release()
				run.chunks = run.chunks[1:]
			}
			if len(run.chunks) > 0 {
				heads = append(heads, run.chunks[0])
			}
		}
		if len(heads) == 0 {
			break
		}
		merged := mergeHeads(out.r, heads)
		merged.sumRepeats()
		out.add(merged)
	}
	out.close()
}

// mergeHeads takes entries from lists, in order, until one is empty.
func mergeHeads(r *exec.Runner, heads []*list) *list {
	t := r.NewTask()
	var refs []exec.Ref
	var all exec.Report
	var total int64
	for i, s := range heads {
		s.SetAside(false)
		refs, all[i], total = append(refs, t.Read(s.View, 0)), s.len(), total+s.len()
	}
	merged := newList(r, total)
	dst := t.Write(merged.View, 0)
	taken := t.Report(4*total, all, func(l *gpuobject.Lease, to device.Buffer) kernel.Kernel {
		k := &spmat.MergeLists{Dst: merged.in(l, dst), Taken: to}
		for i, s := range heads {
			k.Lists[i] = s.in(l, refs[i])
		}
		return k
	})
	merged.end = 0
	for i, s := range heads {
		s.first, merged.end = s.first+taken[i], merged.end+taken[i]
	}
	return merged
}
