package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/term"
)

// errAbandoned reports Ctrl-C at the prompt.
var errAbandoned = errors.New("the entry was abandoned")

// prompt reads the lines of standard input, with editing and history if that is a terminal.
type prompt struct {
	plain    *bufio.Reader
	terminal *term.Terminal
	keys     *keyboard
}

func newPrompt(historyPath string) *prompt {
	if !isTerminal(os.Stdin) || !isTerminal(os.Stderr) {
		return &prompt{plain: bufio.NewReader(os.Stdin)}
	}
	p := &prompt{keys: &keyboard{Writer: os.Stderr}}
	p.terminal = term.NewTerminal(p.keys, "")
	p.terminal.History = loadHistory(historyPath)
	return p
}

func (p *prompt) interactive() bool { return p.terminal != nil }

// read returns the next line, which may continue an entry. After ctx has ended, it must not be called again.
func (p *prompt) read(ctx context.Context, continued bool) (string, error) {
	next := p.readPlain
	if p.interactive() {
		stdin := int(os.Stdin.Fd())
		state, err := term.MakeRaw(stdin)
		if err != nil {
			return "", err
		}
		defer func() { _ = term.Restore(stdin, state) }() // it fails only if the terminal is gone
		if width, height, err := term.GetSize(stdin); err == nil && width > 0 {
			_ = p.terminal.SetSize(width, height) // the next write fails too
		}
		p.terminal.SetPrompt(map[bool]string{false: "> ", true: "+ "}[continued])
		next = p.readTyped
	}
	var line string
	done := make(chan error, 1)
	go func() {
		var err error
		line, err = next()
		done <- err
	}()
	select {
	case err := <-done:
		return line, err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (p *prompt) readPlain() (string, error) {
	line, err := p.plain.ReadString('\n')
	if line != "" {
		return strings.TrimRight(line, "\r\n"), nil
	}
	return "", err
}

func (p *prompt) readTyped() (string, error) {
	line, err := p.terminal.ReadLine()
	if p.keys.interrupted {
		p.keys.interrupted = false
		return "", errAbandoned
	}
	return line, err
}

// keyboard makes Ctrl-C clear the line and end it. The editor would take it for the end of the input.
type keyboard struct {
	io.Writer
	interrupted bool
}

func (k *keyboard) Read(p []byte) (int, error) {
	const ctrlC, clearAndEnter = 3, "\x05\x15\r"
	n, err := os.Stdin.Read(p)
	if bytes.IndexByte(p[:n], ctrlC) >= 0 {
		k.interrupted, n = true, copy(p, clearAndEnter)
	}
	return n, err
}

// mostHistory is how many lines are remembered.
const mostHistory = 1000

// history is the lines that were typed, oldest first. They are also added to a file, if that can be written.
type history struct {
	lines []string
	path  string
}

func loadHistory(path string) *history {
	if dir, err := os.UserCacheDir(); path == "" && err == nil {
		path = filepath.Join(dir, "spillway-shell", "history")
		_ = os.MkdirAll(filepath.Dir(path), 0o700) // without it, history lasts for this shell
	}
	text, _ := os.ReadFile(path) // there may be none yet
	lines := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	return &history{lines: lines[max(0, len(lines)-mostHistory):], path: path}
}

func (h *history) Len() int           { return len(h.lines) }
func (h *history) At(back int) string { return h.lines[len(h.lines)-1-back] }

func (h *history) Add(line string) {
	if strings.TrimSpace(line) == "" || len(h.lines) > 0 && h.At(0) == line {
		return
	}
	h.lines = append(h.lines, line)
	if f, err := os.OpenFile(h.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		_, _ = f.WriteString(line + "\n") // a line that is lost is only not offered again
		_ = f.Close()
	}
}
