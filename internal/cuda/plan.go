package cuda

import (
	"cmp"
	"math"
	"sync"

	"github.com/flashcore-go/flashcore/internal/cuda/gpu"
	"github.com/flashcore-go/flashcore/internal/cuda/kernels"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
	"github.com/flashcore-go/flashcore/internal/tuning"
)

// plan is the tensor-core kernel for a problem, and how the problem falls into its blocks.
type plan struct {
	kernels.Variant
	grid
	// clusters is how many share out each tile's keys.
	clusters int
}

// Head sizes round up to these, so that few kernels serve them all.
var (
	halfHeadSizes = []int{32, 64, 80, 96, 128, 160, 192, 256}
	wideHeadSizes = []int{32, 64, 96, 128, 192, 256}
)

// widestHead is the most columns of a result that registers hold. The forward pass takes wider values in slices,
// and queries and keys that round up to one of longKeySizes.
const widestHead = 256

var longKeySizes = []int{320, 384, 512, 576}

// mostTiles keeps a block's number, and a counter that runs past the last tile, within 31 bits.
const mostTiles = 1 << 30

// plans remembers recent plans, one to a slot.
type plans struct {
	sync.Mutex
	slots [64]struct {
		job
		plan
	}
}

// planFor reports false for a problem that only the general kernel covers. It must be coverable, and its tensors rowsAligned.
// family is the one that is forced, if any.
func (d *Device) planFor(pl *plan, p *problem.Attention, family string) bool {
	j := jobOf(p, &d.Properties, cmp.Or(family, d.info.Kernels[0]) == familyWGMMA)
	j.Dv, j.choice, j.forcesWGMMA = sliceBucket(p.Dv, p.Q.DType), p.Tuning, family == familyWGMMA
	d.plans.Lock()
	slot := &d.plans.slots[uint(j.batch+j.heads+j.queries+j.keys+j.left)%uint(len(d.plans.slots))]
	if slot.job != j {
		slot.job, slot.plan = j, j.tuned(d.candidates(j.class), &d.Properties)
	}
	*pl = slot.plan
	d.plans.Unlock()
	pl.Mask = maskLayout(p, pl.tileHeads)
	return pl.clusters > 0 && pl.countable()
}

// coverable rules out the problems that no tiling takes, whatever their layout.
func coverable(p *problem.Attention) bool {
	const mostElements = tensor.MaxElements / 8 // leaves room for a stand-in's padding
	return headBucket(p.D, p.Q.DType) > 0 && p.K.Len() > 0 && p.Sk > 0 && p.B > 0 &&
		float64(p.B+p.Sq)*float64(p.H) <= mostTiles && max(p.K.Len(), p.V.Len()) <= mostElements
}

func (g grid) countable() bool { return float64(g.columns)*float64(g.columnTiles) <= mostTiles }

// job is all that the choice of a plan depends on.
type job struct {
	class
	batch, heads, group int
	// tokens counts the rows of a packed batch, and is otherwise 0. queries and keys are an entry's, on average.
	tokens, queries, keys int
	position, left, right int
	// straddles marks rows that do not end at a multiple of 32 bytes.
	straddles bool
	choice    *tuning.Choice
}

// class is the part of a job that decides which tilings are possible. Its variant has none yet.
type class struct {
	kernels.Variant
	// hopper allows wgmma, TMA and clusters.
	hopper, forcesWGMMA bool
	// decoding marks a few requests with a few rows for each KV head.
	decoding bool
	// pageKeys is the most keys that one box of a paged cache can hold, or 0.
	pageKeys int
}

