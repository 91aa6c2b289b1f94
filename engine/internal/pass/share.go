package pass

import (
	"slices"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/typed"
	"github.com/spillway-engine/spillway/internal/memory"
	"github.com/spillway-engine/spillway/matrix"
)

const (
	// shareJobs is the most parts that have totals of their own. It sets the order of rounding, so it does not follow the cores.
	shareJobs = 64
	// leastPartRows keeps a part's totals small beside its cells.
	leastPartRows = 16
	// lightWork is the operations on a cell that a core does while it reads the next, and slowWork is what a function such as exp counts for.
	lightWork, slowWork = 2, 8
	// leastShare is worth waking the cores for.
	leastShare = 0.05
)

// share is the tasks of a pass that the host computes in its own memory, so that their tiles need not cross the link.
type share struct {
	*run
	// tasks has the first row of each, and parts cuts them finer.
	tasks []int64
	parts []tile.Rect
	jobs  int
	// By operand: a result with a cell for each row has a tile of columns for each part, and any other has totals for each job.
	columns []tile.View
	totals  [][]kernel.Result
	wait    func()
}

// hostLoad returns the bytes in a row of the inputs, and how many times longer than reading them the host takes.
// It returns 0 unless the pass is one pipeline whose results are small beside its inputs.
func (u *run) hostLoad() (rowBytes int64, load float64) {
	s := u.stages[0]
	if len(u.stages) > 1 || u.CutWidth > 0 || !s.pipeline() || s.scans || s.program.HasProducts() || s.width > kernel.MaxRowWidth {
		return 0, 0
	}
	var written int64
	for i, o := range u.operands {
		switch m := &u.bound[i]; {
		case o.window != nil || o.state > 0 || o.role != input && o.aligned && o.Cols > 1 || m.packs || m.gathering.Active():
			return 0, 0
		case o.role == input && o.aligned:
			rowBytes += o.Cols * m.CellSize()
		case o.aligned:
			written += kernel.CellSize
		}
	}
	work, rounds, picks := float64(s.width*int64(len(s.program.Aggregates))), false, false
	for _, a := range s.program.Aggregates {
		picks = picks || a.Reduction == kernel.Min || a.Reduction == kernel.Max
	}
	for _, in := range s.program.Instrs {
		each, slow := 1.0, in.Op == kernel.OpMap && !in.Func.Cheap()
		if in.Span == kernel.PerCell || in.Op == kernel.OpRowReduce {
			each, rounds = float64(s.width), rounds || slow
		}
		if picks = picks || in.Reduction == kernel.Min || in.Reduction == kernel.Max; slow {
			each *= slowWork
		}
		if in.Op != kernel.OpLoad && in.Span&kernel.PerRow != 0 {
			work += each
		}
	}
	// The two processors may round exp and its like differently, and an extreme must equal its cell in a later pass.
	if rounds && picks || rowBytes < max(8*written, 1) {
		return 0, 0
	}
	return rowBytes, max(1, work*kernel.CellSize/lightWork/float64(rowBytes))
}

// startShare has the host begin its tasks, if it has any. They are those whose tiles the card is the first to evict.
func (u *run) startShare(taskRows int64) *share {
	r := u.r
	if r.HostShare == 0 || taskRows != u.segmentRows || taskRows >= u.Rows || len(u.stages) == 0 || !r.OK() {
		return nil
	}
	rowBytes, load := u.hostLoad()
	if rowBytes*u.Rows <= r.Budget {
		return nil
	}
	part := r.HostShare / (r.HostShare + (1-r.HostShare)*load)
	from := 1 - part*(1-float64(r.Budget)/float64(rowBytes*u.Rows))
	s := &share{run: u, columns: make([]tile.View, len(u.operands)), totals: make([][]kernel.Result, len(u.operands))}
	for row := taskRows; row < u.Rows && part >= leastShare; row += taskRows {
		if float64(tile.Scattered(int(row/taskRows))) >= from*(1<<32) {
			s.tasks = append(s.tasks, row)
		}
	}
	if len(s.tasks) == 0 {
		return nil
	}
	rows, partRows := s.cut()
	for i, o := range u.operands {
		if o.role != input && o.aligned {
			s.columns[i] = r.NewGrid("(host's share)", tile.Grid{Shape: tile.Sized(int64(len(s.parts))*partRows, 1), TileRows: partRows, TileCols: 1}, matrix.Float64)
			for id := range s.parts {
				_, err := s.columns[i].Write(id)
				r.Fail(err)
			}
		} else if o.role == total {
			s.totals[i] = make([]kernel.Result, s.jobs)
		}
	}
	s.wait = r.Start(exec.Share{Jobs: s.jobs, Bytes: rows * rowBytes, Locked: u.footprint(1), Do: s.do})
	return s
}

