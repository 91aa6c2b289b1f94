package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/spillway-engine/spillway/engine/internal/interp"
	"github.com/spillway-engine/spillway/internal/frame"
	"github.com/spillway-engine/spillway/internal/ir"
	"github.com/spillway-engine/spillway/plans"
)

// Session runs scripts one after another, each with the variables and functions that the earlier ones have left.
//
// Its matrices stay in the engine, as a [Resident] does. A call that fails or is cancelled changes no variable.
// Goroutines may share a session, whose calls then take turns; so a function that a call is given must not use it.
type Session struct {
	engine *Engine

	mu        sync.Mutex
	variables map[string]*interp.Kept // nil once closed
	frames    *frame.Store
	// blank has no functions, and latest has all that have been defined.
	blank, latest *ir.Program
	programs      *simplelru.LRU[scriptKey, *ir.Program]
}

type scriptKey struct {
	name, text, answer string
	after              *ir.Program
}

// Script is DML for a [Session].
type Script struct {
	// Name stands for the file in errors and statistics. It is "script" if empty.
	Name string
	Text string
	// Answer, if set, lets the text be a lone expression, as at a prompt. It names the variable that takes the value.
	Answer string
	// From, if set, gives the session's variable from which one of the script's starts, or "" for none.
	// Such a script stands apart: it neither sees the session's functions nor adds to them.
	From func(variable string) string
	// To, if set, gives the session's variable in which one that the script assigns is kept, or "" for none.
	// What is not kept need not be stored, and may be fused away.
	To func(variable string) string
	// Queued lets Run return once the work is queued on a card, so that the next call is prepared meanwhile.
	// A fault of the card is then a later call's error, and the times and overhead in the result are incomplete.
	Queued bool
}

// Variable describes a value of a session.
type Variable struct {
	// Name is that of the variable, or of a list's item if it has one.
	Name string
	// Type is "matrix", "frame", "list", "double", "int", "boolean" or "string".
	Type string
	// Rows and Cols are the size of a matrix or a frame. A list is one column.
	Rows, Cols int64
	Sparse     bool
	// Text is a scalar, as print shows it.
	Text string
	// Items are those of a list.
	Items []Variable
}

// NewSession returns a session with no variables. opts says where the other files of its scripts are.
func (e *Engine) NewSession(opts plans.Options) (*Session, error) {
	blank, err := plans.Parse("session", "", opts)
	if err != nil {
		return nil, err
	}
	s := &Session{
		engine: e, variables: map[string]*interp.Kept{}, blank: (*ir.Plan)(blank).Program(),
		frames: frame.NewStore(context.Background(), e.spillDir, e.reserveHost),
	}
	s.latest = s.blank
	s.programs, _ = simplelru.NewLRU[scriptKey, *ir.Program](mostPlans, nil) // fails only for a size of 0
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return nil, ErrClosed
	}
	e.sessions[s] = struct{}{}
	return s, nil
}

// Run is [Engine.Run] for a script. There is no result if it was refused before it started.
// A text that has run before is not parsed or scheduled again, unless it uses source().
func (s *Session) Run(ctx context.Context, script Script, opts RunOptions) (result *Result, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.variables == nil {
		return nil, ErrSessionClosed
	} else if opts.Checkpoint != (Checkpoint{}) {
		return nil, errors.New("a session keeps no checkpoints, since its variables would not be there to resume with")
	}
	same := func(name string) string { return name }
	from, to, after := script.From, script.To, s.blank
	if from == nil {
		from, after = same, s.latest
	}
	if to == nil {
		to = same
	}
	program, err := s.program(scriptKey{cmp.Or(script.Name, "script"), script.Text, script.Answer, after}, func(name string) bool { return to(name) != "" })
	if err != nil {
		return nil, err
	}
	carried := &interp.Carried{Frames: s.frames, Queued: script.Queued, In: make([]*interp.Kept, len(program.Main.Variables)), Out: map[string]*interp.Kept{}}
	for slot, name := range program.Main.Variables {
		carried.In[slot] = s.variables[from(name)]
	}
	for _, v := range program.Inherited {
		if carried.In[v.Slot] == nil {
			return nil, v.Errorf("variable %s is never assigned%s", v.Name, ir.DidYouMean(v.Name, slices.AppendSeq(slices.Clone(program.Main.Variables), maps.Keys(s.variables))))
		}
	}
	err = errPanicked // unless the function returns
	defer func() {
		for name, k := range carried.Out {
			if err == nil {
				carried.Out[name], s.variables[to(name)] = s.variables[to(name)], k
			}
		}
		if err == nil && script.From == nil && program.Defines {
			s.latest = program
		}
		keepFirst(&err, s.release(slices.Collect(maps.Values(carried.Out))))
	}()
	return s.engine.run(ctx, (*plans.Plan)(ir.NewPlan(program)), opts, carried)
}

