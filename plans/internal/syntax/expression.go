package syntax

import (
	"strconv"

	"github.com/spillway-engine/spillway/internal/cell"
	"github.com/spillway-engine/spillway/internal/ir"
)

// Levels of precedence, loosest first.
const (
	orLevel = iota + 1
	andLevel
	notLevel
	compareLevel
	addLevel
	multiplyLevel
	remainderLevel
	productLevel
	signLevel
	powerLevel
)

var levels = map[string]int{
	"|": orLevel, "||": orLevel, "&": andLevel, "&&": andLevel,
	"==": compareLevel, "!=": compareLevel, "<": compareLevel, "<=": compareLevel, ">": compareLevel, ">=": compareLevel,
	"+": addLevel, "-": addLevel, "*": multiplyLevel, "/": multiplyLevel, "%%": remainderLevel, "%/%": remainderLevel,
	"%*%": productLevel, "^": powerLevel,
}

func (p *parser) expression() ir.Expr { return p.operation(orLevel) }

func (p *parser) parenthesised() ir.Expr {
	p.expect("(")
	x := p.expression()
	p.expect(")")
	return x
}

// operation parses an expression whose infix operators are at least of the given level.
func (p *parser) operation(least int) ir.Expr {
	p.enter()
	defer p.leave()
	x := p.prefixed()
	for levels[p.peek(0).text] >= least {
		at := p.pos()
		switch op := p.next().text; op {
		case "&&", "||":
			p.fail(at, "DML has no %s; use %s, which evaluates both sides", op, op[:1])
		case "%*%":
			x = &ir.Product{Pos: at, X: x, Y: p.operation(productLevel + 1)}
		case "^":
			x = &ir.Binary{Pos: at, Op: cell.Pow, X: x, Y: p.operation(powerLevel)}
		default:
			x = &ir.Binary{Pos: at, Op: cell.Lookup(op), X: x, Y: p.operation(levels[op] + 1)}
		}
	}
	return x
}

func (p *parser) prefixed() ir.Expr {
	at := p.pos()
	switch {
	case p.accept("-"):
		return &ir.Unary{Pos: at, Op: cell.Neg, X: p.operation(signLevel)}
	case p.accept("+"):
		return &ir.Unary{Pos: at, X: p.operation(signLevel)}
	case p.accept("!"):
		return &ir.Unary{Pos: at, Op: cell.Not, X: p.operation(notLevel)}
	default:
		return p.primary()
	}
}

func (p *parser) primary() ir.Expr {
	at, called := p.pos(), p.peek(1).text == "("
	switch {
	case p.is("("):
		return p.parenthesised()
	case p.accept("["):
		c := &ir.Call{Pos: at, Name: "list", Native: ir.LookupNative("list")}
		p.list("]", func() { c.Args = append(c.Args, p.argument()) })
		return c
	case called && p.accept("ifdef"):
		return p.ifdef()
	case p.peek(0).kind == argumentToken:
		return &ir.Argument{Pos: at, Name: p.next().text[1:]}
	case !p.atName():
		return p.literal()
	case called:
		return p.call()
	}
	v := &ir.Variable{Pos: at, Name: p.next().text}
	// Line ends mean nothing, so a [ may also open the next statement.
	if p.is("[") && !p.atTargets() {
		return &ir.Index{X: v, Subscripts: p.subscripts()}
	}
	return v
}

func (p *parser) literal() ir.Expr {
	x := &ir.Literal{Pos: p.pos()}
	var err error
	switch t := p.peek(0); {
	case t.kind == intToken:
		x.Type = ir.Int
		if x.Int, err = strconv.ParseInt(t.text, 10, 64); err != nil {
			p.fail(x.Pos, "this integer does not fit in 64 bits; add .0 to make it a double")
		}
	case t.kind == doubleToken:
		x.Type = ir.Double
		x.Double, _ = strconv.ParseFloat(t.text, 64) // too large a number is Infinity
	case t.kind == stringToken:
		x.Type, x.Text = ir.String, unquote(t.text)
	case t.text == "TRUE":
		x.Type, x.Int = ir.Boolean, 1
	case t.text == "FALSE":
		x.Type = ir.Boolean
	default:
		p.failBefore(t, x.Pos, "expected an expression, found %s", t)
	}
	p.next()
	return x
}

func (p *parser) ifdef() ir.Expr {
	p.expect("(")
	x := &ir.Argument{Pos: p.pos()}
	if p.peek(0).kind != argumentToken {
		p.expected("a $name")
		return x
	}
	x.Name = p.next().text[1:]
	p.expect(",")
	x.Default = p.expression()
	p.expect(")")
	return x
}

func (p *parser) call() *ir.Call {
	c := &ir.Call{Pos: p.pos()}
	c.Name = p.next().text
	p.expect("(")
	p.list(")", func() { c.Args = append(c.Args, p.argument()) })
	p.skipSemicolons() // the grammar allows them after any call, even inside an expression
	return c
}

func (p *parser) argument() ir.Arg {
	arg := ir.Arg{Pos: p.pos()}
	if p.peek(1).text == "=" {
		arg.Name = p.name()
		p.next()
	}
	arg.Value = p.expression()
	return arg
}

func (p *parser) subscripts() ir.Subscripts {
	s := ir.Subscripts{Pos: p.pos()}
	p.expect("[")
	s.Rows = p.subscript()
	if p.accept(",") {
		s.Cols = p.subscript()
	}
	p.expect("]")
	return s
}

func (p *parser) subscript() ir.Range {
	if p.is(",") || p.is("]") {
		return ir.Range{}
	}
	r := ir.Range{From: p.expression()}
	if p.accept(":") {
		r.To = p.expression()
	}
	return r
}
