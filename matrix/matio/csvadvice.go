package matio

import (
	"errors"
	"fmt"
	"strconv"
)

const (
	adviceHeader  = "if this line holds the column names, set header=TRUE"
	adviceMissing = "if it marks a missing value, list it in naStrings"
	// nearTop is how many lines from the first row a line of words may still belong to a heading.
	nearTop = 4
)

// cellError places a fault in the first line of b, and says what would mend it.
func (c *csvReader) cellError(b *block, column int64, err error) error {
	if cell, ok := errors.AsType[notNumberError](err); ok {
		err = fmt.Errorf("%w; %s", err, c.advice(b, column, cell))
	}
	if name := c.nameOf(column); name != "" {
		err = fmt.Errorf("under %.40q, %w", name, err)
	}
	return b.fail(column, err)
}

func (c *csvReader) nameOf(column int64) string {
	if c.names == nil {
		return ""
	}
	return c.names[column-1]
}

func (c *csvReader) isTop(b *block) bool { return b.line == c.top.line && b.path == c.top.path }

func (c *csvReader) advice(b *block, column int64, cell notNumberError) string {
	which := strconv.FormatInt(column, 10)
	if name := c.nameOf(column); name != "" && len(name) <= 40 {
		which = strconv.Quote(name)
	}
	if libsvmLine.MatchString(cutAtBlank(trim(b.first()), 200)) && c.names == nil {
		return `if the file is LIBSVM, set format="libsvm"; to leave the column out, set drop=` + which
	}
	advice := adviceMissing
	if cell.numeral() {
		advice = c.mark.advice(string(cell))
		if _, err := parseAny(string(cell)); err == nil {
			return advice
		}
	}
	advice += "; to leave the column out, set drop=" + which
	switch {
	case c.isTop(b) && c.names == nil:
		return adviceHeader + "; " + advice
	case b.path == c.top.path && b.line < c.top.line+nearTop && c.survey(b.first(), c.sep).numbers == 0:
		return adviceSkip(b.line) + "; " + advice
	case b.line == 1 && b.path != c.top.path:
		return "the part files must all have the same column names, or only the first any"
	}
	return advice
}

func adviceSkip(line int64) string {
	return fmt.Sprintf("if the table starts further down, set skip= to the number of lines above it (%d with this one)", line)
}

// lengthError reports that the first line of b has the wrong number of cells.
func (c *csvReader) lengthError(b *block, cells int64) error {
	model := "the first row"
	if c.names != nil {
		model = "the header"
	}
	err := fmt.Errorf("the row has %s, but %s has %d", count(cells, "cell"), model, c.width)
	switch {
	case cells > c.width && cells <= c.fullWidth && c.in.opts.Cols == unknown:
		err = fmt.Errorf("the rows above have no value after column %d; to keep the empty columns, set cols=%d", c.width, c.cols+c.fullWidth-c.width)
	case cells > c.width && cells <= c.fullWidth:
		err = fmt.Errorf("the row has a value after column %d, but cols=%[1]d", c.width)
	case c.sep == "," && c.width == 1 && cells == 2:
		err = fmt.Errorf(`%w; if the comma is the decimal mark, set dec=","; if line %d is a title, set skip=%[2]d`, err, max(c.top.line-1, 1))
	case c.isTop(b):
		err = fmt.Errorf("%w; to read the numbers without the lines above them, set skip=%d", err, b.line-1)
	}
	return b.fail(min(cells, c.width)+1, err)
}
