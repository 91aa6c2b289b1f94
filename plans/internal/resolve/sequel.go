package resolve

import (
	"cmp"
	"errors"
	"slices"

	"github.com/spillway-engine/spillway/internal/ir"
	"github.com/spillway-engine/spillway/plans/internal/syntax"
)

// script is the name and the text of a main file. If answer is set, the text may be an expression, which is assigned to that.
type script struct{ name, text, answer string }

// parse leaves a lone call as a statement, since only resolving it tells whether it has a value.
func (s script) parse() (*module, error) {
	m, err := parseModule(s.name, s.text)
	if err == nil || s.answer == "" {
		return m, err
	}
	file, notExpression := syntax.ParseAnswer(s.name, s.text, s.answer)
	if notExpression == nil {
		return &module{file: file, functions: map[string]*ir.Function{}, imports: map[string]syntax.Import{}}, nil
	}
	a, _ := errors.AsType[*ir.Error](err)
	b, _ := errors.AsType[*ir.Error](notExpression)
	if a != nil && b != nil && cmp.Or(b.Line-a.Line, b.Col-a.Col) > 0 { // the reading that got further is the likelier
		return nil, notExpression
	}
	return nil, err
}

// answerCall makes a script that is a lone call assign its value, if it has one.
func (s *scope) answerCall() {
	stmts := s.function.Body.Stmts
	if len(stmts) != 1 || s.answer == "" {
		return
	}
	call, ok := stmts[0].(*ir.Invoke)
	if !ok || len(call.Targets) > 0 {
		return
	}
	probe := &ir.Call{Pos: call.Call.Pos, Name: call.Call.Name}
	if s.lookUp(probe) == nil && (probe.Native != nil && probe.Native.Results > 0 || probe.Function != nil && len(probe.Function.Results) > 0) || probe.Name == "exists" {
		stmts[0] = &ir.Assign{StmtInfo: call.StmtInfo, Target: ir.Target{Pos: call.Pos, Name: s.answer}, Value: call.Call}
	}
}

// parseMain parses a script, and gives it the functions and namespaces of the earlier ones, of which the latest wins.
// It also returns the scripts that still contribute any, this one included.
func (c Config) parseMain(s script) (main *module, contributing []script, err error) {
	if main, err = s.parse(); err != nil {
		return nil, nil, err
	}
	if len(main.functions)+len(main.imports) > 0 {
		contributing = []script{s}
	}
	for _, older := range c.earlier {
		m, err := parseModule(older.name, older.text)
		if err != nil {
			return nil, nil, err
		}
		if inherit(main.functions, m.functions)+inherit(main.imports, m.imports) > 0 {
			contributing = append(contributing, older)
		}
	}
	return main, contributing, nil
}

// inherit adds what dst lacks, and returns how much that is.
func inherit[T any](dst, src map[string]T) (added int) {
	for name, v := range src {
		if _, has := dst[name]; !has {
			dst[name] = v
			added++
		}
	}
	return added
}

// continuer returns the Continue of a program.
func continuer(config Config, earlier []script) func(ir.Sequel) (*ir.Program, error) {
	config.earlier = earlier
	return func(s ir.Sequel) (*ir.Program, error) {
		return program(script{s.Name, s.Text, s.Answer}, config, s.Keeps)
	}
}

// open reports the code outside all functions in a sequel, whose variables may come from earlier scripts.
func (s *scope) open() bool { return s.keeps != nil && s.function == s.program.Main }

// inheritVariable declares a variable that a sequel uses but does not assign.
func (s *scope) inheritVariable(at ir.Pos, name string) int {
	slot := s.declare(at, name)
	if v, isConstant := constants[name]; isConstant {
		s.program.Presets = append(s.program.Presets, ir.Preset{Slot: slot, Value: v})
	} else {
		s.program.Inherited = append(s.program.Inherited, ir.Variable{Pos: at, Name: name, Slot: slot})
	}
	return slot
}

// keepTargets makes results of the variables that a sequel assigns and is asked to keep.
func (s *scope) keepTargets() {
	f, seen := s.function, map[int]bool{}
	eachTarget(&f.Body, func(t *ir.Target, _ bool) {
		if !seen[t.Slot] {
			s.program.Assigned = append(s.program.Assigned, t.Slot)
		}
		seen[t.Slot] = true
	})
	slices.Sort(s.program.Assigned)
	for _, slot := range s.program.Assigned {
		if s.keeps(f.Variables[slot]) {
			f.Results = append(f.Results, ir.Param{Pos: f.Pos, Name: f.Variables[slot], Slot: slot})
		}
	}
}
