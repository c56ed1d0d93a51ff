package kernels

import (
	"errors"
	"fmt"

	"github.com/flashcore-go/flashcore/internal/backend"
	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/internal/opencl/driver"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// Tiled is the one family of kernels.
const Tiled = "tiled"

type attentionParams struct {
	Q, K, V, Out, LSE, Mask, Slopes, Sinks                     tensorParams
	QLengths, KVLengths, CumulativeQ, CumulativeKV, BlockTable tensorParams

	Scale, Softcap int64
	// Groups counts the work groups, and EntryTiles the tiles of rows that a KV head has in a batch entry.
	Groups, EntryTiles int64

	Batch, Heads, KVHeads, Group, Queries, Keys, HeadSize, ValueSize int32
	Pages, PageSize, QOffset, HasQOffset, Left, Right                int32
	// Slices divide the columns of v, and Splits the keys.
	Slices, Splits int32
	// Deferred says that results wait in scratch for a second kernel.
	Deferred int32
}

var (
	attentionSource = newSource[attentionParams]("attention", "softmax", "sequence", "task", "tile", "attention")
	decodeSource    = newSource[attentionParams]("decode", "softmax", "sequence", "task", "decode")
	combineSource   = newSource[attentionParams]("combine", "softmax", "sequence", "combine")
	resumeSource    = newSource[attentionParams]("resume", "softmax", "sequence", "resume")
)

// statisticsOf is what the kernels call lse.
func statisticsOf(p *problem.Attention) *tensor.View {
	if p.Resumes {
		return &p.Saved
	}
	return &p.LSE
}

func attentionParamsOf(p *problem.Attention) *attentionParams {
	return &attentionParams{
		Q: tensorOf(&p.Q), K: tensorOf(&p.K), V: tensorOf(&p.V), Out: tensorOf(&p.Out), LSE: tensorOf(statisticsOf(p)),
		Mask: tensorOf(&p.Mask), Slopes: tensorOf(&p.Slopes), Sinks: tensorOf(&p.Sinks),
		QLengths: tensorOf(&p.QLengths), KVLengths: tensorOf(&p.KVLengths),
		CumulativeQ: tensorOf(&p.CumulativeQ), CumulativeKV: tensorOf(&p.CumulativeKV), BlockTable: tensorOf(&p.BlockTable),
		Scale: scalarOf(p.Scale, p.Q.DType), Softcap: scalarOf(max(p.Softcap, 0), p.Q.DType),
		Batch: int32(p.B), Heads: int32(p.H), KVHeads: int32(p.Hkv), Group: int32(p.Group()),
		Queries: int32(p.Sq), Keys: int32(p.Sk), HeadSize: int32(p.D), ValueSize: int32(p.Dv),
		Pages: int32(p.K.Shape[0]), PageSize: int32(p.PageSize),
		QOffset: int32(p.QOffset), HasQOffset: flag(p.HasQOffset), Left: int32(p.Left), Right: int32(p.Right),
	}
}

func (o *op) attentionMems(p *problem.Attention, scratch driver.Mem) []driver.Mem {
	return append(o.mems(&p.Q, &p.K, &p.V, &p.Out, statisticsOf(p), &p.Mask, &p.Slopes, &p.Sinks,
		&p.QLengths, &p.KVLengths, &p.CumulativeQ, &p.CumulativeKV, &p.BlockTable),
		scratch, o.faultWord(&p.QLengths, &p.KVLengths, &p.CumulativeQ, &p.CumulativeKV, &p.BlockTable))
}

// taskShape is the part of a problem that a work group of either kernel takes at a time.
type taskShape interface {
	fmt.Stringer
	rows() int
	keys() int
	columns() int
	items() int
}

// attentionPlan says how a problem is shared among work groups.
type attentionPlan struct {
	*kernel
	tile                               taskShape
	entryTiles, slices, splits, groups int
}

// A split has at least splitKeys, and there are at most mostSplits, which one item then joins.
const splitKeys, mostSplits = 128, 128

func (l *Library) planAttention(p *problem.Attention) (plan attentionPlan, err error) {
	rows := p.Sq * p.Group()
	if p.CumulativeQ.Present() {
		rows = ceilDiv(rows, max(p.B, 1))
	}
	decodes := rows <= decodedRows
	if decodes {
		plan.kernel, plan.tile, err = fit(l, decodeSource, p.Q.DType, bestDecodeTile(p, rows))
		decodes = !errors.Is(err, fault.ErrUnsupported) // the other kernel fits smaller devices
	}
	if !decodes {
		plan.kernel, plan.tile, err = fit(l, attentionSource, p.Q.DType, bestAttentionTile(p, rows).tuned(p.Tuning))
	}
	if err != nil {
		return plan, err
	}
	t := plan.tile
	plan.entryTiles, plan.slices = ceilDiv(p.Sq*p.Group(), t.rows()), ceilDiv(p.Dv, t.columns())
	tiles := p.B * plan.entryTiles
	if p.CumulativeQ.Present() {
		tiles = plan.entryTiles + p.B
	}
	plan.groups = tiles * p.Hkv * plan.slices
	keys := min(p.Sk, p.Left+p.Right+p.Sq)
	splitsOf := func(waves float64, fewestKeys int) int {
		return max(min(l.splitsFor(plan.groups, t.items(), waves), keys/fewestKeys, mostSplits), 1)
	}
	switch {
	case decodes: // several waves of work groups end more evenly than one
		plan.splits = max(splitsOf(1, splitKeys), splitsOf(4, 4*splitKeys))
	case rows > shortRows && p.Q.DType != tensor.Float64: // registers leave room for three work groups, and not four
		plan.splits = splitsOf(0.75, splitKeys)
	default:
		plan.splits = splitsOf(1, splitKeys)
	}
	plan.splits = p.Tuning.PickPower("splits", plan.splits, 1, min(keys/t.keys(), 4*plan.splits))
	plan.groups *= plan.splits
	return plan, nil
}

// Attention queues a problem on the tiled kernels, or on the baseline that family names.
func (q *Queue) Attention(p *problem.Attention, family string) error {
	if family == backend.Scalar || family == backend.Unfused {
		return q.baseline(p, family)
	}
	plan, err := q.planAttention(p)
	second, rowItems := combineSource, p.Dv
	if p.Resumes {
		second, rowItems = resumeSource, 1
	}
	var combine *kernel
	if err == nil && (plan.splits > 1 || p.Resumes) {
		combine, err = q.load(spec{source: second, dtype: p.Q.DType.Accumulator()})
	}
	if err != nil {
		return err
	}
	params := attentionParamsOf(p)
	params.Groups, params.EntryTiles, params.Slices, params.Splits = int64(plan.groups), int64(plan.entryTiles), int32(plan.slices), int32(plan.splits)
	params.Deferred = flag(combine != nil)
	rows := p.B * p.H * p.Sq
	if p.CumulativeQ.Present() {
		rows = p.H * p.Sq
	}
	return q.do(func(o *op) error {
		var scratch driver.Mem
		if combine != nil {
			scratch = o.workspace(rows, plan.splits, 2+p.Dv, p.Q.DType.Accumulator().Size())
		}
		mems := o.attentionMems(p, scratch)
		if launch(o, plan.kernel, plan.groups, plan.tile.items(), params, mems); combine != nil {
			launchEach(o, combine, rows*rowItems, params, mems)
		}
		return nil
	})
}

// DescribeAttention names what Attention would run.
func (l *Library) DescribeAttention(p *problem.Attention, family string) (backend.Kernel, error) {
	if family == backend.Scalar || family == backend.Unfused {
		passes, err := l.baselinePasses(p, family)
		return backend.Kernel{Family: family, Detail: fmt.Sprintf("no tiles, %d launches", len(passes))}, err
	}
	plan, err := l.planAttention(p)
	if err != nil {
		return backend.Kernel{}, err
	}
	return describe(plan.kernel, plan.tile, plan.splits), nil
}

func describe(k *kernel, tile fmt.Stringer, splits int) backend.Kernel {
	detail := tile.String()
	if splits > 1 {
		detail += fmt.Sprintf(", %d splits", splits)
	}
	return backend.Kernel{Family: Tiled, Detail: detail, SharedBytes: k.localBytes}
}
