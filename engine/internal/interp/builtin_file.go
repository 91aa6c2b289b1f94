package interp

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spillway-engine/spillway/engine/internal/flow"
	"github.com/spillway-engine/spillway/internal/ir"
	"github.com/spillway-engine/spillway/internal/modelfile"
	"github.com/spillway-engine/spillway/internal/ranks"
	"github.com/spillway-engine/spillway/internal/writes"
	"github.com/spillway-engine/spillway/matrix/matio"
)

func fileBuiltins() map[string]builtin {
	return map[string]builtin{"read": readFile, "readGraph": readGraph, "write": writeFile}
}

var errNoPath = errors.New("the file name is empty")

// given returns the address of what read makes of an optional argument, or nil if it was left out.
func given[T bool | int64 | float64](v value, read func(value, T) T) *T {
	if v.kind == unset {
		return nil
	}
	var x T
	x = read(v, x)
	return &x
}

// wordsOf reads an optional argument that is a string or a number, or a list or a frame of them.
func wordsOf(m *machine, v value, name string) ([]string, error) {
	if v.kind == unset {
		return nil, nil
	}
	if v.kind == frameKind {
		return v.table.Words()
	}
	items := []value{v}
	if v.kind == listKind {
		items = v.items
	}
	words := make([]string, len(items))
	for i, item := range items {
		if !item.isScalar() {
			return nil, &mismatchError{want: ir.String, got: item, what: "each of " + name}
		}
		item, err := m.onHost(item)
		if err != nil {
			return nil, err
		}
		if words[i] = scalarText(item); item.kind == doubleKind {
			words[i] = strings.TrimSuffix(words[i], ".0")
		}
	}
	return words, nil
}

func readFile(m *machine, c *ir.Call, args []value) (value, error) {
	if v, bound, err := readBound(m, c, args); bound {
		return v, err
	}
	return readAsAsked(m, c, args, args[0].text, func(o matio.Options) matio.Options { return o })
}

// readAsAsked reads a file as the arguments of read say, with the options that adjust makes of theirs.
func readAsAsked(m *machine, c *ir.Call, args []value, path string, adjust func(matio.Options) matio.Options) (value, error) {
	if strings.EqualFold(args[9].textOr(""), "scalar") {
		return readScalar(m, path, args[10].textOr(""))
	}
	opts, badOptions := readOptionsOf(m, args)
	request, badRequest := readRequestOf(m, c, args)
	if err := cmp.Or(badOptions, badRequest); err != nil {
		return value{}, err
	}
	return readAs(m, request, path, adjust(opts))
}

// readOptionsOf returns what the arguments of read say of the file.
func readOptionsOf(m *machine, args []value) (matio.Options, error) {
	naStrings, badNA := wordsOf(m, args[7], "naStrings")
	drop, badDrop := wordsOf(m, args[15], "drop")
	if len(drop) == 0 {
		drop = nil
	}
	return matio.Options{
		Format: args[1].textOr(""), Rows: args[2].intOr(0), Cols: args[3].intOr(0),
		Header: given(args[4], value.boolOr), Separator: args[5].textOr(""),
		Default: given(args[6], value.floatOr), NAStrings: naStrings, Fill: given(args[8], value.boolOr),
		IndexSeparator: args[12].textOr(""), Decimal: args[13].textOr(""), Skip: args[14].intOr(0),
		Drop: drop, Base: given(args[16], value.intOr), Member: args[17].textOr(args[18].textOr("")), Index: args[19].boolOr(false),
	}, cmp.Or(badNA, badDrop)
}

// readPath reads a matrix, or a scalar if the .mtd file says that it is one. used may be nil.
func readPath(m *machine, path string, opts matio.Options, used func(names []string) []bool) (value, error) {
	if path == "" {
		return value{}, errNoPath
	}
	if v, ok := dryWritten(m, path); ok {
		return v, nil
	}
	if err := checkRereadable(m, path); err != nil {
		return value{}, err
	}
	opts.TempDir = cmp.Or(opts.TempDir, m.opts.TempDir)
	r, kept, err := matio.Tables().OpenMatrix(m.ctx, path, opts, used)
	if errors.Is(err, matio.ErrScalar) {
		return readScalar(m, path, "")
	} else if err != nil {
		return value{}, err
	}
	defer func() { _ = r.Close() }() // only read
	v, err := importOpen(m, path, opts, r)
	if err != nil {
		return value{}, err
	}
	return v.narrowed(kept), nil
}

// importOpen reads an open matrix, and passes on its notices.
func importOpen(m *machine, path string, opts matio.Options, r *matio.Reader) (v value, err error) {
	if m.job.Alone() {
		v, err = importFile(m, path, r)
	} else {
		v, err = importShared(m, path, opts, r)
	}
	if err != nil {
		return value{}, err
	}
	notices := r.Notices()
	if n := v.node; n.Wholes().Wide() && !n.MaybeSparse() && flow.KeepsSingles(m.g, n.Rows(), n.Cols()) {
		notices = append(notices, path+": kept it in float64, since it has whole numbers above 2^24, which float32 would round")
	}
	return v.named(r.Names()), m.job.Notify(notices)
}

