package frame

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/spillway-engine/spillway/internal/diskshare"
	"github.com/spillway-engine/spillway/internal/hostmem"
)

// segmentSize is the unit in which a store takes memory or disk, and gives it back.
const segmentSize = 2 << 20

// HostReserver counts bytes toward a budget of memory until release is called, or else refuses them.
type HostReserver func(bytes int64) (release func(), ok bool)

// Store holds the cells of large frames: in memory while the host budget has room, and then in a temporary file.
// It is a log. Bytes are appended and never changed, and [Store.Sweep] frees the segments that no frame uses.
type Store struct {
	ctx     context.Context
	dir     string
	reserve HostReserver

	mu       sync.RWMutex
	end      int64              // the address of the next byte
	segments map[int64]*segment // by address / segmentSize
	file     *os.File
	linked   bool    // the system would not remove the file while it is open
	filed    int64   // the length of the file
	vacant   []int64 // places in the file that are free again
}

// segment is in memory, or else at a place in the file.
type segment struct {
	memory  []byte
	place   int64
	release func()
	used    bool // during a sweep
}

// NewStore returns a store that spills into dir, or else into the system's folder, within the disk budget that ctx carries.
// With a nil reserve, all that is not small goes there. Work on its frames stops when ctx ends. The caller must Close it.
func NewStore(ctx context.Context, dir string, reserve HostReserver) *Store {
	if reserve == nil {
		reserve = func(int64) (func(), bool) { return nil, false }
	}
	return &Store{ctx: ctx, dir: dir, reserve: reserve, segments: map[int64]*segment{}}
}

// Follow makes later work on the store's frames go by another context. None may be under way.
func (s *Store) Follow(ctx context.Context) { s.ctx = ctx }

// append stores the parts end to end, and returns the addresses between which they lie.
func (s *Store) append(parts ...[]byte) (start, end int64, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	start = s.end
	for _, part := range parts {
		for len(part) > 0 {
			seg, err := s.tail()
			if err != nil {
				return 0, 0, err
			}
			offset := s.end % segmentSize
			n := min(int64(len(part)), segmentSize-offset)
			if seg.memory != nil {
				copy(seg.memory[offset:], part)
			} else if _, err := s.file.WriteAt(part[:n], seg.place+offset); err != nil {
				return 0, 0, fmt.Errorf("spill a frame: %w", err)
			}
			part, s.end = part[n:], s.end+n
		}
	}
	return start, s.end, nil
}

// tail returns the segment of the next byte.
func (s *Store) tail() (seg *segment, err error) {
	if seg = s.segments[s.end/segmentSize]; seg != nil {
		return seg, nil
	}
	if seg = s.inMemory(); seg == nil {
		if seg, err = s.onDisk(); err != nil {
			return nil, fmt.Errorf("spill a frame: %w", err)
		}
	}
	s.segments[s.end/segmentSize] = seg
	return seg, nil
}

func (s *Store) inMemory() *segment {
	release, ok := s.reserve(segmentSize)
	if !ok {
		return nil
	}
	memory, err := hostmem.Alloc(segmentSize)
	if err != nil {
		release()
		return nil
	}
	return &segment{memory: memory, release: release}
}

func (s *Store) onDisk() (*segment, error) {
	release, err := diskshare.Of(s.ctx)(segmentSize)
	if err != nil {
		return nil, err
	}
	if s.file == nil {
		if s.file, err = diskshare.CreateTemp(s.dir); err != nil {
			release()
			return nil, err
		}
		s.linked = os.Remove(s.file.Name()) != nil
	}
	seg := &segment{place: s.filed, release: release}
	if last := len(s.vacant) - 1; last >= 0 {
		seg.place, s.vacant = s.vacant[last], s.vacant[:last]
	} else {
		s.filed += segmentSize
	}
	return seg, nil
}

// read fills dst from an address. Many calls may run at once, and beside append.
func (s *Store) read(dst []byte, address int64) error {
	for len(dst) > 0 {
		s.mu.RLock()
		seg := s.segments[address/segmentSize]
		s.mu.RUnlock()
		offset := address % segmentSize
		n := min(int64(len(dst)), segmentSize-offset)
		if seg == nil {
			return errors.New("internal error: a frame is used after it was freed")
		} else if seg.memory != nil {
			copy(dst, seg.memory[offset:])
		} else if _, err := s.file.ReadAt(dst[:n], seg.place+offset); err != nil {
			return fmt.Errorf("read a spilled frame: %w", err)
		}
		dst, address = dst[n:], address+n
	}
	return nil
}

// Mark is a moment in the life of a store. The zero Mark is its start.
type Mark int64

// Mark returns the present moment. It may be called on a nil Store.
func (s *Store) Mark() Mark {
	if s == nil {
		return 0
	}
	return Mark(s.end)
}

// Sweep frees what has been stored since a mark, but for what the given frames use.
// No other frame made since then may be used again, and no work on frames may be under way.
func (s *Store) Sweep(since Mark, live []*Frame) error {
	for _, f := range live {
		for _, c := range f.columns {
			for i := range c.chunks {
				s.markUsed(&c.chunks[i])
			}
		}
	}
	var err error
	for index, seg := range s.segments {
		if !seg.used && index*segmentSize >= int64(since) && index != s.end/segmentSize {
			err = errors.Join(err, s.free(index))
		}
		seg.used = false
	}
	return err
}

func (s *Store) markUsed(c *chunk) {
	if c.cells != nil {
		return
	}
	for index := c.stored.address / segmentSize; index*segmentSize < c.stored.end; index++ {
		if seg := s.segments[index]; seg != nil {
			seg.used = true
		}
	}
}

func (s *Store) free(index int64) error {
	seg := s.segments[index]
	delete(s.segments, index)
	defer seg.release()
	if seg.memory != nil {
		return hostmem.Free(seg.memory)
	}
	if s.vacant = append(s.vacant, seg.place); int64(len(s.vacant))*segmentSize < s.filed {
		return nil
	}
	s.vacant, s.filed = nil, 0
	return s.file.Truncate(0)
}

// Close frees everything. It may be called on a nil Store.
func (s *Store) Close() (err error) {
	if s == nil {
		return nil
	}
	for index := range s.segments {
		err = errors.Join(err, s.free(index))
	}
	if s.file != nil {
		if err = errors.Join(err, s.file.Close()); s.linked {
			err = errors.Join(err, os.Remove(s.file.Name()))
		}
		s.file = nil
	}
	return err
}
