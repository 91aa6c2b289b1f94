package nvrtc

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// A cache file is fileHeader, the SHA-256 of key and image, and the image.
const fileHeader = "spillway kernel 1\n"

// Cache is a folder of compiled kernels, which several processes may share.
// It only ever saves time: if it is empty, damaged or unwritable, kernels are compiled.
// It is pruned to 256 MiB. The empty Cache stores nothing.
type Cache string

// DefaultCache returns the cache under $SPILLWAY_CACHE_DIR, or else under the user's cache folder.
func DefaultCache() Cache {
	if dir := os.Getenv("SPILLWAY_CACHE_DIR"); dir != "" {
		return Cache(filepath.Join(dir, "kernels"))
	}
	if dir, err := os.UserCacheDir(); err == nil {
		return Cache(filepath.Join(dir, "spillway", "kernels"))
	}
	return ""
}

// Compile is [Compiler.Compile], answered from the cache where possible.
func (cache Cache) Compile(c *Compiler, source string, major, minor int) ([]byte, error) {
	t, err := c.target(major, minor)
	if err != nil {
		return nil, err
	}
	return cache.get(keyOf(c.Version, t.options, source), func() ([]byte, error) { return c.Compile(source, major, minor) })
}

// Has reports that [Cache.Compile] would most likely find the source.
func (cache Cache) Has(c *Compiler, source string, major, minor int) bool {
	t, err := c.target(major, minor)
	if err == nil && cache != "" {
		_, err = os.Stat(filepath.Join(string(cache), keyOf(c.Version, t.options, source)))
	}
	return err == nil && cache != ""
}

func keyOf(version string, options []string, source string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s%q %q %s", fileHeader, version, options, source))
	return hex.EncodeToString(sum[:])
}

func (cache Cache) get(key string, compile func() ([]byte, error)) ([]byte, error) {
	if cache == "" {
		return compile()
	}
	if image, ok := cache.read(key); ok {
		cache.noteUse(key)
		return image, nil
	}
	image, err := compile()
	if err == nil {
		_ = cache.write(key, image) // the next run compiles it again
		cache.prune(cacheBytes)
	}
	return image, err
}

func (cache Cache) read(key string) ([]byte, bool) {
	const start = len(fileHeader) + sha256.Size
	file, err := os.ReadFile(filepath.Join(string(cache), key))
	if err != nil || len(file) <= start {
		return nil, false
	}
	return bytes.Clone(file[start:]), bytes.Equal(file[:start], seal(key, file[start:]))
}

// write renames a finished file into place, so that no reader meets half of it.
func (cache Cache) write(key string, image []byte) error {
	if err := os.MkdirAll(string(cache), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(string(cache), "partial-*")
	if err != nil {
		return err
	}
	_, err = file.Write(append(seal(key, image), image...))
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), filepath.Join(string(cache), key))
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}

// seal returns what stands in front of image in its file.
func seal(key string, image []byte) []byte {
	sum := sha256.Sum256(slices.Concat([]byte(key), image))
	return append([]byte(fileHeader), sum[:]...)
}