func importFile(m *machine, path string, r *matio.Reader) (value, error) {
	var n *flow.Node
	var err error
	switch size := (shape{max(r.Rows(), 0), r.Cols()}); {
	case r.Sparse() && size.cells() > 0:
		n, err = importEntries(m, size, r.ReadEntries)
	case size.check() != nil:
		err = fmt.Errorf("%s: %w", path, size.check())
	case r.Rows() == 0 || size.cols == 0:
		n = filledWith(m, size, doubleValue(0))
		if _, err = r.Read(make([]float64, 1)); errors.Is(err, io.EOF) { // the file must hold nothing more
			err = nil
		}
	case r.Rows() > 0:
		n, err = fileSource(path, size, r).importRows(m, m.g, 0, size.rows)
	case m.dry != nil:
		return dryRead(m, path, r.Cols(), r.Read)
	default:
		n, err = m.g.Import(r.Cols(), r.Read)
	}
	return matrixValue(n), err
}

// readScalar reads a value of the type that the call or the .mtd file names, or else a double.
func readScalar(m *machine, path, asked string) (value, error) {
	if v, ok := dryWritten(m, path); ok {
		return v, nil
	}
	if err := checkRereadable(m, path); err != nil {
		return value{}, err
	}
	text, stored, err := matio.ReadScalar(path)
	if err == nil {
		err = m.job.Agree("the content of "+path, ranks.Hash(text, stored))
	}
	if err != nil {
		return value{}, err
	}
	return scalarOf(path, text, stored, asked)
}

// scalarOf converts the text of a stored scalar.
func scalarOf(path, text, stored, asked string) (value, error) {
	valueType := cmp.Or(strings.ToLower(asked), stored, "double")
	want, known := valueTypes[valueType]
	if !known {
		return value{}, ir.Unsupported("value_type %.40q is not supported; use double, int, boolean or string", valueType)
	}
	if stored != "" && valueTypes[stored] != want {
		return value{}, fmt.Errorf("%s: value_type=%q was asked for, but the .mtd file says %.40q", path, asked, stored)
	}
	number, isNumber := parseNumber(strings.TrimSpace(text))
	truth, notTruth := strconv.ParseBool(strings.TrimSpace(text))
	switch {
	case want == stringKind:
		return stringValue(text), nil
	case want == boolKind && notTruth == nil:
		return boolValue(truth), nil
	case want == doubleKind && isNumber:
		return doubleValue(number.float()), nil
	case want == intKind && isNumber && number.kind == intKind:
		return number, nil
	case want == intKind && isNumber && float64(truncate(number.float())) == number.float():
		return intValue(truncate(number.float())), nil
	}
	return value{}, &matio.ParseError{Path: path, Err: fmt.Errorf("%.40q is not a value of type %s (value_type)", text, valueType)}
}

// valueTypes are the names that .mtd files give to the types of scalars.
var valueTypes = map[string]kind{
	"double": doubleKind, "fp64": doubleKind, "fp32": doubleKind, "int": intKind, "integer": intKind, "int64": intKind, "int32": intKind,
	"boolean": boolKind, "string": stringKind,
}

var valueTypeNames = [...]string{boolKind: "boolean", intKind: "int", doubleKind: "double", stringKind: "string"}

// checkWrites refuses a run that is sure to come to a write that cannot succeed, and warns of one that may.
func checkWrites(m *machine, program *ir.Program) error {
	if m.dry != nil || !m.job.Leads() || m.opts.Leftovers.knownHarmless(m) {
		return nil
	}
	harmless := len(m.opts.Args) == 0
	var given []string
	for i, name := range program.Arguments {
		if m.args[i].kind != unset {
			given = append(given, name)
		}
	}
	for _, w := range writes.Find(program, m.opts.Args, given) {
		if w.Reach == writes.Never {
			continue
		}
		err := checkWrite(w)
		if harmless = harmless && err == nil && w.Path == ""; err != nil {
			placed := w.Wrap(err)
			if w.Reach == writes.Surely {
				return placed
			}
			m.opts.Notice(fmt.Sprintf("%s:%d: the run will fail if it comes to this line: %v", placed.File, placed.Line, err))
		}
	}
	if l := m.opts.Leftovers; harmless {
		l.harmless = make([]bool, len(m.args))
		for i, v := range m.args {
			l.harmless[i] = v.kind != unset
		}
	}
	return nil
}

func checkWrite(w writes.Write) error {
	if w.Model {
		return modelfile.CheckCreate(w.Path)
	}
	return matio.CheckCreate(w.Path, matio.Options{Format: w.Format, Separator: w.Separator, IndexSeparator: w.IndexSeparator})
}

