// Package resolve turns a parsed script into a program: it gives variables
// their slots, binds calls, loads the files that they need, and works out liveness.
//
// All of the script's own functions are resolved, but of other files only
// those that are called, so a library may hold functions that cannot run here.
package resolve

import (
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/spillway-engine/spillway/internal/ir"
)

// Config says where other files come from.
type Config struct {
	// Lib are the directories searched for source() files and builtin/NAME.dml.
	Lib []string
	// ReadFile returns a file's text, or an error that wraps [io/fs.ErrNotExist].
	ReadFile func(path string) (string, error)

	earlier []script // those that a sequel goes on from, the latest first
}

// Program parses and resolves a script. Its error is an [*ir.Error].
func Program(name, text string, config Config) (*ir.Program, error) {
	return program(script{name: name, text: text}, config, nil)
}

// program resolves a sequel if keeps is set.
func program(s script, config Config, keeps func(string) bool) (*ir.Program, error) {
	main, contributing, err := config.parseMain(s)
	if err != nil {
		return nil, err
	}
	r := newResolver(config, &ir.Program{
		Name: s.name, Main: main.file.Main, Link: linker(s, config),
		Continue: continuer(config, contributing), Defines: len(main.file.Functions)+len(main.file.Imports) > 0, Imports: len(main.imports) > 0,
	}, main)
	r.keeps, r.answer = keeps, s.answer
	for _, imp := range main.file.Imports {
		if _, err := r.source(imp); err != nil {
			return nil, err
		}
	}
	r.need(definition{main.file.Main, main}, nil)
	for _, f := range main.file.Functions {
		r.need(definition{f, main}, nil)
	}
	return r.finish()
}

func newResolver(config Config, program *ir.Program, main *module) *resolver {
	return &resolver{
		config: config, program: program, main: main,
		modules: map[string]*module{}, helpers: map[string]definition{},
		queued: map[*ir.Function]bool{}, arguments: map[string]int{},
	}
}

// finish resolves the functions that are needed, and those that they need.
func (r *resolver) finish() (*ir.Program, error) {
	for i := 0; i < len(r.queue) && r.err == nil; i++ {
		r.queue[i].resolve()
	}
	if r.err != nil {
		return nil, r.err
	}
	r.program.Sources, r.program.Lib = []*ir.Source{r.main.file.Main.Source}, slices.Clone(r.config.Lib)
	for _, path := range slices.Sorted(maps.Keys(r.modules)) {
		r.program.Sources = append(r.program.Sources, r.modules[path].file.Main.Source)
	}
	return r.program, nil
}

// resolver keeps the first error that it meets.
type resolver struct {
	config    Config
	program   *ir.Program
	main      *module
	modules   map[string]*module    // by path
	helpers   map[string]definition // the functions of all builtin files loaded so far
	queue     []*scope
	queued    map[*ir.Function]bool
	arguments map[string]int
	keeps     func(variable string) bool // set for a sequel
	answer    string
	err       *ir.Error
}

// scope resolves one function.
type scope struct {
	*resolver
	definition
	via     *route
	slots   map[string]int
	guards  []int // the arguments in whose ifdef we are
	present []int // the arguments under whose if (exists()) we are
	uses    columnUses
	aliases map[int][]int // by slot: the arguments that it has been assigned
	height  int
	blocks  int // the blocks in which we are
}

// route is the chain of calls by which a library's function was first reached.
type route struct {
	call *ir.Call
	from *route
}

func (r *resolver) need(d definition, via *route) {
	if !r.queued[d.function] {
		r.queued[d.function] = true
		r.queue = append(r.queue, &scope{resolver: r, definition: d, via: via, slots: map[string]int{}, uses: newColumnUses(), aliases: map[int][]int{}})
	}
}

func (s *scope) fail(at ir.Pos, format string, args ...any) { s.report(at.Errorf(format, args...)) }

// report keeps err, an *ir.Error, unless there is an earlier one.
func (s *scope) report(err error) {
	if s.err == nil {
		s.err = s.traced(err)
	}
}

// traced adds to err the calls that lead to this function.
func (s *scope) traced(err error) *ir.Error {
	placed, ok := errors.AsType[*ir.Error](err)
	for r := s.via; ok && r != nil; r = r.from {
		placed.Stack = append(placed.Stack, r.call.Caller())
	}
	return placed
}

var constants = map[string]float64{"NaN": math.NaN(), "Inf": math.Inf(1), "pi": math.Pi}

