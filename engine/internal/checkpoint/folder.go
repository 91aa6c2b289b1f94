// Package checkpoint keeps the files of a run's checkpoints. It does not know what they mean.
//
// A checkpoint is a manifest, which has a version and a checksum, and the blobs that it names, each with a checksum of its own.
// The manifest is written last, under a temporary name, so a checkpoint appears whole or not at all.
// Blobs never change, and later checkpoints may name them again.
package checkpoint

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spillway-engine/spillway/internal/atomicfile"
)

const (
	// version rises with any change to what a manifest or a blob holds.
	version        = 1
	magic          = "spillway checkpoint "
	manifestSuffix = ".manifest"
	blobSuffix     = ".data"
	lockName       = "lock"
)

// ErrRefused is matched by the error for a checkpoint that is damaged, or is another run's. It is public, as engine.ErrCheckpointRefused.
var ErrRefused = errors.New("the checkpoint cannot be resumed")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Folder is where one process keeps its checkpoints, which are numbered from 1.
type Folder struct {
	parent, dir string
	lock        *os.File
	// next is the number of the checkpoint that is being written, and blobs counts its new blobs.
	next, blobs int64
}

// Open makes a rank's folder within parent, and keeps other runs out of it until Close.
func Open(parent string, rank int) (*Folder, error) {
	f := &Folder{parent: parent, dir: filepath.Join(parent, "spillway-rank-"+strconv.Itoa(rank)), next: 1}
	err := os.MkdirAll(f.dir, 0o777) //nolint:gosec // the umask decides
	if err == nil {
		f.lock, err = os.OpenFile(filepath.Join(f.dir, lockName), os.O_RDWR|os.O_CREATE, 0o666) //nolint:gosec // the umask decides
	}
	if err != nil {
		return nil, fmt.Errorf("the folder for checkpoints: %w", err)
	}
	if inUse(f.lock) {
		return nil, errors.Join(fmt.Errorf("another run is keeping its checkpoints in %s", parent), f.Close())
	}
	return f, nil
}

// Close leaves the checkpoints as they are.
func (f *Folder) Close() error { return f.lock.Close() }

// Refuse returns an error that matches [ErrRefused].
func (f *Folder) Refuse(format string, args ...any) error {
	return fmt.Errorf("%w: %s; to start afresh, empty %s or name another folder", ErrRefused, fmt.Sprintf(format, args...), f.parent)
}

func (f *Folder) manifest(number int64) string { return strconv.FormatInt(number, 10) + manifestSuffix }

// Latest returns the number of the newest checkpoint, or 0.
func (f *Folder) Latest() (latest int64, _ error) {
	entries, err := os.ReadDir(f.dir)
	for _, entry := range entries {
		if stem, ok := strings.CutSuffix(entry.Name(), manifestSuffix); ok {
			number, _ := strconv.ParseInt(stem, 10, 64) // 0 for a file that is not ours
			latest = max(latest, number)
		}
	}
	return latest, err
}

// Read returns a checkpoint's manifest.
func Read[M any](f *Folder, number int64) (*M, error) {
	path := filepath.Join(f.dir, f.manifest(number))
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, f.Refuse("%v", err)
	}
	head, body, _ := bytes.Cut(data, []byte("\n"))
	if found, err := strconv.Atoi(strings.TrimPrefix(string(head), magic)); err == nil && found != version {
		return nil, f.Refuse("it has format version %d, and this release reads %d", found, version)
	}
	end := len(data) - crc32.Size
	if len(body) < crc32.Size || crc32.Checksum(data[:end], castagnoli) != binary.LittleEndian.Uint32(data[end:]) {
		return nil, f.Refuse("%s fails its checksum", path)
	}
	m := new(M)
	if err := gob.NewDecoder(bytes.NewReader(body)).Decode(m); err != nil {
		return nil, f.Refuse("%s: %v", path, err)
	}
	return m, nil
}

// Commit completes the next checkpoint, and returns its number. The older ones stay until [Folder.Prune].
func Commit[M any](f *Folder, manifest *M) (number int64, _ error) {
	data := bytes.NewBufferString(magic + strconv.Itoa(version) + "\n")
	if err := gob.NewEncoder(data).Encode(manifest); err != nil {
		return 0, err
	}
	file, err := atomicfile.Create(filepath.Join(f.dir, f.manifest(f.next)))
	if err != nil {
		return 0, err
	}
	defer file.Abort()
	if _, err = file.Write(binary.LittleEndian.AppendUint32(data.Bytes(), crc32.Checksum(data.Bytes(), castagnoli))); err != nil {
		return 0, err
	}
	return f.next, cmp.Or(syncFolder(f.dir), file.Commit(), syncFolder(f.dir))
}

// Prune removes all but one checkpoint, which has the given blobs, or with the number 0 all. The next is numbered after it.
func (f *Folder) Prune(number int64, blobs []Blob) error {
	f.next, f.blobs = number+1, 0
	kept := map[string]bool{f.manifest(number): true, lockName: true}
	for _, b := range blobs {
		kept[b.File] = true
	}
	entries, err := os.ReadDir(f.dir)
	for _, manifests := range []bool{true, false} { // so that none is ever without its blobs
		for _, entry := range entries {
			if name := entry.Name(); err == nil && !kept[name] && strings.HasSuffix(name, manifestSuffix) == manifests {
				err = os.Remove(filepath.Join(f.dir, name))
			}
		}
	}
	return err
}
