// Package syntax parses DML into trees whose names are not yet resolved.
package syntax

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spillway-engine/spillway/internal/ir"
)

// File is one parsed script.
type File struct {
	// Main holds the statements outside any function.
	Main      *ir.Function
	Functions []*ir.Function
	Imports   []Import
}

// Import is source(Path) as Namespace. It holds for its whole file.
type Import struct {
	ir.Pos
	Path, Namespace string
	// Dir is the path of the last setwd before it, if any.
	Dir string
}

// Parse parses a script. Its error is an [*ir.Error].
func Parse(name, text string) (*File, error) {
	return parse(name, text, func(p *parser) {
		for p.skipSemicolons(); p.peek(0).kind != endToken; p.skipSemicolons() {
			if p.atFunction() {
				p.file.Functions = append(p.file.Functions, p.function())
			} else {
				p.statement(&p.file.Main.Body)
			}
		}
	})
}

// ParseAnswer parses a lone expression, as a script that assigns it to a variable.
func ParseAnswer(name, text, variable string) (*File, error) {
	return parse(name, text, func(p *parser) {
		at := p.pos()
		p.file.Main.Body.Stmts = []ir.Stmt{&ir.Assign{StmtInfo: ir.StmtInfo{Pos: at}, Target: ir.Target{Pos: at, Name: variable}, Value: p.expression()}}
		if p.skipSemicolons(); p.peek(0).kind != endToken {
			p.expected("an operator")
		}
	})
}

func parse(name, text string, all func(*parser)) (*File, error) {
	if len(text) > ir.MaxSourceBytes {
		return nil, ir.Pos{Source: ir.NewSource(name, "")}.Errorf("the script is larger than the limit of %d MiB", ir.MaxSourceBytes>>20)
	}
	source := ir.NewSource(name, text)
	tokens, err := scan(source)
	if err != nil {
		return nil, err
	}
	p := parser{source: source, tokens: tokens, file: &File{Main: &ir.Function{Pos: ir.Pos{Source: source}}}}
	if all(&p); p.err != nil {
		return nil, p.err
	}
	return p.file, nil
}

// parser keeps its first error, and from then on sees only the end of the
// file. So its methods need no error results, and every loop ends there.
type parser struct {
	source *ir.Source
	tokens []token
	at     int
	depth  int
	dir    string
	file   *File
	err    error
}

func (p *parser) peek(ahead int) token { return p.tokens[min(p.at+ahead, len(p.tokens)-1)] }
func (p *parser) pos() ir.Pos          { return ir.Pos{Source: p.source, Offset: p.peek(0).offset} }
func (p *parser) is(text string) bool  { return p.peek(0).text == text }

func (p *parser) next() token {
	t := p.peek(0)
	p.at++
	return t
}

func (p *parser) fail(at ir.Pos, format string, args ...any) {
	if p.err == nil {
		p.err = at.Errorf(format, args...)
	}
	p.at = len(p.tokens)
}

// hints explain the tokens that someone who knows R is likely to misplace.
var hints = map[string]string{
	"<-": `; to compare with a negative number, write "< -"`,
	":":  "; a range can stand only in a subscript or a loop header, so use seq(from, to)",
	"[":  "; only a variable can be indexed",
}

func (p *parser) expected(what string) {
	p.failBefore(p.peek(0), p.pos(), "expected %s, found %s%s", what, p.peek(0), hints[p.peek(0).text])
}

// failBefore is fail for a fault that shows at a token. If that is the end of the file, the script is only incomplete.
func (p *parser) failBefore(t token, at ir.Pos, format string, args ...any) {
	if p.err == nil && t.kind == endToken {
		p.err = at.Wrap(ir.Incomplete(fmt.Sprintf(format, args...)))
	}
	p.fail(at, format, args...)
}

func (p *parser) accept(text string) bool {
	found := p.is(text)
	if found {
		p.at++
	}
	return found
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.expected(`"` + text + `"`)
	}
}

func (p *parser) skipSemicolons() {
	for p.is(";") {
		p.at++
	}
}

var keywords = strings.Fields("if else while for parfor in function externalFunction TRUE FALSE")

func (p *parser) atName() bool {
	return p.peek(0).kind == nameToken && !slices.Contains(keywords, p.peek(0).text)
}

// name parses a name that is being defined, and so has no namespace.
func (p *parser) name() string {
	if !p.atName() || strings.Contains(p.peek(0).text, "::") {
		p.expected("a name")
	}
	return p.next().text
}

func (p *parser) quoted() string {
	if p.peek(0).kind != stringToken {
		p.expected("a string in quotes")
		return ""
	}
	return unquote(p.next().text)
}

// list parses items between commas, and the closing bracket.
func (p *parser) list(closer string, item func()) {
	if p.accept(closer) {
		return
	}
	for item(); p.accept(","); {
		item()
	}
	if !p.accept(closer) {
		p.expected(`"," or "` + closer + `"`)
	}
}

func (p *parser) enter() {
	if p.depth++; p.depth > ir.MaxNesting {
		p.fail(p.pos(), "nested deeper than the limit of %d levels", ir.MaxNesting)
	}
}

func (p *parser) leave() { p.depth-- }

func isAssignment(t token) bool { return t.text == "=" || t.text == "<-" }
