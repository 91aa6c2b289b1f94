package resolve

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/spillway-engine/spillway/internal/ir"
	"github.com/spillway-engine/spillway/plans/internal/library"
)

// levelsPerCall is the height of tree that takes about as much stack as a call is allowed.
const levelsPerCall = 32

// call binds c, of whose results the first wanted are used.
func (s *scope) call(c *ir.Call, wanted int) {
	if s.err != nil {
		return
	}
	if err := s.bind(c, wanted); errors.Is(err, errors.ErrUnsupported) && !s.certain() {
		s.postpone(c, err)
	} else if err != nil {
		s.report(err)
	}
	c.Weight = 1 + s.height/levelsPerCall
	for i := range c.Args {
		s.expr(&c.Args[i].Value)
	}
	if s.err == nil {
		s.notePath(c)
	}
}

// certain reports that every run that gets far enough comes to the code at hand.
func (s *scope) certain() bool {
	return s.function == s.program.Main && s.blocks == 1 && len(s.guards) == 0
}

// postpone leaves a refusal to the run that reaches the call.
func (s *scope) postpone(c *ir.Call, err error) {
	if placed := s.traced(err); placed != nil {
		c.Native, c.Function, c.ForScalar, c.Refusal = nil, nil, nil, placed.Err
		s.program.Refusals = append(s.program.Refusals, placed)
	}
}

func (s *scope) bind(c *ir.Call, wanted int) error {
	if c.Native == nil {
		if err := s.lookUp(c); err != nil {
			return err
		}
	}
	if err := s.checkEval(c); err != nil {
		return err
	}
	s.orderAsSystemDS(c)
	signature := c.Native
	if f := c.Function; f != nil {
		if err := callable(c, f); err != nil {
			return err
		}
		signature = &ir.Native{Params: f.Params, Results: len(f.Results), Keyed: true}
	}
	switch {
	case wanted <= signature.Results:
		return match(c, signature)
	case signature.Results == 0:
		return c.Errorf("%s gives no result", c.Name)
	default:
		return c.Errorf("%d results are wanted, but %s gives only %d", wanted, c.Name, signature.Results)
	}
}

func callable(c *ir.Call, f *ir.Function) error {
	if f.External {
		return c.Wrap(ir.Unsupported("%s is an externalFunction, which is not supported", c.Name))
	}
	return nil
}

// lookUp finds what c calls: a function of its own file, else a native one, else a library's builtin.
func (s *scope) lookUp(c *ir.Call) error {
	if namespace, name, ok := strings.Cut(c.Name, "::"); ok {
		return s.lookUpIn(c, namespace, name)
	}
	if f := s.module.functions[c.Name]; f != nil {
		c.Function = s.use(c, definition{f, s.module})
		return nil
	}
	if c.Native = ir.LookupNative(c.Name); c.Native != nil {
		return nil
	}
	if err := s.lookUpBuiltin(c); err != nil || c.Function != nil {
		return err
	}
	if d, ok := s.helpers[c.Name]; ok && s.module.builtin {
		c.Function = s.use(c, d)
		return nil
	}
	if err := refusal(c.Name); err != nil {
		return c.Wrap(err)
	}
	return c.Errorf("unknown function %s%s", c.Name, ir.DidYouMean(c.Name, slices.Concat(s.module.names(), ir.NativeNames(), library.Names())))
}

func (s *scope) use(c *ir.Call, d definition) *ir.Function {
	if callable(c, d.function) == nil {
		s.need(d, &route{call: c, from: s.via})
	}
	return d.function
}

func (s *scope) lookUpIn(c *ir.Call, namespace, name string) error {
	imp, ok := s.module.imported(namespace)
	if !ok {
		return c.Errorf("unknown namespace %s%s", namespace, ir.DidYouMean(namespace, slices.Collect(maps.Keys(s.module.imports))))
	}
	m, err := s.source(imp)
	if err != nil {
		return err
	}
	if m.functions[name] == nil {
		return c.Errorf("%s has no function %s%s", imp.Path, name, ir.DidYouMean(name, m.names()))
	}
	c.Function = s.use(c, definition{m.functions[name], m})
	return nil
}