// cut sets the parts and jobs, and returns the rows of all parts and the most in one.
func (s *share) cut() (rows, partRows int64) {
	for partRows = s.segmentRows; partRows > leastPartRows && int64(len(s.tasks))*s.segmentRows < 4*shareJobs*partRows; {
		partRows /= 2
	}
	for _, first := range s.tasks {
		for row := first; row < min(first+s.segmentRows, s.Rows); row += partRows {
			s.parts = append(s.parts, tile.Range(row, 0, min(partRows, s.Rows-row), 0))
			rows += min(partRows, s.Rows-row)
		}
	}
	s.jobs = min(len(s.parts), shareJobs)
	return rows, partRows
}

// takes reports a task that is the host's. s may be nil.
func (s *share) takes(row int64) (found bool) {
	if s != nil {
		_, found = slices.BinarySearch(s.tasks, row)
	}
	return found
}

// do runs on any goroutine.
func (s *share) do(job int, c *exec.Core) {
	stage, first := s.stages[0], job*len(s.parts)/s.jobs
	for i, o := range s.operands {
		if s.totals[i] != nil {
			room := func() memory.Buffer { return kernel.InMemory(memory.Bytes(make([]float64, o.Cells()))) }
			s.totals[i][job] = kernel.Result{Dst: room(), Carry: room()}
		}
	}
	for id := first; id < (job+1)*len(s.parts)/s.jobs; id++ {
		t := task{run: s.run, area: s.parts[id]}
		cells := func(o *operand) device.Buffer {
			if o.role != input {
				return c.Take(gpuobject.Out(s.columns[o.index].Tiles[id]))
			}
			m := &s.bound[o.index]
			at, offset := t.locate(o, t.area.Row)
			return c.Take(gpuobject.In(m.Tiles[at])).From(offset * m.CellSize())
		}
		k := t.shape(stage)
		k.Processor, k.Scalars = kernel.Processor{Host: true, Units: 1}, s.scalars[0]
		for _, o := range stage.operands {
			k.Operands = append(k.Operands, cells(o))
		}
		for _, o := range stage.results {
			var result kernel.Result
			if o.aligned {
				result.Dst = cells(o)
			} else {
				result = s.totals[o.index][job]
				result.Accumulate = id > first
			}
			k.Results = append(k.Results, result)
		}
		c.Run(&k)
	}
}

// finish waits for the host, and has the card put the host's results with its own. s may be nil.
func (s *share) finish() {
	if s == nil {
		return
	}
	s.wait()
	for i, o := range s.operands {
		if s.totals[i] != nil && s.r.OK() {
			s.addTotals(o)
		}
		for id := 0; s.columns[i].Matrix != nil && id < len(s.parts) && s.r.OK(); id++ {
			work, part := s.r.NewTask(), s.parts[id]
			from, to := work.Read(s.columns[i], id), work.Write(s.bound[i].View, s.bound[i].At(part.Row, 0))
			work.Launch(part.Rows, func(l *gpuobject.Lease) kernel.Kernel {
				size := part.Rows * kernel.CellSize
				return &typed.MoveBytes{Dst: to.At(l, part.Row, 0).Buffer.Slice(0, size), Src: from.In(l).Slice(0, size)}
			})
		}
		s.r.ReleaseLater(s.columns[i])
	}
	s.r.Drain()
}

func (s *share) addTotals(o *operand) {
	r, m, jobs := s.r, &s.bound[o.index], s.totals[o.index]
	merge := kernel.Merge{Reduction: s.stages[0].program.Aggregates[slices.Index(s.stages[0].results, o)].Reduction, Length: o.Cells(), To: jobs[0]}
	merge.To.Accumulate = true
	for _, merge.From = range jobs[1:] {
		r.Fail(merge.OnHost(kernel.OneCore{}))
	}
	block := r.NewBlock(2, o.Cells())
	r.WriteTile(block, 0, func(words []float64) {
		copy(words[copy(words, kernel.Cells(kernel.OneCore{}, merge.To.Dst)):], kernel.Cells(kernel.OneCore{}, merge.To.Carry))
	})
	work := r.NewTask()
	work.After(block.Release)
	from, to, carry := work.Read(block, 0), work.Write(m.View, 0), exec.Scratch(-1)
	if m.carry.Matrix != nil {
		carry = exec.Scratch(work.Write(m.carry, 0).Index)
	}
	work.Launch(o.Cells(), func(l *gpuobject.Lease) kernel.Kernel {
		merge.From = kernel.Result{Dst: from.In(l), Carry: from.At(l, 1, 0).Buffer}
		merge.To = kernel.Result{Dst: to.In(l), Carry: carry.In(l), Accumulate: true}
		return &merge
	})
}
