// Package diskshare carries a disk budget, in a context, to code that makes temporary files.
package diskshare

import (
	"context"
	"os"
)

// Reserver counts bytes toward a budget until release is called, or else refuses them.
type Reserver func(bytes int64) (release func(), err error)

type key struct{}

// With returns a context under which temporary files are counted by reserve.
func With(ctx context.Context, reserve Reserver) context.Context {
	return context.WithValue(ctx, key{}, reserve)
}

// Of returns the Reserver of a context. With none, it refuses nothing.
func Of(ctx context.Context) Reserver {
	if reserve, ok := ctx.Value(key{}).(Reserver); ok {
		return reserve
	}
	return func(int64) (func(), error) { return func() {}, nil }
}

// CreateTemp makes a temporary file in dir, or else in the system's folder. It prefers /var/tmp to /tmp, which is often in memory.
func CreateTemp(dir string) (*os.File, error) { return temporary(dir, os.CreateTemp) }

// MkdirTemp is [CreateTemp] for a folder.
func MkdirTemp(dir string) (string, error) { return temporary(dir, os.MkdirTemp) }

func temporary[T any](dir string, create func(dir, pattern string) (T, error)) (T, error) {
	const pattern = ".spillway-*.tmp"
	if dir == "" && os.Getenv("TMPDIR") == "" {
		if made, err := create("/var/tmp", pattern); err == nil {
			return made, nil
		}
	}
	return create(dir, pattern)
}
