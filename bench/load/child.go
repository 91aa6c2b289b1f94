package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/spillway-engine/spillway/device/discover"
	"github.com/spillway-engine/spillway/engine"
	"github.com/spillway-engine/spillway/plans"
)

const program = `
start = time()
X = read($file)
loaded = time()
total = sum(X)
print((ifelse($summed, time(), loaded) - start) / 1e9 + " " + total)`

// loadOnce loads a file into the tiles of an engine, in a process that has done nothing else.
func loadOnce(ctx context.Context) (err error) {
	plan, err := plans.Parse("load.dml", program, plans.Options{})
	if err != nil {
		return err
	}
	dev, _, err := discover.Open(*deviceName)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dev.Close()) }()
	cfg, summed := engine.Config{Budget: *hostBudget * 1e6, HostBudget: *hostBudget * 1e6}, "FALSE"
	if strings.HasSuffix(*child, singleEnding) {
		cfg.Precision, summed = engine.Single, "TRUE"
	}
	e, err := engine.New(dev, cfg)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	var out strings.Builder
	if _, err := e.Run(ctx, plan, engine.RunOptions{Args: map[string]string{"file": *child, "summed": summed}, Stdout: &out}); err != nil {
		return err
	}
	fmt.Println(strings.TrimSpace(out.String()), peakMegabytes())
	return nil
}

// peakMegabytes returns the most memory that this process has held, where the system tells it.
func peakMegabytes() string {
	status, _ := os.ReadFile("/proc/self/status") // only Linux has it
	if m := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status); m != nil {
		if kibibytes, err := strconv.Atoi(string(m[1])); err == nil {
			return strconv.Itoa(kibibytes * 1024 / 1e6)
		}
	}
	return "-"
}
