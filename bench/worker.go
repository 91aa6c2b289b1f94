package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"
)

// worker is a process that answers each line of JSON with another, which has "Error" if the request failed.
// It starts when it is first asked, and anew after any failure, so that a crash or a hang costs one answer.
type worker[Request, Reply any] struct {
	command []string
	limit   time.Duration // for one answer

	process *exec.Cmd
	in      io.WriteCloser
	out     *json.Decoder
}

func (w *worker[Request, Reply]) start() (err error) {
	process := exec.Command(w.command[0], w.command[1:]...)
	process.Stderr = os.Stderr
	if w.in, err = process.StdinPipe(); err != nil {
		return err
	}
	out, err := process.StdoutPipe()
	if err != nil {
		return err
	}
	if err := process.Start(); err != nil {
		return err
	}
	w.process, w.out = process, json.NewDecoder(out)
	return nil
}

func (w *worker[Request, Reply]) ask(ctx context.Context, request Request) (reply Reply, err error) {
	if ctx.Err() != nil {
		return reply, context.Cause(ctx)
	}
	if w.process == nil {
		if err := w.start(); err != nil {
			return reply, err
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, w.limit, fmt.Errorf("no end in %v", w.limit))
	defer cancel()
	var line json.RawMessage
	answered := make(chan error, 1)
	go func(in io.Writer, out *json.Decoder) {
		answered <- errors.Join(json.NewEncoder(in).Encode(request), out.Decode(&line))
	}(w.in, w.out)
	select {
	case <-ctx.Done():
		w.stop()
		return reply, context.Cause(ctx)
	case err := <-answered:
		if err != nil {
			return reply, fmt.Errorf("no answer (%w): %s", err, w.stop())
		}
	}
	var failure struct{ Error string }
	if err = errors.Join(json.Unmarshal(line, &failure), json.Unmarshal(line, &reply)); failure.Error != "" {
		err = errors.New(failure.Error)
	}
	if err != nil {
		w.stop()
	}
	return reply, err
}

// stop ends the process, which frees what it held on the device, and tells how it ended.
func (w *worker[Request, Reply]) stop() string {
	if w.process == nil {
		return ""
	}
	process := w.process
	w.process = nil
	_ = process.Process.Kill() // it may have ended already
	_ = process.Wait()         // the state tells how
	return process.ProcessState.String()
}