func (s *scope) resolve() {
	f := s.function
	if f.External {
		return
	}
	for i := range f.Params {
		p := &f.Params[i]
		if _, taken := s.slots[p.Name]; taken {
			s.fail(p.Pos, "%s has two parameters named %s", f.Name, p.Name)
		}
		p.Slot = s.declare(p.Pos, p.Name)
	}
	for i := range f.Params {
		s.expr(&f.Params[i].Default) // while only the parameters have slots
	}
	if s.open() {
		s.answerCall()
	}
	s.declareTargets()
	for i := range f.Results {
		p := &f.Results[i]
		var assigned bool
		if p.Slot, assigned = s.slots[p.Name]; !assigned {
			s.fail(p.Pos, "%s never assigns its result %s", f.Name, p.Name)
		}
		if p.Type == ir.Int && endsAsInteger(&f.Body, p.Name) {
			p.Type = ir.Scalar
		}
	}
	s.block(&f.Body)
	if s.err == nil {
		if s.open() {
			s.keepTargets()
		}
		markLiveness(f)
		s.uses.mark(f)
	}
}

func (s *scope) declare(at ir.Pos, name string) int {
	slot, ok := s.slots[name]
	if !ok {
		slot = len(s.function.Variables)
		s.slots[name], s.function.Variables = slot, append(s.function.Variables, name)
		if slot == ir.MaxVariables {
			s.fail(at, "more variables than the limit of %d", ir.MaxVariables)
		}
	}
	return slot
}

// declareTargets gives a slot to each variable that is assigned whole. One
// that has the name of a constant starts with the constant's value.
func (s *scope) declareTargets() {
	var presets []ir.Stmt
	eachTarget(&s.function.Body, func(t *ir.Target, whole bool) {
		if _, declared := s.slots[t.Name]; declared || !whole {
			return
		}
		slot := s.declare(t.Pos, t.Name)
		if v, ok := constants[t.Name]; ok && s.open() {
			s.program.Presets = append(s.program.Presets, ir.Preset{Slot: slot, Value: v})
		} else if ok {
			presets = append(presets, &ir.Assign{
				StmtInfo: ir.StmtInfo{Pos: t.Pos}, Target: ir.Target{Pos: t.Pos, Name: t.Name},
				Value: &ir.Literal{Pos: t.Pos, Type: ir.Double, Double: v},
			})
		}
	})
	s.function.Body.Stmts = append(presets, s.function.Body.Stmts...)
}

// eachTarget visits all that b assigns to. A target is whole if its old value plays no part.
func eachTarget(b *ir.Block, visit func(t *ir.Target, whole bool)) {
	for _, stmt := range b.Stmts {
		switch stmt := stmt.(type) {
		case *ir.Assign:
			visit(&stmt.Target, stmt.Target.Part == nil && !stmt.Accumulate)
		case *ir.Invoke:
			for i := range stmt.Targets {
				visit(&stmt.Targets[i], stmt.Targets[i].Part == nil)
			}
		case *ir.If:
			eachTarget(&stmt.Then, visit)
			eachTarget(&stmt.Else, visit)
		case *ir.While:
			eachTarget(&stmt.Body, visit)
		case *ir.For:
			visit(&stmt.Counter, true)
			eachTarget(&stmt.Body, visit)
		}
	}
}

func (s *scope) block(b *ir.Block) {
	s.height++
	s.blocks++
	for i := range b.Stmts {
		b.Stmts[i] = s.withoutIdleTarget(b.Stmts[i])
		b.Stmts[i].Info().ID = s.program.Statements
		s.program.Statements++
		s.statement(b.Stmts[i])
	}
	s.blocks--
	s.height--
}

func (s *scope) statement(stmt ir.Stmt) {
	switch stmt := stmt.(type) {
	case *ir.Assign:
		s.target(&stmt.Target)
		s.expr(&stmt.Value)
		s.uses.seeAssignment(stmt)
		if given := s.argumentsIn(stmt.Value); s.err == nil && given != nil {
			s.aliases[stmt.Target.Slot] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.aliases[stmt.Target.Slot], given))))
		}
	case *ir.Invoke:
		for i := range stmt.Targets {
			s.target(&stmt.Targets[i])
		}
		s.call(stmt.Call, len(stmt.Targets))
	case *ir.If:
		s.expr(&stmt.Test)
		outer := s.present
		if test, ok := stmt.Test.(*ir.Exists); ok {
			if a, ok := test.X.(*ir.Argument); ok {
				s.present = append(slices.Clip(outer), a.Index)
			}
		}
		s.block(&stmt.Then)
		s.present = outer
		s.block(&stmt.Else)
	case *ir.While:
		s.expr(&stmt.Test)
		s.block(&stmt.Body)
		stmt.Limits = limitsOf(stmt.Test, &stmt.Body)
	case *ir.For:
		s.target(&stmt.Counter)
		s.expr(&stmt.From, &stmt.To, &stmt.Step)
		s.block(&stmt.Body)
	}
}

