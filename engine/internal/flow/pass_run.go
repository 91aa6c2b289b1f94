package flow

import (
	"slices"

	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/gpuobject"
	"github.com/spillway-engine/spillway/internal/kernel"
)

const (
	// alignment is that of every buffer that a library may see.
	alignment = 256
	// mostWorkspace bounds what one kernel gets for partial results, or a library for its own use.
	mostWorkspace = 32 << 20
	// mostHostStep keeps the host's kernels short, since they run one at a time.
	mostHostStep = 64 << 20
)

func aligned(bytes int64) int64 { return ceilDiv(bytes, alignment) * alignment }

func (g *Graph) workspaceLimit() int64 {
	return min(g.cfg.Budget/32, mostWorkspace) / alignment * alignment
}

// gemmWorkspace returns the bytes to set aside for the vendor's BLAS.
func (g *Graph) gemmWorkspace() int64 {
	if limit := g.workspaceLimit(); !g.processor.Host && limit >= kernel.MinGemmWorkspace {
		return limit
	}
	return 0
}

// compensated reports a total whose sum needs a carry from step to step.
func (o *operand) compensated() bool {
	return o.role == total && o.node.kind == reduced && o.node.reduction == kernel.Sum
}

// footprint returns the bytes that a step of so many segments locks, its kernels' workspace aside.
func (p *pass) footprint(segments int64) int64 {
	var sum int64
	for _, o := range p.operands {
		rows := o.tileRows
		switch {
		case o.role == temporary:
			rows = segments * p.segmentRows
		case o.aligned:
			rows = max(rows, segments*p.segmentRows)
		}
		bytes := aligned(min(rows, o.rows) * o.tileCols * kernel.CellSize)
		if sum += bytes; o.compensated() {
			sum += bytes
		}
	}
	return sum
}

// stepRows returns the rows that run under one lease. Tiles that stream go one at a
// time. Tiles that stay go many at a time, since a launch takes a third as long as a tile.
func (p *pass) stepRows() int64 {
	host := p.g.processor.Host
	if p.cutWidth > 0 || p.segmentRows >= p.rows || p.g.tight() || host && p.hasProduct() {
		return p.segmentRows
	}
	limit := p.g.withinAlloc(p.g.cfg.Budget/2) / 2
	if host {
		limit = min(limit, mostHostStep)
	}
	most := int64(kernel.MaxPointers)
	for _, s := range p.stages {
		most = min(most, kernel.MaxPointers/int64(max(1, len(s.operands))))
	}
	for _, o := range p.operands {
		if o.role == total && o.aligned { // a kernel writes it as one buffer
			most = min(most, o.tileRows/p.segmentRows)
		}
	}
	segments := int64(1)
	for 2*segments <= most && segments*p.segmentRows < p.rows && p.footprint(2*segments) <= limit {
		segments *= 2
	}
	return segments * p.segmentRows
}

func (p *pass) name() string {
	if len(p.stages) == 1 && p.stages[0].product != 0 {
		return "product"
	}
	return "pass"
}

func (p *pass) run() error {
	g := p.g
	err := g.operate(p.name(), p.lead, func() error {
		stepRows := p.bind()
		if g.failure != nil {
			return g.failure
		}
		stepCols := g.tileCells
		// With results to write back as well, a second step ahead keeps both directions of the link busy.
		depth := int64(1)
		for _, o := range p.operands {
			if o.role == output && len(o.tiles) > 1 && o.tileRows <= stepRows {
				depth = 2
			}
		}
		for row := int64(0); row < p.rows; row += stepRows {
			for col := int64(0); col < max(p.cutWidth, 1); col += stepCols {
				t := p.task(rect{row, col, min(stepRows, p.rows-row), min(stepCols, p.cutWidth-col)})
				if row == 0 && col == 0 {
					g.lookAhead((depth-1)*t.wantedBytes*3/2 + 1)
				}
				if err := g.push(t); err != nil {
					return err
				}
			}
		}
		if err := g.drain(); err != nil {
			return err
		}
		for _, o := range p.operands {
			if o.matrix != nil {
				g.release(o.matrix)
			}
		}
		return nil
	})
	if err == nil {
		g.recycle(p)
	}
	return err
}

// bind gives the operands their matrices, marks the results as stored, and returns the rows of a step.
func (p *pass) bind() int64 {
	g := p.g
	for _, o := range p.operands {
		switch o.role {
		case input:
			if o.isSingle {
				o.matrix = g.openEither(o.node).matrix
			} else {
				o.matrix = g.open(o.node).matrix
			}
		case output, total:
			o.matrix = g.newMatrix(o.node.name, o.grid)
			g.setSingle(o.matrix, o.isSingle)
		case temporary:
		}
	}
	stepRows := p.stepRows()
	for _, o := range p.operands {
		if o.compensated() && (stepRows < p.rows || p.cutWidth > 0) {
			o.carry = p.addOperand(o.node, total, o.aligned)
			o.carry.matrix, o.carry.node = g.newMatrix("(carry)", o.grid), nil
		}
	}
	for _, o := range p.operands {
		if o.node != nil && (o.role == output || o.role == total) {
			g.settle(o.node, o.matrix)
		}
	}
	for _, o := range p.operands {
		o.dying = o.role == input && o.aligned && o.sole()
	}
	p.updateInPlace()
	return stepRows
}

// updateInPlace lets outputs take over the tiles of dying inputs. That is safe in a
// lone pipeline, where a cell is written only by the thread that has just read it.
func (p *pass) updateInPlace() {
	if len(p.stages) != 1 || p.stages[0].product != 0 || p.stages[0].program.HasProducts() {
		return
	}
	for _, out := range p.operands {
		if out.role != output || out.cols != p.stages[0].width {
			continue
		}
		for _, in := range p.operands {
			if in.dying && in.grid == out.grid && in.single == out.single {
				out.tiles, in.tiles, out.hints = in.tiles, out.tiles, in.hints
				p.g.release(in.matrix)
				in.matrix, in.dying = out.matrix, false
				out.refs++
				break
			}
		}
	}
}

