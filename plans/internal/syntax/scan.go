package syntax

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spillway-engine/spillway/internal/ir"
)

type kind uint8

const (
	endToken kind = iota
	nameToken
	argumentToken
	intToken
	doubleToken
	stringToken
	symbolToken
)

type token struct {
	kind kind
	// text is as written, quotes and all, so no string is mistaken for a keyword or a symbol.
	text   string
	offset int
	// closer is, for a [, the place of its ] among the tokens, or 0.
	closer int
}

func (t token) String() string {
	switch t.kind {
	case endToken:
		return "the end of the file"
	case stringToken:
		return "a string"
	default:
		return strconv.Quote(t.text)
	}
}

// symbols has each symbol before those that are its prefixes.
var symbols = strings.Fields("%*% %/% %% <- <= >= == != += && || ( ) [ ] { } , ; : = < > + - * / ^ ! & |")

var dottedNames = strings.Fields(`as.scalar as.matrix as.frame as.list as.double as.integer as.logical as.boolean
	is.na is.nan is.infinite index.return empty.return lower.tail lower.tri upper.tri`)

type scanner struct {
	source *ir.Source
	text   string
	at     int
}

// scan cuts a source into tokens, the last of which is an endToken.
func scan(source *ir.Source) ([]token, error) {
	s := scanner{source: source, text: source.Text}
	var tokens []token
	var open []int
	for end := 0; ; end = s.at {
		if err := s.skipBlanks(); err != nil {
			return nil, err
		}
		start := s.at
		if start == len(s.text) {
			return append(tokens, token{kind: endToken, offset: end}), nil
		}
		k, err := s.token()
		if err != nil {
			return nil, err
		}
		t := token{kind: k, text: s.text[start:s.at], offset: start}
		if t.text == "[" {
			open = append(open, len(tokens))
		} else if t.text == "]" && len(open) > 0 {
			tokens[open[len(open)-1]].closer, open = len(tokens), open[:len(open)-1]
		}
		tokens = append(tokens, t)
	}
}

func (s *scanner) pos(offset int) ir.Pos { return ir.Pos{Source: s.source, Offset: offset} }

// peek returns the byte that lies ahead places on, or 0 past the end.
func (s *scanner) peek(ahead int) byte {
	if s.at+ahead < len(s.text) {
		return s.text[s.at+ahead]
	}
	return 0
}

func (s *scanner) skip(while func(byte) bool) {
	for s.at < len(s.text) && while(s.text[s.at]) {
		s.at++
	}
}

func (s *scanner) skipBlanks() error {
	for {
		s.skip(func(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' })
		switch {
		case s.peek(0) == '#':
			s.skip(func(c byte) bool { return c != '\n' })
		case s.peek(0) == '/' && s.peek(1) == '*':
			n := strings.Index(s.text[s.at+2:], "*/")
			if n < 0 {
				return s.pos(s.at).Wrap(ir.Incomplete("this comment has no closing */"))
			}
			s.at += n + len("/**/")
		case s.peek(0) == '.' && s.peek(1) <= ' ' && strings.HasSuffix(s.text[:s.at], ")"):
			s.at++ // SystemDS overlooks a full stop after a call, and its library has one
		default:
			return nil
		}
	}
}

func (s *scanner) token() (kind, error) {
	switch c := s.peek(0); {
	case isLetter(c):
		return nameToken, s.name()
	case isDigit(c) || c == '.' && isDigit(s.peek(1)):
		return s.number()
	case c == '"' || c == '\'':
		return stringToken, s.quoted(c)
	case c == '$' && isWord(s.peek(1)):
		s.at++
		s.skip(isWord)
		return argumentToken, nil
	}
	for _, symbol := range symbols {
		if strings.HasPrefix(s.text[s.at:], symbol) {
			s.at += len(symbol)
			return symbolToken, nil
		}
	}
	r, _ := utf8.DecodeRuneInString(s.text[s.at:])
	return 0, s.pos(s.at).Errorf("unexpected character %q", r)
}

func (s *scanner) name() error {
	start := s.at
	s.skip(isWord)
	if s.peek(0) == ':' && s.peek(1) == ':' && isLetter(s.peek(2)) {
		s.at += 2
		s.skip(isWord)
	}
	if s.peek(0) != '.' {
		return nil
	}
	s.skip(func(c byte) bool { return c == '.' || isWord(c) })
	if name := s.text[start:s.at]; !slices.Contains(dottedNames, name) {
		return s.pos(start).Errorf("unknown name %s: only a few built-in names have a dot%s", name, ir.DidYouMean(name, dottedNames))
	}
	return nil
}

func (s *scanner) number() (kind, error) {
	start, k := s.at, intToken
	s.skip(isDigit)
	if s.peek(0) == '.' {
		s.at, k = s.at+1, doubleToken
		s.skip(isDigit)
	}
	if c := s.peek(0); c == 'e' || c == 'E' {
		n := 1
		if s.peek(n) == '+' || s.peek(n) == '-' {
			n++
		}
		if isDigit(s.peek(n)) {
			s.at, k = s.at+n, doubleToken
			s.skip(isDigit)
		}
	}
	end := s.at
	if s.skip(func(c byte) bool { return c == '.' || isWord(c) }); s.at > end {
		return 0, s.pos(start).Errorf("%s is not a number", s.text[start:s.at])
	}
	return k, nil
}

func (s *scanner) quoted(quote byte) error {
	for i := s.at + 1; i < len(s.text); i++ {
		switch s.text[i] {
		case '\\':
			i++
		case quote:
			s.at = i + 1
			return nil
		}
	}
	return s.pos(s.at).Wrap(ir.Incomplete("this string has no closing quote"))
}

// escapes leaves a backslash before any other character as it is.
var escapes = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\'`, `'`, `\n`, "\n", `\t`, "\t", `\r`, "\r", `\b`, "\b", `\f`, "\f")

func unquote(text string) string { return escapes.Replace(text[1 : len(text)-1]) }

func isLetter(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isWord(c byte) bool   { return isLetter(c) || isDigit(c) || c == '_' }
