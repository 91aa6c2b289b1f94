package serve

import (
	"io"
	"unsafe"
)

// slots is the number of parts of the shared memory.
const slots = 4

// stream is one call's use of the shared memory, for reading or else for writing.
type stream struct {
	*Server
	call *call
	// turn counts the slots that are done, and at is the place in the current one.
	turn, at int64
	// size is that of the chunk being read, and lent counts the slots that the client has yet to empty.
	size, lent int64
	ended      bool
}

func (s *stream) offset() int64 { return s.turn%slots*s.slotSize + s.at }

func (s *stream) await() (request, error) {
	select {
	case r := <-s.call.signals:
		return r, nil
	case <-s.call.ctx.Done():
		return request{}, s.call.ctx.Err()
	}
}

func (s *stream) Read(p []byte) (int, error) {
	if s.size == 0 && !s.ended {
		r, err := s.await()
		if err != nil {
			return 0, err
		}
		s.size, s.ended = min(r.Bytes, s.slotSize), r.Bytes <= 0
	}
	if s.ended {
		return 0, io.EOF
	}
	n, err := s.memory.ReadAt(p[:min(int64(len(p)), s.size-s.at)], s.offset())
	if s.at += int64(n); s.at == s.size {
		s.turn, s.at, s.size = s.turn+1, 0, 0
		s.send(message{ID: s.call.ID, Event: "taken"})
	}
	return n, err
}

func (s *stream) Write(p []byte) (written int, _ error) {
	for written < len(p) {
		if s.lent == slots {
			if _, err := s.await(); err != nil {
				return written, err
			}
			s.lent--
		}
		n, err := s.memory.WriteAt(p[written:][:min(int64(len(p)-written), s.slotSize-s.at)], s.offset())
		if written, s.at = written+n, s.at+int64(n); err != nil {
			return written, err
		} else if s.at == s.slotSize {
			s.flush()
		}
	}
	return written, nil
}

// flush hands over the slot that is being written.
func (s *stream) flush() {
	if s.at > 0 && s.size == 0 {
		s.send(message{ID: s.call.ID, Event: "chunk", Bytes: s.at})
		s.turn, s.at, s.lent = s.turn+1, 0, s.lent+1
	}
}

// bytesOf returns the memory of some numbers.
func bytesOf[T int32 | float64](numbers []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(numbers))), len(numbers)*int(unsafe.Sizeof(T(0))))
}