func jobOf(p *problem.Attention, device *gpu.Properties, hopper bool) job {
	j := job{
		class: class{Variant: variantOf(p, device), hopper: hopper && p.Q.DType.Size() == 2 && mappable(p), pageKeys: p.PageSize & -p.PageSize},
		batch: p.B, heads: p.H, group: p.Group(), queries: p.Sq, keys: p.Sk, left: p.Left, right: p.Right,
		straddles: (p.D|p.Dv)*p.Q.DType.Size()%32 != 0,
	}
	if p.CumulativeQ.Present() {
		j.tokens, j.queries = p.Sq, ceilDiv(p.Sq, max(p.B, 1))
	}
	if p.CumulativeKV.Present() {
		j.keys = ceilDiv(p.Sk, max(p.B, 1))
	}
	j.decoding = j.queries*j.group <= decodeRows && p.B*p.Hkv < device.Multiprocessors
	if j.position = j.keys - j.queries; p.HasQOffset {
		j.position = p.QOffset
	}
	return j
}

func variantOf(p *problem.Attention, device *gpu.Properties) kernels.Variant {
	return kernels.Variant{
		DType: p.Q.DType, D: headBucket(p.D, p.Q.DType), Dv: headBucket(p.Dv, p.Q.DType), Hopper: device.Major >= 9,
		Options: kernels.Options{
			Softcap: p.Softcap != 0, ALiBi: p.Slopes.Present(), Dropout: p.Dropout.Active(), Natural: kernels.NeedsNaturalUnits(p),
			Mask: maskLayout(p, p.Group()), MaskType: p.Mask.DType, Ragged: ragged(p), Paged: p.BlockTable.Present(),
		},
	}
}

// headBucket is 0 for a head size that is too large.
func headBucket(size int, dtype tensor.DType) int {
	buckets := wideHeadSizes
	if size > widestHead {
		buckets = longKeySizes
	} else if dtype.Size() == 2 {
		buckets = halfHeadSizes
	}
	for _, bucket := range buckets {
		if size <= bucket {
			return bucket
		}
	}
	return 0
}

// sliceBucket is the most columns of v that one launch of the forward pass takes. Each launch computes the scores again.
func sliceBucket(size int, dtype tensor.DType) int {
	widest := widestHead
	if dtype == tensor.Float64 && size > widestHead/2 {
		widest = 96
	}
	return headBucket(ceilDiv(size, ceilDiv(size, widest)), dtype)
}

func ragged(p *problem.Attention) bool {
	return p.QLengths.Present() || p.KVLengths.Present() || p.CumulativeQ.Present() || p.CumulativeKV.Present() || p.BlockTable.Present()
}

// step is the bytes between neighbours along an axis, or 0 if it has none.
func step(v *tensor.View, axis int) int {
	if v.Shape[axis] <= 1 {
		return 0
	}
	return v.Strides[axis] * v.DType.Size()
}

func maskLayout(p *problem.Attention, tileHeads int) kernels.MaskLayout {
	m := &p.Mask
	switch {
	case !m.Present():
		return kernels.NoMask
	case step(m, 2) == 0 && (tileHeads == 1 || step(m, 1) == 0):
		return kernels.MaskOfKeys
	case step(m, 3) == 0:
		return kernels.MaskOfRows
	case p.Sk%2 == 0 && rowsStartAt(m, 2*m.DType.Size()):
		return kernels.MaskInPairs
	}
	return kernels.MaskStrided
}

// rowsStartAt reports whether every row of a view is contiguous and starts at a multiple of a power of two.
func rowsStartAt(v *tensor.View, bytes int) bool {
	return v.Strides[3] == 1 && (int(v.Address())|step(v, 0)|step(v, 1)|step(v, 2))&(bytes-1) == 0
}

// rowsAligned reports whether the tensor-core kernels can read or write a view as it is.
func rowsAligned(v *tensor.View) bool {
	return rowsStartAt(v, 16) && needsNoPadding(v) && max(step(v, 2), -step(v, 2)) <= math.MaxInt32
}

func (pl *plan) family() string {
	if pl.Warpgroup {
		return familyWGMMA
	}
	return familyMMA
}

func (pl *plan) blocks(device *gpu.Properties) int {
	if pl.Persistent {
		return min(pl.tiles(), device.Multiprocessors*pl.Blocks)
	}
	return pl.tiles() * pl.clusters * pl.Cluster
}
