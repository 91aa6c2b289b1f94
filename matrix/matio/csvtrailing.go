package matio

import (
	"errors"
	"io"
)

// Many programs end each line with a separator. Under a header the names show that. Without one, the
// columns at the end that are empty in every row are left out, unless an option says that they are data.

// leastWidth returns how many columns the options ask to keep, empty or not.
func (c *csvReader) leastWidth() int64 {
	o := &c.in.opts
	switch {
	case o.Cols != unknown && o.Drop == nil:
		return min(o.Cols, c.width)
	case o.Cols != unknown, c.in.described, o.Default != nil, o.Fill != nil:
		return c.width
	}
	least := int64(1)
	for i, kept := range c.keep {
		if !kept {
			least = int64(i) + 1
		}
	}
	return least
}

// filledWidth returns the last column in which a row of b has a value, within least and the width.
func (c *csvReader) filledWidth(b block, least int64) int64 {
	for len(b.text) > 0 && least < c.width {
		if c.skip(b.first(), new(csvTally)) {
			b.take()
			continue
		}
		for row, column := split(c.takeRow(&b), c.sep), int64(1); row.more; column++ {
			if cell, err := row.next(); cell != "" || err != nil {
				least = max(least, column)
			}
		}
	}
	return min(least, c.width)
}

// trimColumns leaves out the columns that separators at the ends of the lines make, and returns
// the lines from the first row on. A file is read ahead to make sure; a pipe is judged by its start.
func (c *csvReader) trimColumns(lines *lineReader) (*lineReader, error) {
	if c.names != nil {
		return lines, nil
	}
	width := c.filledWidth(lines.ahead, c.leastWidth())
	if width < c.width && c.in.opts.Cols == unknown && c.in.parts[0].pipe == nil {
		for b := (block{}); width < c.width; width = c.filledWidth(b, width) {
			var err error
			if b, err = lines.next(b.text[:0]); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return nil, err
			}
		}
		*c, lines = newCSVReader(c.in), newCSVLines(c.in)
		if err := c.begin(lines); err != nil {
			return nil, err
		}
	}
	if width < c.width && (c.keep == nil || len(kept(c.keep[:width], c.keep)) > 0) {
		c.leaveOutFrom(width)
	}
	return lines, nil
}

func (c *csvReader) leaveOutFrom(width int64) {
	if c.in.opts.Cols == unknown {
		c.in.note("took the separator at the end of each line for no column (cols=%d keeps empty ones)", c.cols)
	}
	c.cols, c.width, c.fullWidth = c.cols-(c.width-width), width, c.width
	if c.keep != nil {
		c.keep = c.keep[:width]
	}
}
