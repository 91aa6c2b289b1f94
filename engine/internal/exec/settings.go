package exec

import (
	"github.com/spillway-engine/spillway/device"
	"github.com/spillway-engine/spillway/engine/internal/tile"
	"github.com/spillway-engine/spillway/internal/kernel"
	"github.com/spillway-engine/spillway/matrix"
)

const (
	// alignment is that of every buffer that a library may see.
	alignment = 256
	// mostWorkspace bounds what one kernel gets for partial results, or a library for its own use.
	mostWorkspace = 32 << 20
	// leastSymmetricSide is the side from which half a product keeps a GPU as busy as the whole.
	leastSymmetricSide = 2048
	// A pipeline uses at most mostShared bytes of shared memory, of which it needs ownShared for itself.
	mostShared, ownShared = 163 << 10, 11 << 10
	// roundingGain is the rate of TF32 over that of float64 on the cards that are best at float64.
	roundingGain = 8
	// reservedShared is what a multiprocessor has beyond the most that one block may ask for.
	reservedShared = 1 << 10
)

// Settings are all that the cutting of work may depend on, besides shapes. None changes during a run.
type Settings struct {
	Processor kernel.Processor
	// Budget is in bytes, and TileCells is the most cells in a tile.
	Budget, TileCells int64
	// These are as in [Config], but Rounds is set only where the device has the matrix units.
	Single, Rounds, Unpacked bool
	Emulates                 bool
	// SingleGain is about how many times as fast the device's BLAS multiplies the run's float32 as float64, if that is much. Else it is 0.
	SingleGain int64
	HostShare  float64
	maxAlloc   int64
}

func settingsOf(cfg Config) Settings {
	info := cfg.Device.Info()
	features := info.Features
	if features == (device.Features{}) { // released callers of Explain describe a card by its compute capability alone
		features = device.TypicalFeatures(info.Capability)
	}
	p := kernel.Processor{Host: info.Host, Units: max(info.Units, 1), FallsBack: features.HostFallback, Cluster: int64(features.ClusterBlocks)}
	if features.MatrixUnits&device.MatrixFloat64 != 0 {
		p.SharedBytes = min(features.SharedBytes, mostShared) - ownShared
		p.UnitSharedBytes = features.SharedBytes + reservedShared
	}
	if info.Host {
		cfg.HostShare = 0
	}
	var gain int64
	if cfg.Rounds = cfg.Rounds && features.MatrixUnits&device.MatrixTensorFloat32 != 0; cfg.Rounds {
		gain = roundingGain
	}
	if cfg.Single && features.SlowFloat64() {
		gain = max(gain, int64(features.Float64Ratio))
	}
	return Settings{
		Processor: p, Budget: cfg.Budget, TileCells: tile.FloorPow2(cfg.TileSize / kernel.CellSize),
		Emulates: cfg.Emulates && cfg.Budget >= LeastEmulatingBudget,
		Single:   cfg.Single, Rounds: cfg.Rounds, SingleGain: gain, Unpacked: cfg.Unpacked, HostShare: cfg.HostShare, maxAlloc: info.MaxAlloc,
	}
}

// Aligned rounds bytes up to the alignment of a buffer.
func Aligned(bytes int64) int64 { return tile.CeilDiv(bytes, alignment) * alignment }

// Cut returns the grid of a dense matrix.
func (s *Settings) Cut(shape tile.Shape) tile.Grid { return tile.Cut(shape, s.TileCells) }

// TileBytes returns the size of a full tile of float64.
func (s *Settings) TileBytes() int64 { return s.TileCells * kernel.CellSize }

// TypeOf returns the type in which a result is kept, if its operator can give either.
// In single precision vectors and scalars stay float64, so that indices and totals stay exact.
func (s *Settings) TypeOf(shape tile.Shape) matrix.Type {
	if s.Single && shape.Rows > 1 && shape.Cols > 1 {
		return matrix.Float32
	}
	return matrix.Float64
}

// WithinAlloc returns bytes, or the most that the device gives in one piece if that is less.
func (s *Settings) WithinAlloc(bytes int64) int64 {
	if s.maxAlloc > 0 {
		return min(bytes, s.maxAlloc/alignment*alignment)
	}
	return bytes
}

// WorkspaceLimit returns the most bytes that a kernel gets for partial results.
func (s *Settings) WorkspaceLimit() int64 {
	return min(s.Budget/32, mostWorkspace) / alignment * alignment
}

// GemmWorkspace returns the bytes to set aside for the vendor's BLAS.
func (s *Settings) GemmWorkspace() int64 {
	if limit := s.WorkspaceLimit(); !s.Processor.Host && limit >= kernel.MinGemmWorkspace {
		return limit
	}
	return 0
}

// Symmetric reports whether a product of a matrix with its own transpose is best computed as one triangle.
func (s *Settings) Symmetric(side int64) bool { return s.Processor.Host || side >= leastSymmetricSide }
