// Package memory names ranges of device memory without exposing addresses.
package memory

import "unsafe"

// Slab is one allocation of device memory. Only the device that made it can reach its bytes.
type Slab interface {
	// Size returns the slab's length in bytes.
	Size() int64
}

// Buffer is a range of a [Slab]. The zero Buffer is empty and belongs to no slab.
type Buffer struct {
	Slab   Slab
	Offset int64 // bytes from the start of the slab
	Size   int64 // bytes
}

// Slice returns size bytes of b, starting offset bytes into it.
func (b Buffer) Slice(offset, size int64) Buffer {
	return Buffer{Slab: b.Slab, Offset: b.Offset + offset, Size: size}
}

// From returns all of b but its first offset bytes.
func (b Buffer) From(offset int64) Buffer {
	return b.Slice(offset, b.Size-offset)
}

// Element is a type that memory can be viewed as.
type Element interface {
	~float64 | ~complex64 | ~complex128 | ~float32 | ~int64 | ~uint64 | ~int32 | ~uint32 | ~uint16 | ~uint8 | ~bool
}

// View returns b as a slice of T that shares its memory. b must be aligned for T.
func View[T Element](b []byte) []T {
	var element T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/int(unsafe.Sizeof(element)))
}

// Bytes returns the memory of s.
func Bytes[T Element](s []T) []byte {
	var element T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(element)))
}