func writeFile(m *machine, _ *ir.Call, args []value) (value, error) {
	if bound, err := writeBound(m, args); bound {
		return value{}, err
	}
	x, path, format := args[0], args[1].text, args[2].textOr("")
	if slices.Contains(foreignEndings, strings.ToLower(filepath.Ext(path))) {
		if x.kind == frameKind {
			return value{}, fmt.Errorf("write %s: %s files cannot be written; end the name in .csv or .parquet", path, filepath.Ext(path))
		}
		m.opts.Notice(fmt.Sprintf("%s: %s files cannot be written, so this one is not what its name says", path, filepath.Ext(path)))
	}
	if format == "" && x.kind == matrixKind {
		format = defaultFormat(m, path)
	} else if args[2].kind == unset && x.kind == frameKind {
		format = cmp.Or(matio.FormatOf(path), "text")
	} else if named := matio.FormatOf(path); x.kind == matrixKind && strings.EqualFold(format, "csv") && slices.Contains(ownFormats, named) {
		m.opts.Notice(fmt.Sprintf("%s: wrote CSV; for what the name says, set format=%s", path, named))
	}
	opts, err := writeOptionsOf(args, format)
	if err != nil {
		return value{}, err
	}
	return value{}, writePath(m, x, path, opts)
}

// writeOptionsOf returns what the arguments of write say of a file of the given format.
func writeOptionsOf(args []value, format string) (_ matio.Options, err error) {
	valueType := strings.ToLower(args[11].textOr(""))
	if valueType != "" && (args[0].kind != matrixKind || valueTypes[valueType] != doubleKind) {
		err = ir.Unsupported(`write takes value_type only for a matrix, as "double" or "fp32"`)
	}
	return matio.Options{
		Format: format, Header: given(args[3], value.boolOr), Separator: args[4].textOr(""),
		Sparse: args[5].boolOr(false), IndexSeparator: args[6].textOr(""), Member: args[7].textOr(""), Float32: valueType == "fp32",
	}, err
}

// foreignEndings promise formats that are not written. A matrix may have such a name all the same, since released plans may give it one.
var foreignEndings = []string{".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".orc", ".avro", ".pkl", ".pickle", ".rds", ".rdata", ".dta", ".sav", ".sas7bdat", ".sqlite", ".duckdb"}

// ownFormats are those that only Spillway has.
var ownFormats = []string{"npy", "npz", "parquet", "arrow", "hdf5"}

// defaultFormat is DML's, IJV text, except under the names of ownFormats.
func defaultFormat(m *machine, path string) string {
	switch named := matio.FormatOf(path); {
	case slices.Contains(ownFormats, named):
		return named
	case named != "" && named != "text":
		m.opts.Notice(fmt.Sprintf(`%s: wrote lines of row, column and value, as write does by default; for what the name says, add format=%q`, path, named))
	}
	return "text"
}

// writePath writes a matrix or a scalar. If the options name no format, the path's ending does.
func writePath(m *machine, x value, path string, opts matio.Options) error {
	switch {
	case path == "":
		return errNoPath
	case x.kind == frameKind || x.kind == listKind:
		return writeCompound(m, x, path, opts)
	case m.dry != nil:
		return dryWrite(m, x, path)
	case x.isScalar():
		return written(m, writeScalar(m, x, path))
	}
	return written(m, writeMatrix(m, x.node, path, opts))
}

func writeMatrix(m *machine, x *flow.Node, path string, opts matio.Options) error {
	out := m.job.Outlet(x)
	if strings.EqualFold(cmp.Or(opts.Format, matio.FormatOf(path)), "npz") && out.Sparse {
		opts.Sparse = true
	}
	opts.TempDir = cmp.Or(opts.TempDir, m.opts.TempDir)
	var w *matio.Writer
	var err error
	if m.job.Leads() {
		if w, err = matio.CreateContext(m.ctx, path, x.Rows(), x.Cols(), opts); err != nil {
			return err
		}
		defer w.Abort()
	}
	asEntries, err := m.job.Largest(boolValue(w != nil && out.Sparse && w.Sparse()).int())
	switch {
	case err != nil:
	case asEntries == 0 && opts.Float32 && m.job.Alone():
		err = flow.ExportSingles(m.g, x, w.WriteFloat32)
	case asEntries == 0:
		err = out.Cells(w.Write)
	case w == nil:
		err = out.Entries(nil)
	default:
		err = cmp.Or(w.WriteEntries(nil), out.Entries(w.WriteEntries))
	}
	if err != nil || w == nil {
		return err
	}
	return w.Commit()
}

func writeScalar(m *machine, x value, path string) error {
	x, err := m.onHost(x)
	if err != nil || !m.job.Leads() {
		return err
	}
	return matio.WriteScalar(path, scalarText(x), valueTypeNames[x.kind])
}
