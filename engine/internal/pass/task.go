package pass

import (
	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/engine/internal/exec"
	"github.com/spillway-engine/spillway/engine/internal/op"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/internal/kernel/reorg"
	"github.com/spillway-engine/spillway/matrix"
)

// task is the part of a pass that runs under one lease.
type task struct {
	*run
	// area's columns count only where rows are cut.
	area      tile.Rect
	places    []place // by operand
	lease     *gpuobject.Lease
	workspace exec.Scratch
	// spare is the offset of the part of the workspace that each kernel may use as it likes.
	spare    int64
	launcher func(*gpuobject.Lease)
}

// place is an operand's first tile, and where that and its carry are in the lease. A temporary has an offset in the workspace.
type place struct {
	tile, index, carry int
	offset             int64
}

// locate returns the tile of o that has the task's first cell in the given row, and the cells before that one in the tile.
func (t *task) locate(o *operand, row int64) (id int, offset int64) {
	m := &t.bound[o.index]
	place := m.start
	if o.aligned {
		place += row * o.pitch
	}
	if o.Cols > 1 {
		place += t.area.Col
	}
	if len(m.Tiles) == 1 {
		return 0, place
	}
	id, first, _ := m.RunAt(place)
	return id, place - first
}

func (u *run) newTask(area tile.Rect) (*exec.Task, func(*gpuobject.Lease)) {
	t := &u.first
	if area.Row > 0 || area.Col > 0 {
		t = new(task)
	}
	if t.run == nil {
		t.run, t.places, t.launcher = u, make([]place, len(u.operands)), t.launch
	}
	t.area, t.spare = area, 0
	work := u.r.NewTask()
	for _, o := range u.operands {
		if m := &u.bound[o.index]; m.around.Matrix != nil || m.gathering.Active() {
			last, _ := t.locate(o, area.Row+area.Rows-1)
			m.gathering.Fill(u.r, m.View, last+1)
			u.copyAround(o, last+1)
		}
	}
	t.workspace = work.Workspace(t.layOutWorkspace())
	for i, o := range u.operands {
		if o.role == temporary {
			continue
		}
		m, at := &u.bound[i], &t.places[i]
		last := len(m.Tiles) - 1
		if !o.lies(Across) && o.state == 0 {
			at.tile, _ = t.locate(o, area.Row)
			last, _ = t.locate(o, area.Row+area.Rows-1)
		}
		for id := at.tile; id <= last; id++ {
			var ref exec.Ref
			switch {
			case m.decoded:
				ref = work.ReadPacked(m.View, id)
			case o.role == input:
				ref = work.Read(m.View, id)
			default:
				if ref = work.Write(m.View, id); o.role == output && o.window == nil && u.share == nil && ref.Row+ref.Rows <= area.Row+area.Rows {
					work.Pack(m.Matrix, id)
				}
			}
			at.index = ref.Index - (id - at.tile)
		}
	}
	for i := range u.bound {
		if carry := u.bound[i].carry; carry.Matrix != nil { // a task writes one tile of a total
			t.places[i].carry = work.Write(carry, t.places[i].tile).Index
		}
	}
	if area.Row+area.Rows < u.Rows && u.share == nil {
		work.After(t.freeBehind)
	}
	return work, t.launcher
}

// layOutWorkspace places the temporaries, and returns the size of the workspace.
func (t *task) layOutWorkspace() int64 {
	for i, o := range t.operands {
		if o.role == temporary {
			t.places[i].offset = t.spare
			t.spare += exec.Aligned(t.area.Rows * o.TileCols * o.cellSize())
		}
	}
	var most int64
	for _, s := range t.stages {
		switch {
		case s.product != nil:
			most = max(most, t.r.GemmWorkspace()+s.partialBytes())
		case s.alone != nil:
			most = max(most, t.scanWorkspace(s.alone))
		case len(s.results) > 0:
			shape := t.shape(s)
			most = max(most, shape.WorkspaceSize(t.r.WorkspaceLimit()))
		}
	}
	return t.spare + most
}

// freeBehind frees the tiles of dying inputs that the pass has left behind.
func (t *task) freeBehind() {
	next := t.area.Row + t.area.Rows
	if t.area.Col+t.area.Cols < t.CutWidth {
		next = t.area.Row
	}
	for i := range t.bound {
		m := &t.bound[i]
		if !m.dying {
			continue
		}
		end := len(m.Tiles)
		for _, o := range t.operands {
			if t.walks(o, m.Matrix) {
				other := &t.bound[o.index]
				id, _, _ := other.RunAt(other.start + next*o.pitch)
				end = min(end, id)
			}
		}
		if end > m.freed {
			m.Free(m.freed, end)
			m.freed = end
		}
	}
}

// buffer returns the memory of o from the given row of the pass on, where its first tile has the given place in the lease.
func (t *task) buffer(o *operand, index int, row int64) device.Buffer {
	at := t.places[o.index]
	if o.role == temporary {
		rowBytes := o.TileCols * o.cellSize()
		return t.workspace.In(t.lease).Slice(at.offset, t.area.Rows*rowBytes).From((row - t.area.Row) * rowBytes)
	}
	id, offset := t.locate(o, row)
	return t.lease.Buffer(index + id - at.tile).From(offset * t.bound[o.index].CellSize())
}

func (t *task) cells(o *operand, row int64) device.Buffer {
	return t.buffer(o, t.places[o.index].index, row)
}

