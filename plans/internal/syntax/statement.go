package syntax

import "github.com/spillway-engine/spillway/internal/ir"

// block parses statements in braces, or a single one without.
func (p *parser) block() ir.Block {
	p.enter()
	defer p.leave()
	var b ir.Block
	open := p.pos()
	if !p.accept("{") {
		p.statement(&b)
		return b
	}
	for p.skipSemicolons(); !p.accept("}"); {
		if p.peek(0).kind == endToken {
			p.failBefore(p.peek(0), open, `this "{" has no closing "}"`)
			break
		}
		p.statement(&b)
	}
	return b
}

// statement parses one statement and adds it to b, unless it is a declaration.
func (p *parser) statement(b *ir.Block) {
	defer p.skipSemicolons()
	info := ir.StmtInfo{Pos: p.pos()}
	called := p.peek(1).text == "("
	switch {
	case p.atFunction():
		p.fail(p.pos(), "a function can be defined only at the top level of a file")
	case called && p.is("source"):
		p.sourceDeclaration()
	case called && p.accept("setwd"):
		p.dir = p.path()
	case p.accept("if"):
		b.Stmts = append(b.Stmts, p.ifStatement(info))
	case p.accept("while"):
		s := &ir.While{Loop: ir.Loop{StmtInfo: info}, Test: p.parenthesised()}
		s.Body = p.block()
		b.Stmts = append(b.Stmts, s)
	case p.is("for") || p.is("parfor"):
		b.Stmts = append(b.Stmts, p.forStatement(info))
	case p.is("[") && p.atTargets():
		b.Stmts = append(b.Stmts, p.multipleAssignment(info))
	case !p.atName():
		p.expected("a statement")
	case called:
		b.Stmts = append(b.Stmts, &ir.Invoke{StmtInfo: info, Call: p.call()})
	default:
		b.Stmts = append(b.Stmts, p.assignment(info))
	}
}

func (p *parser) path() string {
	p.expect("(")
	path := p.quoted()
	p.expect(")")
	return path
}

func (p *parser) sourceDeclaration() {
	imp := Import{Pos: p.pos(), Dir: p.dir}
	p.next()
	imp.Path = p.path()
	p.expect("as")
	imp.Namespace = p.name()
	p.file.Imports = append(p.file.Imports, imp)
}

func (p *parser) ifStatement(info ir.StmtInfo) ir.Stmt {
	s := &ir.If{StmtInfo: info, Test: p.parenthesised()}
	s.Then = p.block()
	if p.accept("else") {
		s.Else = p.block()
	}
	return s
}

func (p *parser) forStatement(info ir.StmtInfo) ir.Stmt {
	s := &ir.For{Loop: ir.Loop{StmtInfo: info}, Parallel: p.next().text == "parfor"}
	p.expect("(")
	s.Counter.Pos = p.pos()
	s.Counter.Name = p.name()
	p.expect("in")
	p.loopRange(s)
	for p.accept(",") {
		p.loopOption(s)
	}
	p.expect(")")
	s.Body = p.block()
	return s
}

func (p *parser) loopRange(s *ir.For) {
	at := p.pos()
	s.From = p.expression()
	if p.accept(":") {
		s.To = p.expression()
		return
	}
	call, ok := s.From.(*ir.Call)
	if !ok || call.Name != "seq" || len(call.Args) < 2 || len(call.Args) > 3 {
		p.fail(at, "a loop runs over from:to, seq(from, to) or seq(from, to, step)")
		return
	}
	bounds := []*ir.Expr{&s.From, &s.To, &s.Step}
	for i, arg := range call.Args {
		if arg.Name != "" {
			p.fail(arg.Pos, "seq takes no named arguments in a loop header")
		}
		*bounds[i] = arg.Value
	}
}

// loopOption parses name=value. All options but check are hints for a scheduler, and are dropped.
func (p *parser) loopOption(s *ir.For) {
	name := p.name()
	p.expect("=")
	if value, ok := p.expression().(*ir.Literal); ok && name == "check" {
		s.Unchecked = value.Int == 0 && value.Double == 0
	} else if ok && name == "par" {
		s.Serial = value.Int == 1
	}
}

// atTargets reports whether the [ ahead opens the left side of [a, b] = f().
func (p *parser) atTargets() bool {
	closer := p.peek(0).closer
	return closer > 0 && isAssignment(p.tokens[closer+1])
}

func (p *parser) multipleAssignment(info ir.StmtInfo) ir.Stmt {
	s := &ir.Invoke{StmtInfo: info}
	p.expect("[")
	p.list("]", func() { s.Targets = append(s.Targets, p.target()) })
	p.next()
	if !p.atName() || p.peek(1).text != "(" {
		p.expected("a function call, whose results go to the names in brackets")
	}
	s.Call = p.call()
	return s
}

func (p *parser) assignment(info ir.StmtInfo) ir.Stmt {
	s := &ir.Assign{StmtInfo: info, Target: p.target()}
	s.Accumulate = p.is("+=")
	if !s.Accumulate && !isAssignment(p.peek(0)) {
		switch name := s.Target.Name; name {
		case "break", "next", "return":
			p.fail(info.Pos, "DML has no %s statement", name)
		default:
			p.fail(info.Pos, "expected an assignment to %s, found %s after it", name, p.peek(0))
		}
	}
	p.next()
	s.Value = p.expression()
	return s
}

func (p *parser) target() ir.Target {
	t := ir.Target{Pos: p.pos()}
	t.Name = p.name()
	if p.is("[") {
		part := p.subscripts()
		t.Part = &part
	}
	return t
}
