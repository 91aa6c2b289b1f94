// Package ir is the form in which a plan passes from the front end to the engine.
//
// The parser builds the trees, and the resolver completes them: variables get
// slots, calls are bound, and liveness is worked out. After that a [Program]
// never changes, so any number of runs may share it.
package ir

// Limits on a plan. Past one, it is refused at the guilty line.
const (
	// MaxSourceBytes is the size of one script file.
	MaxSourceBytes = 4 << 20
	// MaxNesting is the depth of brackets, prefix operators and blocks.
	MaxNesting = 250
	// MaxHeight is the height of a syntax tree, to which each operator of a chain like a+b+c adds one.
	MaxHeight = 5000
	// MaxVariables is the number of variables in one function, or outside all functions.
	MaxVariables = 10000
	// MaxRecursion is the depth of calls. See [Call.Weight].
	MaxRecursion = 5000
)

// Plan is the representation of the public plan type, which shows nothing of it.
type Plan struct{ program *Program }

// NewPlan wraps a finished program.
func NewPlan(p *Program) *Plan { return &Plan{program: p} }

// Program returns the program behind p, or nil for a nil or zero Plan.
func (p *Plan) Program() *Program {
	if p == nil {
		return nil
	}
	return p.program
}

// Program is a script with every function that it can reach.
type Program struct {
	Name string
	// Main holds the statements outside any function.
	Main *Function
	// Arguments are the names of the $arguments, without the $, by [Argument.Index].
	Arguments []string
	// Needs are the uses of $arguments that have no default.
	Needs []Need
	// Uses says more of each $argument, by the same index.
	Uses []Use
	// Statements is one more than the largest [StmtInfo.ID].
	Statements int
	// Refusals are the calls that cannot run here, but that a run may never reach.
	Refusals []*Error
	// Sources are all scripts that were read, the main one first, and Lib the folders that were searched for them.
	Sources []*Source
	Lib     []string
	// Link makes the program behind a call of eval. It is nil if there can be none.
	Link func(Lookup) (*Program, error)
	// Continue makes a program that goes on from this one. Defines says that this one adds functions or namespaces,
	// and Imports that it has any namespace.
	Continue         func(Sequel) (*Program, error)
	Defines, Imports bool
	// In a sequel, Inherited are the variables that only an earlier script can have set, at their first use,
	// and Assigned the slots that it may change. Presets are for the variables that have the names of constants.
	Inherited []Variable
	Assigned  []int
	Presets   []Preset
}

// Preset is the value that a variable has unless an earlier script has set it.
type Preset struct {
	Slot  int
	Value float64
}

// Use is what a program does with an $argument.
type Use struct {
	// Default is the first that ifdef gives it, or nil.
	Default Expr
	// Read and Written say that it is the path of such a call.
	Read, Written bool
}

// Lookup asks for a function by a name that only a run knows. The Main of the
// program that answers it takes a parameter for each label, and passes them on.
type Lookup struct {
	// Pos is the call of eval.
	Pos
	Name string
	// Labels are the names of the arguments, empty for positional ones.
	Labels []string
	// AllResults asks for all results, under their own names, and not just the first.
	AllResults bool
	// Arguments and Statements are those that the run has already. The new program continues them.
	Arguments  []string
	Statements int
}

// Need says that a run must be given Argument, unless it is given one of the
// others, in whose ifdef the use is the default.
type Need struct {
	Argument *Argument
	Unless   []int
}

// Function is a function written in DML.
type Function struct {
	Pos
	Name    string
	Params  []Param
	Results []Param
	Body    Block
	// External marks an externalFunction, which has no body and cannot be called.
	External bool
	// Variables are the names of the slots. Parameter i has slot i.
	Variables []string
}

// Param is a parameter or a result.
type Param struct {
	Pos
	Name string
	Type Type
	// Default is the value of a DML function's parameter that is left out. It may read other parameters.
	Default Expr
	// Optional marks a native function's parameter that may be left out.
	Optional bool
	Slot     int
}

// Type is what a parameter or result is declared to hold.
type Type uint8

// The types. Scalars are converted to Int, Double, Boolean and String.
const (
	Any Type = iota
	Scalar
	Int
	Double
	Boolean
	String
	Matrix
	List
	Frame
	// Numeric is a matrix, a number or a boolean.
	Numeric
)

// String names the type, with its article, for messages.
func (t Type) String() string {
	return [...]string{
		Any: "a value", Scalar: "a scalar", Int: "an integer", Double: "a double", Boolean: "a boolean",
		String: "a string", Matrix: "a matrix", List: "a list", Frame: "a frame", Numeric: "a matrix or a number",
	}[t]
}
