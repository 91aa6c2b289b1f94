package checkpoint

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Digest stands for some content.
type Digest = [sha256.Size]byte

// Stamp returns what changes when a matrix's file, its .mtd or a file in its folder is written. It reads none of them.
func Stamp(path string) (Digest, error) {
	return walk(path, func(w io.Writer, _ string, info fs.FileInfo) error {
		_, err := fmt.Fprint(w, info.Size(), info.ModTime().UnixNano())
		return err
	})
}

// Content returns the digest of the same files' bytes.
func Content(ctx context.Context, path string) (Digest, error) {
	buffer := make([]byte, 1<<20)
	return walk(path, func(w io.Writer, path string, _ fs.FileInfo) error {
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		defer f.Close()
		for copied := int64(1); copied > 0 && err == nil; {
			if copied, err = io.CopyBuffer(w, io.LimitReader(f, 64<<20), buffer); err == nil {
				err = ctx.Err()
			}
		}
		return err
	})
}

// walk visits the plain files. It passes over a pipe, which cannot be read twice.
func walk(path string, visit func(w io.Writer, path string, info fs.FileInfo) error) (Digest, error) {
	sum := sha256.New()
	for _, suffix := range []string{"", ".mtd"} {
		root, err := filepath.EvalSymlinks(path + suffix)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			err = filepath.WalkDir(root, func(name string, _ fs.DirEntry, err error) error {
				info, missing := os.Stat(name)
				if err = errors.Join(err, missing); err != nil || !info.Mode().IsRegular() {
					return err
				}
				fmt.Fprintf(sum, "%q %d\n", name[len(root):]+suffix, info.Size())
				return visit(sum, name, info)
			})
		}
		if err != nil {
			return Digest{}, err
		}
	}
	return Digest(sum.Sum(nil)), nil
}
