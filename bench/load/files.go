package main

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"

	"github.com/spillway-engine/spillway/matrix/matio"
)

const (
	tableCols = 100
	// entriesInRow is the mean number of entries in a row of the sparse matrix.
	entriesInRow = 20
	// bytesInEntry is about the length of a line of its file.
	bytesInEntry = 35
)

// kind is a sort of file, and the peer that loads it.
type kind struct {
	name, ending, peer string
	target             float64 // the least ratio of our speed to the peer's that is aimed at
	// write makes a file of about size bytes, and returns the sum of its cells.
	write func(path string, size int64, rng *rand.Rand) (float64, error)
}

// singleEnding marks a file of float32, which is timed in single precision, and up to its sum.
const singleEnding = "f32.npy"

var kinds = []kind{
	{"csv", "csv", "numpy.loadtxt", 3, writeCSV},
	{"mtx", "mtx", "scipy.io.mmread", 3, writeMatrixMarket},
	{"npy", "npy", "plain read", 0.8, writeNPY},
	{"float32", singleEnding, "PyTorch", 1, writeSingleNPY},
}

// writeLines writes what line appends until it appends nothing.
func writeLines(path string, line func(text []byte) []byte) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(file, 1<<20)
	for text := line(nil); len(text) > 0 && err == nil; text = line(text[:0]) {
		_, err = out.Write(text)
	}
	return errors.Join(err, out.Flush(), file.Close())
}

// writeCSV writes doubles with all their digits, as pandas and R do.
func writeCSV(path string, size int64, rng *rand.Rand) (sum float64, err error) {
	err = writeLines(path, func(text []byte) []byte {
		if size <= 0 {
			return nil
		}
		for range tableCols {
			v := 1 + rng.NormFloat64()
			sum, text = sum+v, append(strconv.AppendFloat(text, v, 'g', -1, 64), ',')
		}
		text[len(text)-1], size = '\n', size-int64(len(text))
		return text
	})
	return sum, err
}

// writeMatrixMarket writes column by column, as the public collections do, so loading it takes a sort.
func writeMatrixMarket(path string, size int64, rng *rand.Rand) (sum float64, err error) {
	side, col := max(size/bytesInEntry/entriesInRow, entriesInRow), int64(0)
	err = writeLines(path, func(text []byte) []byte {
		if col == 0 {
			text = fmt.Appendf(text, "%%%%MatrixMarket matrix coordinate real general\n%d %d %d\n", side, side, side*entriesInRow)
		}
		col++
		for k, band := int64(0), side/entriesInRow; k < entriesInRow && col <= side; k++ {
			v := 1 + rng.NormFloat64()
			text = append(strconv.AppendInt(text, 1+k*band+rng.Int64N(band), 10), ' ')
			text = append(strconv.AppendInt(text, col, 10), ' ')
			sum, text = sum+v, append(strconv.AppendFloat(text, v, 'g', -1, 64), '\n')
		}
		return text
	})
	return sum, err
}

func writeNPY(path string, size int64, rng *rand.Rand) (sum float64, err error) {
	return writeArray(path, size/8/tableCols, tableCols, func() float64 { return 1 + rng.NormFloat64() })
}

func writeSingleNPY(path string, size int64, rng *rand.Rand) (sum float64, err error) {
	return writeArray(path, size/4/tableCols, tableCols, func() float64 { return float64(rng.Float32()) })
}

// writeArray writes the cells that draw gives, and returns their sum.
func writeArray(path string, rows, cols int64, draw func() float64) (sum float64, err error) {
	row := make([]float64, cols)
	w, err := matio.Create(path, rows, cols, matio.Options{Float32: strings.HasSuffix(path, singleEnding)})
	if err != nil {
		return 0, err
	}
	defer w.Abort()
	for range rows {
		for j := range row {
			row[j] = draw()
			sum += row[j]
		}
		if err := w.Write(row); err != nil {
			return 0, err
		}
	}
	return sum, w.Commit()
}
