package plain

import (
	"github.com/flashcore-go/flashcore/internal/cuda/kernels"
	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// TileValues is the columns of the output that a block takes. Wider heads take several blocks.
const TileValues = 4 * TileKeys

// AttentionParams is an attention problem with its division into blocks.
type AttentionParams struct {
	kernels.Problem
	Scale, Softcap kernels.Real
	MaskBytes      int32 // of an element, or 0 without a mask
	// A block's index counts parts of the output's width, then tiles of queries, heads and batch entries.
	Parts, Tiles, Heads, TileSize ptx.Divisor
	// Scores holds TileQueries rows of PaddedKeys scores for each tile, in the unfused kernels.
	Scores     uint64
	PaddedKeys int32
}

// Set fills the parameters, and returns the number of tiles over all heads and entries.
func (a *AttentionParams) Set(p *problem.Attention, fault uint64) (tiles int) {
	a.Problem.Set(p, fault)
	a.Scale, a.Softcap, a.MaskBytes = kernels.RealOf(p.Scale), kernels.RealOf(p.Softcap), int32(p.Mask.DType.Size())
	tiles, entries := Blocks(p.Sq, TileQueries), p.B
	if p.CumulativeQ.Present() {
		tiles, entries = p.Sq/TileQueries+p.B+1, 1
	}
	a.Parts, a.Tiles = ptx.NewDivisor(Blocks(p.Dv, TileValues)), ptx.NewDivisor(tiles)
	a.Heads, a.TileSize = ptx.NewDivisor(p.H), ptx.NewDivisor(TileQueries)
	a.PaddedKeys = int32(Blocks(p.Sk, TileKeys) * TileKeys)
	return tiles * p.H * entries
}

// block is one block's share of an attention problem, with the steps that the fused and unfused kernels share.
type block struct {
	multiplier
	p        *AttentionParams
	sequence kernels.Sequence
	// tile numbers the block's queries among those of all heads and entries.
	tile, batch, head, kvHead ptx.Value
	// scoredHead is the one whose slope and mask apply.
	scoredHead ptx.Value
	// firstQuery is the block's, query the warp's first, and firstValue the block's first column of the output.
	firstQuery, query, firstValue ptx.Value
}

func newBlock(name string, s Spec) *block {
	p := new(AttentionParams)
	b := unplacedBlock(newKernel(name, p), p, s.DType)
	b.checkLengths()
	b.place()
	return b
}

func unplacedBlock(k *ptx.Kernel, p *AttentionParams, dtype tensor.DType) *block {
	if dtype != tensor.Float64 {
		k.Blocks = 2 // one computes while the other loads
	}
	return &block{multiplier: newMultiplier(k, dtype), p: p}
}

func (b *block) checkLengths() {
	b.k.Uniform().If(b.k.Block().Eq(0).And(b.warp.Eq(0)), func() { b.p.CheckLengths(b.k) })
}

// place finds the block's share, or ends it if there is none.
func (b *block) place() {
	k, p := b.k, b.p
	tile, part := k.Block().DivMod(&p.Parts)
	rest, slot := tile.DivMod(&p.Tiles)
	batch, head := rest.DivMod(&p.Heads)
	query := slot.Mul(TileQueries)
	k.Uniform().If(p.CumulativeQ.Present(k), func() {
		packedBatch, packedQuery := p.FindPacked(slot, &p.TileSize)
		batch.Set(packedBatch)
		query.Set(packedQuery)
	})
	b.tile, b.firstValue, b.batch, b.sequence = tile, part.Mul(TileValues), batch, p.Sequence(batch)
	k.ExitIf(query.Ge(b.sequence.Rows))
	b.setHead(head)
	b.setQueries(query)
}

func (b *block) setHead(head ptx.Value) {
	b.head, b.scoredHead = head, head
	b.kvHead, _ = head.DivMod(&b.p.Group)
}

func (b *block) setQueries(first ptx.Value) {
	b.firstQuery, b.query = first, b.warp.MulAdd(rowsPerWarp, first)
}

// visibleKeys is the range of those that some query of the block sees.
func (b *block) visibleKeys() (first, end ptx.Value) {
	lastQuery := b.firstQuery.Add(TileQueries).Min(b.sequence.Queries).Sub(1)
	first, _ = b.p.Visible(&b.sequence, b.firstQuery)
	_, end = b.p.Visible(&b.sequence, lastQuery)
	return first, lastQuery.Ge(b.firstQuery).Select(end, 0)
}

// row is the address of one of the warp's rows in Q, Out or LSE.
func (b *block) row(of *kernels.Tensor, query ptx.Value) ptx.Value {
	return of.RowAt(b.batch, b.head, b.sequence.FirstRow.Add(query))
}

// keyTile is TileKeys keys. Each warp fetches some, and its lane i knows where the i-th of those lies.
type keyTile struct{ first, count, page, row ptx.Value }

// keysAt finds the keys from first on. Those from end on, which is at most the sequence's length, read as zero.
func (b *block) keysAt(first, end ptx.Value) keyTile {
	k, p := b.k, b.p
	key := b.warp.MulAdd(keysPerWarp, first).Add(b.lane.And(keysPerWarp - 1))
	wanted := key.Lt(end)
	page, row := wanted.Select(b.batch, -1), b.sequence.FirstKey.Add(key)
	k.Uniform().If(p.Pages.Table.Present(k), func() {
		found, within := p.Pages.Locate(b.batch, key, wanted, &p.Fault)
		page.Set(found)
		row.Set(within)
	})
	return keyTile{first, end.Sub(first), page, row}
}

// busy is a product's depth, or 0 in a warp that has no queries.
func (b *block) busy(depth ptx.Value) ptx.Value {
	return b.query.Lt(b.sequence.Queries).Select(depth, 0)
}

// keyRows is the address in a tensor of the key that the lane knows, or 0.
func (b *block) keyRows(of *kernels.Tensor, keys keyTile) ptx.Value {
	return keys.page.Ge(0).Select(of.RowAt(keys.page, b.kvHead, keys.row), 0)
}

// dot multiplies the rows that the block's queries have in one tensor by those that some keys have in another.
func (b *block) dot(ofQueries, ofKeys *kernels.Tensor, keys keyTile, size ptx.Value) patch {
	dot, query := b.zeros(), b.query.Add(b.lane.And(rowsPerWarp-1))
	queries, keyRows := query.Lt(b.sequence.Queries).Select(b.row(ofQueries, query), 0), b.keyRows(ofKeys, keys)
	b.k.Uniform().For(b.k.Var(ptx.S32, 0), size, TileKeys, func(first ptx.Value) {
		left, right := b.fetch(ofQueries, queries, rowsPerWarp, first, size), b.fetch(ofKeys, keyRows, keysPerWarp, first, size)
		b.putRows(b.left, left)
		b.putRight(right, false)
		b.multiply(dot, b.busy(size.Sub(first)))
	})
	return dot
}

// scores returns the finished scores for some keys, with −inf for those that are hidden, and the softcap's derivative.
func (b *block) scores(keys keyTile) (scores, capSlopes patch) {
	scores = b.dot(&b.p.Q, &b.p.K, keys, b.k.Param(&b.p.D))
	return scores, b.finishScores(scores, keys.first.Add(b.lane))
}

// output is the block's part of the output, before it is divided by the softmax's sums.
type output [TileValues / TileKeys]patch

func (b *block) newOutput() (out output) {
	for i := range out {
		out[i] = b.zeros()
	}
	return out
}

// eachSlice runs body for the slices of the block's output that exist, with their first columns.
func (b *block) eachSlice(out output, body func(slice patch, first ptx.Value)) {
	for i, slice := range out {
		first := b.firstValue.Add(i * TileKeys)
		b.k.Uniform().If(first.Lt(b.k.Param(&b.p.Dv)), func() { body(slice, first) })
	}
}

// addValues adds some keys' values, so weighted, to out.
func (b *block) addValues(out output, weights patch, keys keyTile) {
	b.putRows(b.left, weights[:])
	b.eachSlice(out, func(slice patch, first ptx.Value) {
		b.putRight(b.fetch(&b.p.V, b.keyRows(&b.p.V, keys), keysPerWarp, first, b.k.Param(&b.p.Dv)), true)
		b.multiply(slice, b.busy(keys.count))
	})
}

// store writes the rows that exist.
func (b *block) store(out output, finish func(x ptx.Value, r int) ptx.Value) {
	k, p := b.k, b.p
	b.eachSlice(out, func(slice patch, first ptx.Value) {
		for r := range slice {
			query := b.query.Add(r)
			row := b.row(&p.Out, query)
			for c, x := range slice[r] {
				column := first.Add(b.lane).Add(32 * c)
				address, value := step(row, column, &p.Out.Column), finish(x, r)
				k.When(query.Lt(b.sequence.Rows).And(column.Lt(k.Param(&p.Dv))), func() { address.At(0).StoreFloats(ptx.Global, b.dtype, value) })
			}
		}
	})
}

// storeOption writes an element of a sink's or a mask's gradient, which is float32 or of the problem's type.
func (b *block) storeOption(address, bytes, value ptx.Value) {
	b.k.Uniform().IfElse(bytes.Eq(4),
		func() { address.At(0).Store(ptx.Global, value.To(ptx.F32)) },
		func() { address.At(0).StoreFloats(ptx.Global, b.dtype, value) })
}

// rowSoftmaxes holds the warp's rows. Lanes share the peaks, and each sums its own columns.
type rowSoftmaxes [rowsPerWarp]softmax

func (b *block) newSoftmaxes() (rows rowSoftmaxes) {
	for r := range rows {
		rows[r] = newSoftmax(b.k, b.t)
	}
	return rows
}

// absorb turns scores into weights, and returns the factors by which each row's earlier weights shrink.
func (rows rowSoftmaxes) absorb(scores patch) (shrink [rowsPerWarp]ptx.Value) {
	for r, row := range scores {
		shrink[r] = rows[r].raise(row[0].Max(row[1]).Across(32, ptx.Value.Max))
	}
	scores.update(func(x ptx.Value, r, _ int) ptx.Value { return rows[r].add(x) })
	return shrink
}

// conclude counts the sink and writes the lse. It returns the factor that makes each row's weights probabilities,
// which is 0 for a row that saw no key.
func (b *block) conclude(rows rowSoftmaxes) (factors [rowsPerWarp]ptx.Value) {
	k, p := b.k, b.p
	sink := k.Var(b.t, hidden)
	k.Uniform().If(p.Sinks.Present(k), func() { sink.Set(p.Sinks.Float(b.head, b.dtype)) })
	for r, row := range rows {
		total := softmax{k.Var(b.t, row.peak), row.sum.Across(32, ptx.Value.Add)}
		blind, shrink := total.sum.Eq(0), total.raise(sink)
		total.add(sink)
		factors[r] = blind.Select(0, shrink.Mul(total.sum.Reciprocal()))

		query := b.query.Add(r)
		writes := query.Lt(b.sequence.Rows).And(b.firstValue.Eq(0)).And(b.lane.Eq(0))
		p.StoreSoftmax(b.batch, b.head, b.sequence.FirstRow.Add(query), total.peak, total.sum, writes)
	}
	return factors
}
