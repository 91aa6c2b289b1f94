package kernel

import (
	"embed"
	"slices"
)

//go:embed cu/*.cu cu/*.cl
var files embed.FS

// fixed lists the code that is not generated. It is complete once the package is initialised.
var fixed []*Code

// source returns an embedded file. A wrong name is a bug that any test of the package meets.
func source(file string) string {
	text, err := files.ReadFile("cu/" + file)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// prelude returns what every kernel is compiled with.
func prelude() string { return source("dialect.cu") + source("cells.cu") + source("reduce.cu") }

// load returns an entry point of an embedded file, and lists it in [Fixed].
func load(file, entry string) *Code {
	code := &Code{Entry: entry, Source: prelude() + source(file)}
	fixed = append(fixed, code)
	return code
}

// Fixed returns every entry point that is not generated.
func Fixed() []*Code { return slices.Clone(fixed) }

const (
	blockThreads = 256
	maxBlocks    = 1 << 14
)

// spread returns a launch for a kernel that walks n items with FOR_EACH.
func spread(n int64) Shape {
	return Shape{GridX: int(max(1, min(ceilDiv(n, blockThreads), maxBlocks))), GridY: 1, Block: blockThreads}
}