func (s *scope) target(t *ir.Target) {
	t.Slot = s.slot(t.Pos, t.Name)
	if t.Part != nil {
		s.subscripts(t.Part)
	}
}

func (s *scope) subscripts(x *ir.Subscripts) {
	s.expr(&x.Rows.From, &x.Rows.To, &x.Cols.From, &x.Cols.To)
}

func (s *scope) slot(at ir.Pos, name string) int {
	slot, ok := s.slots[name]
	if ok || s.err != nil {
		return slot
	} else if s.open() {
		return s.inheritVariable(at, name)
	}
	hint := ir.DidYouMean(name, slices.Concat(s.function.Variables, []string{"TRUE", "FALSE", "NaN", "Inf"}))
	if hint == "" && s.function != s.program.Main {
		hint = "; a function sees only its own variables, and a default only the parameters"
	}
	s.fail(at, "variable %s is never assigned%s", name, hint)
	return 0
}

// expr resolves expressions in place. Any may be nil.
func (s *scope) expr(places ...*ir.Expr) {
	s.height++
	for _, place := range places {
		switch {
		case *place == nil || s.err != nil:
		case s.height > ir.MaxHeight:
			s.fail((*place).Position(), "this expression is longer than the limit of %d operators in a row", ir.MaxHeight)
		default:
			*place = s.resolved(*place)
			s.uses.see(*place)
		}
	}
	s.height--
}

func (s *scope) resolved(e ir.Expr) ir.Expr {
	switch e := e.(type) {
	case *ir.Variable:
		_, declared := s.slots[e.Name]
		if v, ok := constants[e.Name]; ok && !declared && !s.open() {
			return &ir.Literal{Pos: e.Pos, Type: ir.Double, Double: v}
		}
		e.Slot = s.slot(e.Pos, e.Name)
	case *ir.Argument:
		s.argument(e)
	case *ir.Unary:
		s.expr(&e.X)
	case *ir.Binary:
		s.expr(&e.X, &e.Y)
		return complemented(e)
	case *ir.Product:
		s.expr(&e.X, &e.Y)
	case *ir.Index:
		e.X.Slot = s.slot(e.X.Pos, e.X.Name)
		s.subscripts(&e.Subscripts)
	case *ir.Call:
		if e.Name == "exists" && s.module.functions[e.Name] == nil {
			return s.exists(e)
		}
		s.call(e, 1)
	}
	return e
}

// exists resolves exists(x), exists("x") and exists($x).
func (s *scope) exists(c *ir.Call) ir.Expr {
	var x ir.Expr
	if len(c.Args) == 1 {
		x = c.Args[0].Value
	}
	if name, ok := x.(*ir.Literal); ok && name.Type == ir.String {
		x = &ir.Variable{Pos: name.Pos, Name: name.Text}
	}
	switch x := x.(type) {
	case *ir.Variable:
		var declared bool
		if x.Slot, declared = s.slots[x.Name]; !declared && s.open() {
			x.Slot = s.declare(x.Pos, x.Name)
		} else if !declared {
			return &ir.Literal{Pos: c.Pos, Type: ir.Boolean}
		}
	case *ir.Argument:
		s.number(x)
		x.Default = nil
	default:
		s.fail(c.Pos, "exists takes one variable, its name in quotes, or a $name")
	}
	return &ir.Exists{Pos: c.Pos, X: x}
}

func (r *resolver) number(a *ir.Argument) {
	var known bool
	if a.Index, known = r.arguments[a.Name]; !known {
		a.Index = len(r.program.Arguments)
		r.arguments[a.Name], r.program.Arguments = a.Index, append(r.program.Arguments, a.Name)
		r.program.Uses = append(r.program.Uses, ir.Use{})
	}
}

func (s *scope) argument(a *ir.Argument) {
	s.number(a)
	if a.Default == nil && slices.Contains(s.present, a.Index) {
		return
	}
	if a.Default == nil {
		s.program.Needs = append(s.program.Needs, ir.Need{Argument: a, Unless: slices.Clone(s.guards)})
		return
	}
	s.guards = append(s.guards, a.Index)
	s.expr(&a.Default)
	s.guards = s.guards[:len(s.guards)-1]
	if use := &s.program.Uses[a.Index]; use.Default == nil {
		use.Default = a.Default
	}
}
