package resolve

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spillway-engine/spillway/internal/ir"
)

// linker returns the Link of a script's program. Each lookup parses afresh, so runs share nothing that changes.
func linker(s script, config Config) func(ir.Lookup) (*ir.Program, error) {
	return func(l ir.Lookup) (*ir.Program, error) {
		main, _, err := config.parseMain(s)
		if err != nil {
			return nil, err
		}
		caller, err := script{l.Source.Name, l.Source.Text, s.answer}.parse()
		if err != nil {
			return nil, err
		}
		f, call := forwarder(l)
		r := newResolver(config, &ir.Program{
			Name: s.name, Main: f, Arguments: slices.Clone(l.Arguments), Uses: make([]ir.Use, len(l.Arguments)), Statements: l.Statements,
		}, main)
		for i, argument := range l.Arguments {
			r.arguments[argument] = i
		}
		r.need(definition{f, r.home(caller, l.Name)}, nil)
		if err := r.queue[0].lookUp(call); err != nil {
			return nil, err
		}
		if l.AllResults {
			passAllResults(f, call)
		} else if call.Function != nil && len(call.Function.Results) > 0 || call.Native != nil && call.Native.Results > 0 {
			f.Results = []ir.Param{{Pos: l.Pos, Name: "result"}}
			f.Body.Stmts = []ir.Stmt{&ir.Assign{StmtInfo: ir.StmtInfo{Pos: l.Pos}, Target: ir.Target{Pos: l.Pos, Name: "result"}, Value: call}}
		}
		return r.finish()
	}
}

// forwarder returns a function that passes its parameters on to the one that l asks for.
func forwarder(l ir.Lookup) (*ir.Function, *ir.Call) {
	f, call := &ir.Function{Pos: l.Pos, Name: "eval"}, &ir.Call{Pos: l.Pos, Name: l.Name}
	for i, label := range l.Labels {
		name := "argument " + strconv.Itoa(i+1)
		f.Params = append(f.Params, ir.Param{Pos: l.Pos, Name: name})
		call.Args = append(call.Args, ir.Arg{Pos: l.Pos, Name: label, Value: &ir.Variable{Pos: l.Pos, Name: name}})
	}
	f.Body.Stmts = []ir.Stmt{&ir.Invoke{StmtInfo: ir.StmtInfo{Pos: l.Pos}, Call: call}}
	return f, call
}

// passAllResults makes the results of a forwarder's call its own.
func passAllResults(f *ir.Function, call *ir.Call) {
	var names []string
	if call.Function != nil {
		for _, p := range call.Function.Results {
			names = append(names, p.Name)
		}
	} else {
		for i := range call.Native.Results {
			names = append(names, "result"+strconv.Itoa(i+1))
		}
	}
	invoke := &ir.Invoke{StmtInfo: ir.StmtInfo{Pos: f.Pos}, Call: call}
	for _, name := range names {
		f.Results, invoke.Targets = append(f.Results, ir.Param{Pos: f.Pos, Name: name}), append(invoke.Targets, ir.Target{Pos: f.Pos, Name: name})
	}
	f.Body.Stmts = []ir.Stmt{invoke}
}

// home returns the file in which eval looks a name up: its own, if that has the function or namespace, or else the script.
func (r *resolver) home(caller *module, name string) *module {
	namespace, _, _ := strings.Cut(name, "::")
	if _, imported := caller.imported(namespace); imported && namespace != name || caller.functions[name] != nil {
		return caller
	}
	return r.main
}

// checkEval finds a misspelt name in a call of eval that spells it out.
func (s *scope) checkEval(c *ir.Call) error {
	if c.Native == nil || c.Native.Name != "eval" && c.Native.Name != "evalList" || len(c.Args) == 0 {
		return nil
	}
	name, ok := c.Args[0].Value.(*ir.Literal)
	if !ok || name.Type != ir.String {
		return nil
	}
	home := *s
	home.module = s.home(s.module, name.Text)
	return home.lookUp(&ir.Call{Pos: name.Pos, Name: name.Text})
}
