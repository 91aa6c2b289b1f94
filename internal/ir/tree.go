package ir

import "github.com/spillway-engine/spillway/internal/cell"

// Expr is an expression. Its parts are evaluated in the order written.
type Expr interface {
	Position() Pos
	expr()
}

// Operands returns the parts of an expression, in the order written. The expression may be nil, and so may a part.
func Operands(e Expr) (parts []Expr) {
	switch e := e.(type) {
	case *Argument:
		return []Expr{e.Default}
	case *Exists:
		return []Expr{e.X}
	case *Unary:
		return []Expr{e.X}
	case *Binary:
		return []Expr{e.X, e.Y}
	case *Product:
		return []Expr{e.X, e.Y}
	case *Index:
		return append([]Expr{e.X}, e.Bounds()...)
	case *Call:
		for _, arg := range e.Args {
			parts = append(parts, arg.Value)
		}
	}
	return parts
}

// Bounds returns the ends of both ranges, of which any may be nil.
func (s *Subscripts) Bounds() []Expr { return []Expr{s.Rows.From, s.Rows.To, s.Cols.From, s.Cols.To} }

// Literal is a constant of type Int, Double, Boolean (in Int, as 0 or 1) or String.
type Literal struct {
	Pos
	Type   Type
	Int    int64
	Double float64
	Text   string
}

// Variable reads a slot.
type Variable struct {
	Pos
	Name string
	Slot int
	// Last says that nothing reads this value of the variable again.
	Last bool
}

// Argument is $Name, which ifdef may give a Default.
type Argument struct {
	Pos
	Name    string
	Index   int
	Default Expr
	// Dead are the slots that die where Default is not evaluated.
	Dead []int
}

// Exists tells whether X, a [Variable] or an [Argument], has a value.
type Exists struct {
	Pos
	X Expr
}

// Unary applies a prefix operator. Op is nil for +.
type Unary struct {
	Pos
	Op *cell.Func
	X  Expr
}

// Binary applies a cellwise operator. Its position is the operator's.
type Binary struct {
	Pos
	Op   *cell.Func
	X, Y Expr
}

// Product is X %*% Y.
type Product struct {
	Pos
	X, Y Expr
}

// Index is X[Rows, Cols].
type Index struct {
	X *Variable
	Subscripts
}

// Subscripts is what stands in the brackets after a variable.
type Subscripts struct {
	Pos
	Rows, Cols Range
}

// Range is From:To. To is nil for a single subscript, and both are nil for all.
type Range struct{ From, To Expr }

// Call is a call of exactly one of Native and Function, unless it is refused. [a, b] is a call of list.
type Call struct {
	Pos
	// Name is the name as written, with its namespace.
	Name     string
	Args     []Arg
	Native   *Native
	Function *Function
	// ForScalar, if set, stands in for Function where the first parameter is given a scalar.
	ForScalar *Function
	// Weight is what the call counts toward [MaxRecursion]: one, or more from deep inside a tree.
	Weight int
	// Columns, in a call of read, has all the column subscripts that the plan applies to the result. They are literals
	// and $arguments. It is nil if the plan may need any column.
	Columns []Range
	// Refusal, if set, says why the call cannot run.
	Refusal error
}

// Arg is one argument of a call.
type Arg struct {
	Pos
	// Name is empty for a positional argument.
	Name  string
	Value Expr
	// Param is the place of the parameter that takes the argument.
	Param int
}

func (*Literal) expr()  {}
func (*Variable) expr() {}
func (*Argument) expr() {}
func (*Exists) expr()   {}
func (*Unary) expr()    {}
func (*Binary) expr()   {}
func (*Product) expr()  {}
func (*Index) expr()    {}
func (*Call) expr()     {}

// Stmt is a statement.
type Stmt interface{ Info() *StmtInfo }

// StmtInfo is what all statements have.
type StmtInfo struct {
	Pos
	// ID numbers the statements of a program from 0.
	ID int
	// Dead are the slots that the statement may leave set, but that are not read
	// again. Most values die earlier, at a [Variable] that is marked Last.
	Dead []int
}

// Info returns s.
func (s *StmtInfo) Info() *StmtInfo { return s }

// Block is a branch or a body.
type Block struct {
	Stmts []Stmt
	// Dead are the slots that may be set on entry, but that are not read again.
	Dead []int
}

// Target is a variable, or a part of one, to assign to. Its subscripts are
// evaluated after the value.
type Target struct {
	Pos
	Name string
	Slot int
	// Part is nil for the whole variable.
	Part *Subscripts
}

// Assign is Target = Value, or Target += Value.
type Assign struct {
	StmtInfo
	Target     Target
	Value      Expr
	Accumulate bool
}

// Invoke is a call whose first results, if any, go to Targets.
type Invoke struct {
	StmtInfo
	Targets []Target
	Call    *Call
}

// If is a choice between two blocks.
type If struct {
	StmtInfo
	Test       Expr
	Then, Else Block
}

// Loop is what all loops have. Its Dead slots die when the loop ends.
type Loop struct {
	StmtInfo
	Body Block
	// Reads are the slots that an iteration may read, in ascending order.
	Reads []int
	// Limits are the parts of a while loop's condition that compare a variable, to which each iteration adds 1, with a bound.
	Limits []*Binary
}

// While repeats its body while Test holds.
type While struct {
	Loop
	Test Expr
}

// For counts from From to To, and is a parfor if Parallel is set. Step may be nil.
type For struct {
	Loop
	Counter        Target
	From, To, Step Expr
	Parallel       bool
	// Unchecked says that the loop has the option check=0, and Serial that it has par=1.
	Unchecked, Serial bool
	// Writes are the slots that the body assigns, and Carried those of them
	// whose value an iteration may take from the one before. Outlive are those that may be read after the loop.
	Writes, Carried, Outlive []int
}
