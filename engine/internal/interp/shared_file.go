package interp

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/internal/ir"
	"github.com/spillway-engine/spillway/internal/ranks"
	"github.com/spillway-engine/spillway/matrix/matio"
)

// Files in a run of several ranks. All read, and only the leading one writes.

// checkRereadable refuses a pipe, whose bytes would go to whichever rank asks first.
func checkRereadable(m *machine, path string) error {
	if m.job.Alone() {
		return nil
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return ir.Unsupported("%s is a pipe or a device, but every rank must read it for itself: use a file", path)
	}
	return nil
}

// agreeOnSource holds all ranks to one text of each script.
func agreeOnSource(m *machine, s *ir.Source) {
	if m.job.Alone() || m.agreed[s.Name] {
		return
	}
	if m.agreed == nil {
		m.agreed = map[string]bool{}
	}
	m.agreed[s.Name] = true
	if m.job.Agree("the text of "+s.Name, ranks.Hash(s.Text)) != nil { // the graph keeps the error, and ends the run after this statement
		m.opts.Stdout = io.Discard
	}
}

// importShared is importFile for several ranks. Each keeps its own rows of a large matrix.
func importShared(m *machine, path string, opts matio.Options, r *matio.Reader) (value, error) {
	rows, err := rowsOf(m, path, opts, r)
	if err != nil {
		return value{}, err
	}
	size := shape{rows, r.Cols()}
	if err := m.job.Agree("the shape of "+path, size.rows, size.cols, boolValue(r.Sparse()).int()); err != nil {
		return value{}, err
	}
	var n *flow.Node
	switch {
	case !m.job.Splits(size.rows, size.cols):
		v, err := importFile(m, path, r)
		if err != nil {
			return value{}, err
		}
		return v, m.job.AgreeOnCells("the content of "+path, v.node)
	case r.Sparse():
		n, err = importEntries(m, size, r.ReadEntries)
	case size.check() != nil:
		err = fmt.Errorf("%s: %w", path, size.check())
	default:
		n, err = fileSource(path, size, r).importSplit(m)
	}
	return matrixValue(n), err
}

// rowsOf returns the rows of an open file. If it does not say, the leading rank reads it through to count them.
func rowsOf(m *machine, path string, opts matio.Options, r *matio.Reader) (int64, error) {
	rows := r.Rows()
	if rows < 0 && m.job.Leads() {
		counter, err := matio.OpenContext(m.ctx, path, opts)
		if err != nil {
			return 0, err
		}
		defer func() { _ = counter.Close() }() // only read
		if err := counter.Skip(math.MaxInt64); err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		rows = max(counter.Rows(), 0)
	}
	most, err := m.job.Largest(rows)
	if r.Rows() < 0 {
		rows = most
	}
	return rows, err
}

// written ends a write. No rank goes on before the file is there, since it might read that next.
func written(m *machine, err error) error {
	if err == nil {
		_, err = m.job.Largest(0)
	}
	return err
}