// lookUpBuiltin binds c if a library has a file for it. The file names its
// function m_NAME, s_NAME or f_NAME, after the kind of its first parameter.
func (s *scope) lookUpBuiltin(c *ir.Call) error {
	if strings.ContainsAny(c.Name, `/\`) { // eval's names are any text
		return nil
	}
	m, err := s.builtin(c.Pos, c.Name)
	if m == nil {
		return err
	}
	scalar := m.functions["s_"+c.Name]
	f := cmp.Or(m.functions["m_"+c.Name], scalar, m.functions["f_"+c.Name], m.functions[c.Name])
	if f == nil {
		return c.Errorf("%s defines no function m_%s", m.file.Main.Source.Name, c.Name)
	}
	c.Function = s.use(c, definition{f, m})
	if scalar != nil && scalar != f && interchangeable(f, scalar) {
		c.ForScalar = s.use(c, definition{scalar, m})
	}
	return nil
}

// interchangeable reports whether a call that suits f also suits g.
func interchangeable(f, g *ir.Function) bool {
	return len(f.Params) > 0 && len(f.Results) == len(g.Results) && callable(&ir.Call{Pos: g.Pos}, g) == nil &&
		slices.EqualFunc(f.Params, g.Params, func(p, q ir.Param) bool { return p.Default == nil || q.Default != nil })
}

// match gives each argument its parameter: named ones first, then the others in order.
func match(c *ir.Call, signature *ir.Native) error {
	params := signature.Params
	given := make([]bool, len(params))
	if !signature.Keyed && !signature.Labelled {
		dropStrangeNames(c, params)
	}
	if !signature.Labelled {
		if err := matchNames(c, params, given); err != nil {
			return err
		}
	}
	next := 0
	for i := range c.Args {
		arg := &c.Args[i]
		if arg.Name != "" && !signature.Labelled {
			continue
		}
		for next < len(params) && given[next] {
			next++
		}
		if next < len(params) {
			given[next] = true
		} else if !signature.Variadic {
			return arg.Errorf("too many arguments: %s takes %d, and is given %d", c.Name, len(params), len(c.Args))
		}
		arg.Param = next
		next++
	}
	for i, p := range params {
		if !given[i] && !p.Optional && p.Default == nil {
			return c.Errorf("%s needs a value for %s", c.Name, p.Name)
		}
	}
	return nil
}

// dropStrangeNames makes all arguments positional if one has a name that no parameter has.
func dropStrangeNames(c *ir.Call, params []ir.Param) {
	strange := func(arg ir.Arg) bool {
		return arg.Name != "" && !slices.ContainsFunc(params, func(p ir.Param) bool { return p.Name == arg.Name })
	}
	if slices.ContainsFunc(c.Args, strange) {
		for i := range c.Args {
			c.Args[i].Name = ""
		}
	}
}

func matchNames(c *ir.Call, params []ir.Param, given []bool) error {
	names := make([]string, len(params))
	for i, p := range params {
		names[i] = p.Name
	}
	for i := range c.Args {
		arg := &c.Args[i]
		if arg.Name == "" {
			continue
		}
		if arg.Param = slices.Index(names, arg.Name); arg.Param < 0 {
			return arg.Errorf("%s has no parameter %s%s", c.Name, arg.Name, ir.DidYouMean(arg.Name, names))
		}
		if given[arg.Param] {
			return arg.Errorf("%s is given %s twice", c.Name, arg.Name)
		}
		given[arg.Param] = true
	}
	return nil
}

// outOfScope are the native functions of SystemDS that have no counterpart here.
var outOfScope = strings.Fields(`autoDiff federated interQuantile lineage map range sql tensor transformmeta`)

// refusal explains a name that is no misspelling, but cannot be called. It returns nil for any other.
func refusal(name string) error {
	switch {
	case slices.Contains(outOfScope, name):
		return ir.Unsupported("%s is not supported", name)
	case name == "return":
		return errors.New("DML has no return statement; a function's results are the last values of its named outputs")
	default:
		return nil
	}
}
