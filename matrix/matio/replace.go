package matio

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"

	"github.com/spillway-engine/spillway/internal/atomicfile"
)

// How a new file takes the place of an older one, and of what lies beside that.

// CheckCreate returns the error that writing to path must end in, as far as that shows without the data.
// It changes nothing. With an empty path it checks only opts.
func CheckCreate(path string, opts Options) error {
	if err := opts.settleForWriting(path); err != nil {
		return fmt.Errorf("write %s: %w", cmp.Or(path, "a file"), err)
	}
	info, err := os.Stat(path)
	switch {
	case path == "":
		return nil
	case err == nil && info.IsDir() && hasMetadata(path): // an earlier result, which one of its kind may replace
		return nil
	case err == nil && !info.IsDir() && !info.Mode().IsRegular(): // to open and close a pipe would end it
		return nil
	}
	file, err := createFile(path)
	if err != nil {
		return err
	}
	if file.Abort(); file.InPlace() || !formats[opts.Format].described {
		return nil
	}
	if file, err = atomicfile.Create(path + metadataSuffix); err == nil {
		file.Abort()
	}
	return err
}

func hasMetadata(path string) bool {
	_, err := os.Stat(path + metadataSuffix)
	return err == nil
}

// partName matches what SystemDS leaves in the folder of a large matrix, on one machine or on Spark.
var partName = regexp.MustCompile(`^\.?(\d+-m-\d+|part-(r-|m-)?\d+|_SUCCESS)(\.crc)?$`)

// createFile begins a file. The only folder that it replaces is one of SystemDS's parts, with its .mtd file and nothing else in it.
func createFile(path string) (*atomicfile.File, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() && hasMetadata(path) {
		entries, err := os.ReadDir(path)
		foreign := func(e os.DirEntry) bool { return !e.Type().IsRegular() || !partName.MatchString(e.Name()) }
		if err == nil && len(entries) > 0 && !slices.ContainsFunc(entries, foreign) {
			return atomicfile.CreateOverFolder(path)
		}
	}
	return atomicfile.Create(path)
}

// commit gives a file its name, together with its .mtd file. If it has none, an older one is removed.
func commit(file *atomicfile.File, path string, m *metadata) error {
	if file.InPlace() {
		return file.Commit()
	}
	if err := removeChecksums(path, file.Target(), path+metadataSuffix); err != nil {
		return err
	}
	if m == nil {
		if err := file.Commit(); err != nil {
			return err
		}
		if err := os.Remove(path + metadataSuffix); !absent(err) {
			return err
		}
		return nil
	}
	content, err := m.encode()
	if err != nil {
		return err
	}
	meta, err := atomicfile.Create(path + metadataSuffix)
	if err != nil {
		return err
	}
	defer meta.Abort()
	if _, err := meta.Write(content); err != nil {
		return err
	}
	return file.Commit(meta)
}

// removeChecksums removes the hidden files in which SystemDS keeps the checksums of these. It would refuse their new content.
func removeChecksums(paths ...string) error {
	const magic = "crc\x00"
	for _, path := range paths {
		sums := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".crc")
		file, err := os.Open(sums)
		if absent(err) {
			continue
		} else if err != nil {
			return err
		}
		head, err := io.ReadAll(io.LimitReader(file, int64(len(magic))))
		if _ = file.Close(); err == nil && string(head) == magic {
			if err := os.Remove(sums); err != nil && !absent(err) {
				return err
			}
		}
	}
	return nil
}

func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENAMETOOLONG)
}