func (t *task) launch(l *gpuobject.Lease) {
	t.lease = l
	for i, s := range t.stages {
		switch {
		case s.product != nil:
			t.launchProduct(s)
		case s.grouping != nil:
			t.launchGroups(s, t.scalars[i])
		case s.alone != nil:
			t.launchAlone(s)
		default:
			t.launchPipeline(s, t.scalars[i])
		}
	}
	for _, o := range t.operands {
		if o.mirrored && t.area.Row+t.area.Rows == t.Rows {
			t.r.Launch(&reorg.Mirror{Square: kernel.View{Buffer: t.cells(o, 0), Stride: o.Cols}, Side: o.Cols}, o.Cells())
		}
	}
}

// shape returns a pipeline's launch without its scalars and buffers.
func (t *task) shape(s *stage) kernel.Rows {
	width := s.width
	if t.CutWidth > 0 {
		width = t.area.Cols
	}
	return kernel.Rows{
		Program: &s.program, Processor: t.r.Processor,
		Height: t.area.Rows, Width: width, SegmentRows: min(t.segmentRows, t.area.Rows), FirstRow: t.area.Row, FirstCol: t.area.Col,
	}
}

func (t *task) launchPipeline(s *stage, scalars []float64) {
	k, area := t.shape(s), t.area
	k.Program = t.program(s)
	k.Scalars, k.Operands = scalars, make([]device.Buffer, 0, int64(len(s.operands))*tile.CeilDiv(k.Height, k.SegmentRows))
	var cells int64
	for _, o := range s.turned {
		for id := range o.whole.Count() {
			k.Turned = append(k.Turned, t.lease.Buffer(t.places[o.index].index+id))
		}
		cells += k.Height * o.Cols
	}
	for i, o := range s.operands {
		var skip int64
		if i > 0 && s.operands[i-1] == o { // the second half of a window
			skip = t.split(o)
		}
		for row, end := area.Row, area.Row+area.Rows; row < end; row += t.segmentRows {
			k.Operands = append(k.Operands, t.cells(o, min(row+skip, end-1)))
			t.moves(&k.Operands[len(k.Operands)-1], o)
		}
		if skip > 0 {
			continue
		}
		rows := o.Rows
		if o.aligned {
			rows = k.Height
		}
		cells += rows * min(o.Cols, o.TileCols)
	}
	for i, o := range s.results {
		to := kernel.Uniform
		if i < len(s.program.Aggregates) {
			to = s.program.Aggregates[i].To
		}
		result := kernel.Result{Dst: t.cells(o, area.Row), Accumulate: to&kernel.PerRow == 0 && area.Row > 0 || to&kernel.PerCol == 0 && area.Col > 0}
		if t.bound[o.index].carry.Matrix != nil {
			result.Carry = t.buffer(o, t.places[o.index].carry, area.Row)
		}
		k.Results = append(k.Results, result)
	}
	if len(s.results) > 0 {
		k.Workspace = t.workspace.In(t.lease).Slice(t.spare, k.WorkspaceSize(t.r.WorkspaceLimit()))
	}
	for i, p := range s.scalars {
		if p.operand == nil {
			t.r.Varies(&scalars[i], p.value.ID)
		}
	}
	t.r.Launch(&k, cells)
}

// moves tells a recording of a buffer of the next kernel, if that lies in a range.
func (t *task) moves(b *device.Buffer, o *operand) {
	if w := o.window; w != nil && t.r.Recording() {
		start := t.bound[o.index].start
		t.r.Moves(b, exec.Window{Value: w.ID, Of: o.whole, Rect: tile.Rect{Row: start / o.whole.Cols, Col: start % o.whole.Cols, Shape: w.domain()}})
	}
}

// partialBytes returns the room in which a BLAS leaves a part of a long sum in float32.
func (s *stage) partialBytes() int64 {
	if c := s.operands[2]; s.product.Single && !c.single {
		return exec.Aligned(c.Cells() * matrix.Float32.Size())
	}
	return 0
}

func (t *task) launchProduct(s *stage) {
	a, b, c := s.operands[0], s.operands[1], s.operands[2]
	step, end, partial := t.segmentRows, t.area.Row+t.area.Rows, s.partialBytes()
	if partial > 0 && s.program.Arithmetic != kernel.InTF32 {
		step = min(step, longestSingleSum)
	}
	for row := t.area.Row; row < end; row += step {
		rows := min(step, end-row)
		at := func(o *operand) kernel.View { return kernel.View{Buffer: t.cells(o, row), Stride: o.Cols} }
		k := &kernel.Gemm{
			M: rows, N: c.Cols, K: a.Cols, A: at(a), B: at(b), C: at(c), TransB: s.product.Flip[1], Upper: c.mirrored && !s.product.Single,
			Single: s.product.Single, Rounds: s.program.Arithmetic == kernel.InTF32,
			Workspace: t.workspace.In(t.lease).Slice(t.spare, t.r.GemmWorkspace()), Processor: t.r.Processor,
		}
		t.moves(&k.A.Buffer, a)
		t.moves(&k.B.Buffer, b)
		if s.product.Access == op.CrossProduct {
			k.M, k.K, k.TransA, k.Accumulate = a.Cols, rows, true, row > 0 && partial == 0
		}
		if partial > 0 {
			k.C.Buffer = t.workspace.In(t.lease).Slice(t.spare+t.r.GemmWorkspace(), partial)
		}
		if t.r.Launch(k, rows*(a.Cols+c.Cols)); partial > 0 {
			t.r.Launch(&kernel.Widen{Dst: t.cells(c, 0), Src: k.C.Buffer, Cells: c.Cells(), Accumulate: row > 0}, c.Cells())
		}
	}
}
