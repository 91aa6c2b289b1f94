//go:build unix

package checkpoint

import (
	"cmp"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// inUse locks a file until it is closed, or reports that another has. A file system that has no locks keeps nobody out.
func inUse(file *os.File) bool {
	return errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK)
}

// syncFolder makes the names in a folder outlast a loss of power.
func syncFolder(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	if err = f.Sync(); errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) { // as on some network file systems
		err = nil
	}
	return cmp.Or(err, f.Close())
}
