package plain

import (
	"github.com/flashcore-go/flashcore/internal/cuda/kernels"
	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// RoPEPairs is the most pairs that one launch turns without tables. Their frequencies travel in its parameters,
// so there is nothing to upload, to keep on the device, or to keep alive for a graph.
const RoPEPairs = 128

// RoPESpec names a kernel of rotary embedding.
//
// A row of a tensor is cut into units of Width elements. A thread is one lane of a row: it takes two units,
// in each of a few heads of one token, so that it finds their angles once. Lanes past the pairs only copy.
type RoPESpec struct {
	// Tables is the type of the caller's cosines and sines, or 0 if there are none.
	DType, Tables tensor.DType
	Width, Heads  int
	Interleaved   bool
	// Overlap makes a kernel for a launch with that option.
	Overlap bool
}

// RoPEPart is one tensor of a launch: queries, keys or values. Its columns are units.
type RoPEPart struct {
	Src, Dst kernels.Tensor
	// A thread's index is its lane, then its token and its group of heads, then its batch entry.
	// Inner and Outer count the tokens and the groups, the latter first if HeadsInner is set.
	Lanes, Inner, Outer ptx.Divisor
	HeadsInner          int32
	Heads, Threads      int32
	EndBlock            int32
	// The first Turning lanes have pairs. The others share the units from Copied to Units.
	Turning, Copied, Units int32
}

// RoPEParams is a problem.RoPE, or a problem.Append that rotates.
type RoPEParams struct {
	// Turns holds Width frequencies for each lane, as Arrange lays them out.
	Turns [RoPEPairs]uint64
	// If Slots has lengths, all parts but the first are written to caches.
	Parts [3]RoPEPart
	Slots Slots

	Positions              kernels.Vector
	PositionsBatch, Offset int64
	Cos, Sin               Table
	TableRows              int64
	CosGain, SinGain       kernels.Real
	// The launch's lanes start at FirstLane, of the AllLanes that turn in a row.
	FirstLane, AllLanes int32
}

// Table is a view of two axes, with strides in bytes.
type Table struct {
	Address     uint64
	Row, Column int64
}

// TableOf describes a view.
func TableOf(v *tensor.View) Table {
	return Table{v.Address(), int64(v.Strides[0] * v.DType.Size()), int64(v.Strides[1] * v.DType.Size())}
}

// run is how many neighbouring pairs a lane has in one place: a unit of interleaved elements holds only half its width.
func (s RoPESpec) run() int {
	if s.Interleaved {
		return max(s.Width/2, 1)
	}
	return s.Width
}

// Arrange fills dst with the frequencies of the lanes from first on.
func (s RoPESpec) Arrange(dst, turns []uint64, first int) {
	run := s.run()
	if run == s.Width {
		copy(dst, turns[first*run:])
		return
	}
	for from := first * run; len(dst) > 0; from, dst = from+run, dst[s.Width:] {
		copy(dst[:run], turns[from:])
		copy(dst[run:s.Width], turns[len(turns)/2+from:])
	}
}
