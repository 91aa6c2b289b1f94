//go:build unix

package main

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheShellHasHistoryAndSurvivesCtrlC(t *testing.T) {
	history := filepath.Join(t.TempDir(), "history")
	require.NoError(t, os.WriteFile(history, []byte("x = 20 + 1\n"), 0o600))
	cmd := exec.CommandContext(t.Context(), "spillway", "shell", "--history", history, "--budget", "1MiB")
	cmd.Env = append(environment(), "TERM=dumb")
	master, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 200})
	if err != nil {
		t.Skipf("this machine has no pseudo-terminal: %v", err)
	}
	defer master.Close()
	defer time.AfterFunc(30*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
	screen := bufio.NewReader(master)
	press := func(keys string, until ...string) {
		t.Helper()
		_, err := io.WriteString(master, keys)
		require.NoError(t, err)
		for _, want := range until {
			for seen := ""; !strings.HasSuffix(seen, want); {
				c, err := screen.ReadByte()
				require.NoError(t, err, "no %q in %q", want, seen)
				seen += string(c)
			}
		}
	}
	press("", "> ")
	press("\x1b[A\r", "x = 20 + 1", "> ")
	press("x = 0; print(6 * 6); while (TRUE) x += 1\r", "36")
	press("\x03", "no variable has changed", "> ")
	press("x = (\r", "+ ")
	press("\x03", "> ")
	press("2 * x\r", "42", "> ")
	press("\x04")
	require.NoError(t, cmd.Wait())
	kept, err := os.ReadFile(history)
	require.NoError(t, err)
	assert.True(t, strings.HasSuffix(string(kept), "x = (\n2 * x\n"), string(kept))
}