// step is the part of a pass that runs under one lease.
type step struct {
	*pass
	// area's columns count only where rows are cut.
	area  rect
	lease *gpuobject.Lease
	// places holds, for each operand, its first tile and that tile's place in the lease;
	// or for a temporary, its offset in the workspace.
	places    []place
	workspace device.Buffer
	// spare is the offset of the part of the workspace that each kernel may use as it likes.
	spare int64

	work task
	room stepRoom
}

type place struct {
	tile, index int
	offset      int64
}

// corner returns the cell of o that the given row of the step starts at.
func (s *step) corner(o *operand, row int64) (int64, int64) {
	if !o.aligned {
		row = 0
	}
	if o.cols == 1 {
		return row, 0
	}
	return row, s.area.col
}

func (p *pass) task(area rect) *task {
	g := p.g
	s := p.newStep(area)
	t := &s.work
	size := s.layOutWorkspace()
	if size > 0 {
		t.workspace(g, size)
	}
	for i, o := range p.operands {
		if o.role == temporary {
			continue
		}
		first, last := o.tileAt(s.corner(o, area.row)), o.tileAt(s.corner(o, area.row+area.rows-1))
		s.places[i] = place{tile: first, index: len(t.requests)}
		for tile := first; tile <= last; tile++ {
			if o.role == input {
				t.read(o.view, tile)
			} else {
				t.write(g, o.view, tile)
			}
		}
	}
	t.run = func(l *gpuobject.Lease) error {
		if s.lease = l; size > 0 {
			s.workspace = l.Buffer(0)
		}
		return s.launch()
	}
	if area.row+area.rows < p.rows {
		t.after = append(t.after, s.freeBehind)
	}
	return t
}

// layOutWorkspace places the temporaries, and returns the size of the workspace.
func (s *step) layOutWorkspace() int64 {
	for i, o := range s.operands {
		if o.role == temporary {
			s.places[i].offset = s.spare
			s.spare += aligned(s.area.rows * o.tileCols * kernel.CellSize)
		}
	}
	var most int64
	for _, st := range s.stages {
		if st.product != 0 {
			most = max(most, s.g.gemmWorkspace())
		} else if len(st.results) > 0 {
			shape := s.shape(st)
			most = max(most, shape.WorkspaceSize(s.g.workspaceLimit()))
		}
	}
	return s.spare + most
}

// freeBehind frees the tiles of dying inputs that the pass has left behind.
func (s *step) freeBehind() {
	next := s.area.row + s.area.rows
	if s.area.col+s.area.cols < s.cutWidth {
		next = s.area.row
	}
	for _, o := range s.operands {
		if end := o.tileAt(next, 0); o.dying && end > o.freed {
			s.g.freeTiles(o.matrix, o.freed, end)
			o.freed = end
		}
	}
}

// buffer returns the memory of o from the given row of the pass on.
func (s *step) buffer(o *operand, row int64) device.Buffer {
	at := s.places[o.index]
	if o.role == temporary {
		return s.workspace.From(at.offset + (row-s.area.row)*o.tileCols*kernel.CellSize)
	}
	row, col := s.corner(o, row)
	return s.lease.Buffer(at.index + o.tileAt(row, col) - at.tile).From(row % o.tileRows * o.tileCols * o.cellSize())
}

func (s *step) launch() error {
	for _, st := range s.stages {
		run := s.launchPipeline
		if st.product != 0 {
			run = s.launchProduct
		}
		if err := run(st); err != nil {
			return err
		}
	}
	return nil
}

// shape returns a pipeline's launch without its buffers.
func (s *step) shape(st *stage) kernel.Rows {
	width := st.width
	if s.cutWidth > 0 {
		width = s.area.cols
	}
	return kernel.Rows{
		Program: &st.program, Scalars: st.scalars, Processor: s.g.processor,
		Height: s.area.rows, Width: width, SegmentRows: min(s.segmentRows, s.area.rows), FirstRow: s.area.row, FirstCol: s.area.col,
	}
}

func (s *step) launchPipeline(st *stage) error {
	k := s.shape(st)
	if st.sealed == nil {
		st.sealed = s.g.seal(&st.program)
	}
	k.Program, k.Scalars = st.sealed, slices.Clone(st.scalars)
	k.Operands = make([]device.Buffer, 0, int64(len(st.operands))*ceilDiv(k.Height, k.SegmentRows))
	var cells int64
	for _, o := range st.operands {
		for row := s.area.row; row < s.area.row+s.area.rows; row += s.segmentRows {
			k.Operands = append(k.Operands, s.buffer(o, row))
		}
		rows := o.rows
		if o.aligned {
			rows = k.Height
		}
		cells += rows * min(o.cols, o.tileCols)
	}
	for i, o := range st.results {
		to := kernel.Uniform
		if o != st.crossed {
			to = st.program.Aggregates[i].To
		}
		r := kernel.Result{
			Dst:        s.buffer(o, s.area.row),
			Accumulate: to&kernel.PerRow == 0 && s.area.row > 0 || to&kernel.PerCol == 0 && s.area.col > 0,
		}
		if o.carry != nil {
			r.Carry = s.buffer(o.carry, s.area.row)
		}
		k.Results = append(k.Results, r)
	}
	if len(st.results) > 0 {
		k.Workspace = s.workspace.Slice(s.spare, k.WorkspaceSize(s.g.workspaceLimit()))
	}
	return s.g.launch(&k, cells)
}
