package main

import (
	"os"

	"golang.org/x/sys/unix"
)

// uncache takes a file out of the system's cache.
func uncache(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED)
}