// program returns a script's program, which keeps just the variables that keeps accepts.
func (s *Session) program(key scriptKey, keeps func(string) bool) (*ir.Program, error) {
	if p, ok := s.programs.Get(key); ok {
		kept := slices.DeleteFunc(slices.Clone(p.Assigned), func(slot int) bool { return !keeps(p.Main.Variables[slot]) })
		if slices.EqualFunc(kept, p.Main.Results, func(slot int, result ir.Param) bool { return slot == result.Slot }) {
			return p, nil
		}
	}
	p, err := key.after.Continue(ir.Sequel{Name: key.name, Text: key.text, Answer: key.answer, Keeps: keeps})
	if err == nil && !p.Imports { // files may be edited between calls
		s.programs.Add(key, p)
	}
	return p, err
}

// release frees values that no variable has any more, and the frames that none has.
func (s *Session) release(values []*interp.Kept) (err error) {
	for _, k := range values {
		keepFirst(&err, k.Release())
	}
	if s.frames.Mark() > 0 {
		var live []*frame.Frame
		for _, k := range s.variables {
			live = k.AppendFrames(live)
		}
		keepFirst(&err, s.frames.Sweep(0, live))
	}
	return err
}

var variableName = regexp.MustCompile(`^[A-Za-z]\w*$`)

// Set gives a variable the value of an input. To read a file as a frame, run a script that says so.
func (s *Session) Set(ctx context.Context, name string, in Input) error {
	if !variableName.MatchString(name) {
		return fmt.Errorf("%.40q is not the name of a variable", name)
	}
	text := "value = read($input)"
	if in.scalar != nil {
		text = "value = $input"
	}
	script := Script{Name: "set", Text: text, From: func(string) string { return "" }, To: func(string) string { return name }}
	_, err := s.Run(ctx, script, RunOptions{Inputs: Inputs{"input": in}})
	return unplaced(err)
}

// Get gives the value of a variable to an output.
func (s *Session) Get(ctx context.Context, name string, out Output) error {
	script := Script{Name: "get", Text: "write(value, $output)", From: func(string) string { return name }}
	result, err := s.Run(ctx, script, RunOptions{Outputs: Outputs{"output": out}})
	if result == nil && errors.As(err, new(*plans.Error)) {
		return fmt.Errorf("the session has no variable %.40q", name)
	}
	return unplaced(err)
}

// Variables describes the variables of the given names that there are, or with no names all, in order of name.
func (s *Session) Variables(names ...string) []Variable {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(names) == 0 {
		names = slices.Collect(maps.Keys(s.variables))
	}
	var list []Variable
	for _, name := range slices.Sorted(slices.Values(names)) {
		if k := s.variables[name]; k != nil {
			list = append(list, variableOf(k.Describe(name)))
		}
	}
	return list
}

func variableOf(d interp.Description) Variable {
	v := Variable{Name: d.Name, Type: d.Type, Rows: d.Rows, Cols: d.Cols, Sparse: d.Sparse, Text: d.Text}
	for _, item := range d.Items {
		v.Items = append(v.Items, variableOf(item))
	}
	return v
}

// Delete removes the variables of the given names that there are, and frees their memory.
func (s *Session) Delete(names ...string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	values := make([]*interp.Kept, len(names))
	for i, name := range names {
		values[i] = s.variables[name]
		delete(s.variables, name)
	}
	return s.release(values)
}

// Close waits for a call in progress, and frees all variables. It may be called twice. Closing the engine closes its sessions.
func (s *Session) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.variables == nil {
		return nil
	}
	values := slices.Collect(maps.Values(s.variables))
	s.variables = nil
	s.engine.mu.Lock()
	delete(s.engine.sessions, s)
	s.engine.mu.Unlock()
	return errors.Join(s.release(values), s.frames.Close())
}
