package cpu

import (
	"math"
	"time"

	"github.com/flashcore-go/flashcore/internal/cpu/micro"
	"github.com/flashcore-go/flashcore/internal/cpu/pool"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// method is how a product reads B.
type method uint8

const (
	packing   method = iota // each task copies its blocks of B into panels
	prepacked               // B is in panels already
	inPlace                 // B is small enough to stay near as it is
	// The rest multiply no pairs.
	dotted    // few rows, and the columns of B have no gaps
	mixed     // few rows, and the rows of B have no gaps
	entrywise // a batch of tiny matrices
	inner     // one row and one column
)

var methodNames = [...]string{
	packing: "packed in blocks", prepacked: "packed beforehand", inPlace: "small, not packed",
	dotted: "few rows, by columns of b", mixed: "few rows, by rows of b",
	entrywise: "an entry in each lane", inner: "an inner product",
}

const (
	// fewRows is the most rows for which the product is bound by reading B. Where that comes from memory, packing it
	// costs the widest vectors more than it saves up to farRows, and packed weights are streamed up to streamedRows.
	fewRows, farRows, streamedRows = 16, 32, 48
	farBytes                       = 4 << 20
	// maxFewElements bounds an A of few rows, of which each task makes a copy.
	maxFewElements = 1 << 20
	// maxTaskRows keeps a task short, and maxSummedRows its sums near when they are not kept in Out.
	maxTaskRows, maxSummedRows = 2048, 512
	maxTaskColumns             = 1024
	// Where a task takes longer than longTask over the number of threads, more tasks than threads repay their extra
	// packing: the more threads there are, the likelier that one is late.
	longTask = 800 * time.Microsecond
	// Among manyThreads, one is usually slowed by whatever shares its core.
	manyThreads = 8
	// A second cache of largeCache holds blocks of twice the depth, which halves the passes over the sums.
	// It counts only with AVX-512. Hybrid processors lack that, and report the cache of whichever core is asked.
	largeCache = 2 << 20
)

// blockBytes is the size of a packed block of B.
var blockBytes = secondCache / 2

// productPlan is how a product is cut into tasks. The method and the depth decide the result's bits, and follow from
// the processor, the shapes and the strides. The thread count only decides which task computes an element.
type productPlan struct {
	*problem.MatMul
	panels
	method method
	// swapped says that the transposed product is computed, with Bᵀ on the left. All that follows is about that one.
	swapped       bool
	rows, columns int
	// direct says that Out itself holds the sums.
	direct bool

	rowGrain, columnGrain, rowBlocks, columnBlocks int
	splits                                         int
	cost                                           time.Duration
}

// operands returns the matrices of one entry of the batch.
func (p *productPlan) operands(entry int) (a, b, out, bias matrix) {
	outer, inner := 0, entry
	if p.Out.Shape[0] > 1 {
		outer, inner = entry/p.Out.Shape[1], entry%p.Out.Shape[1]
	}
	a, b, out = matrixAt(&p.A, outer, inner, 0), matrixAt(&p.B, outer, inner, 0), matrixAt(&p.Out, outer, inner, 0)
	if p.Bias.Present() {
		bias = matrix{p.Bias.At(), 0, p.Bias.Strides[0] * p.Bias.DType.Size(), p.Bias.DType}
	}
	if p.swapped {
		return b.transposed(), a.transposed(), out.transposed(), bias.transposed()
	}
	return a, b, out, bias
}

func (p *productPlan) choose(problem *problem.MatMul, family *micro.Family) {
	p.MatMul, p.rows, p.columns = problem, problem.M, problem.N
	if p.K == 0 { // no pointer may stray from the empty operands
		clear(p.A.Strides[:])
		clear(p.B.Strides[:])
	}
	p.swapped = !p.Packed && !p.isTinyBatch() && p.swaps()
	if p.swapped {
		p.rows, p.columns = p.N, p.M
	}
	a, b, out, bias := p.operands(0)
	deepest := usualDepth
	if !p.Packed && p.rows > fewRows {
		if secondCache >= largeCache && family.Single.Lanes == micro.MaxLanes && a.dtype != tensor.Float64 {
			deepest *= 2
		}
		deepest = p.Tuning.Pick("depth", deepest, 128, 192, 256, 384, 512)
	}
	p.panels = panelsFor(family, a.dtype, b.dtype, p.K, deepest)
	p.method = p.methodFor(b)
	if p.method >= dotted {
		p.pairs = nil
	}
	p.chooseSplits()
	p.direct = p.pairs == nil && p.K > 0 && p.splits == 1 && !p.thin() && out.dtype == p.real && out.gapless() && bias.stride == 0

	work := float64(p.Batch()) * float64(p.K+8)
	lanes := p.set.Lanes
	if p.pairs != nil {
		lanes *= max(p.pairs.Grain/2, 1)
	}
	columns, elements := roundUp(p.columns, p.set.Lanes), p.columns
	if p.method >= entrywise {
		columns, elements = p.columns, p.rows+p.columns
	}
	p.cost = estimate(work*float64(p.rows)*float64(columns)/float64(lanes), work*float64(elements*b.dtype.Size()))
	p.divide()
}

func (p *productPlan) tasks() int {
	if p.method == entrywise {
		return p.Out.Shape[0] * ceilDiv(p.Out.Shape[1], lineLanes(p.set))
	}
	return p.Batch() * p.rowBlocks * p.columnBlocks * p.splits
}

// swaps reports whether the transposed product has the few rows, or else the gapless rows of Out.
func (p *productPlan) swaps() bool {
	if p.M > fewRows && p.N > 1 && p.K < 16 && p.Out.Strides[2] != 1 {
		return false // A's rows are too short to turn
	}
	if min(p.M, p.N) <= fewRows {
		return p.M > fewRows && (p.N < 8 || p.K > 64) || p.N == 1 && p.M > 1
	}
	return p.Out.Strides[2] == 1
}

func (p *productPlan) methodFor(b matrix) method {
	most := fewRows
	if p.pairs != nil && p.pairs.Grain > 1 {
		most = 4
	} else if p.pairs == nil && p.set.Lanes == micro.MaxLanes && p.columns > maxTaskColumns && p.K*p.columns > farBytes/b.dtype.Size() {
		most = farRows
	}
	few, lanes := p.rows <= most && p.K > 0 && p.rows*p.K <= maxFewElements, p.set.Lanes
	switch {
	case p.Packed:
		return prepacked
	case p.isTinyBatch():
		return entrywise
	case p.M == 1 && p.N == 1 && p.K > 0:
		return inner
	case b.gapless() && b.dtype == p.real && !p.thin() && p.K*abs(b.stride) <= 48<<10:
		return inPlace
	case few && b.transposed().gapless() && p.K >= 4*lanes:
		return dotted
	case few && b.gapless() && p.columns >= lanes:
		return mixed
	}
	return packing
}

// thin reports whether Out has many rows that do not fill a vector, which are best finished together.
func (p *productPlan) thin() bool { return p.rows > fewRows && p.columns < p.set.Lanes }

// streams reports whether packed weights are read from memory as the kernels go.
func (p *productPlan) streams() bool {
	return p.method == prepacked && p.pairs == nil && p.rows <= streamedRows && p.set.Stream[p.B.DType][0] != nil
}

// divide chooses the grid of tasks that the threads should get through soonest.
func (p *productPlan) divide() {
	p.rowGrain, p.columnGrain = micro.Height, p.width
	tallest, widest := maxTaskRows, min(blockBytes/(p.depth*p.elementBytes()), maxTaskColumns)
	// What a task does once for each column and once for each row, counted in rows and in columns.
	perColumn, perRow := 12, 16
	switch {
	case p.method == dotted:
		p.rowGrain, p.columnGrain, widest = farRows, dotColumns, 1024
	case p.method == mixed:
		p.rowGrain, widest = farRows, mixBytes/(min(p.rows, micro.MaxFew)*p.real.Size())
	case p.pairs != nil:
		p.rowGrain, perColumn, perRow = pairedRows, 64, 32
	case p.method == inPlace:
		p.rowGrain, perColumn = 2, 4 // with so few rows, an even share matters more than whole bands
	case p.method == prepacked:
		perColumn = 4
	}
	if p.method == prepacked && (p.rows <= fewRows || p.streams()) {
		p.rowGrain, widest = streamedRows, max(widest/4, p.width)
	}
	if !p.direct {
		tallest = maxSummedRows
	}
	p.rowBlocks, p.columnBlocks = 1, 1
	if p.splits > 1 || p.method >= entrywise || p.rows <= tallest && p.columns <= widest && pool.Small(p.cost) {
		return
	}

	widest = p.Tuning.Pick("task_columns", widest, 128, 256, 512, 1024)
	rowGrains, columnGrains := ceilDiv(p.rows, p.rowGrain), ceilDiv(p.columns, p.columnGrain)
	fewestRows, fewestColumns := ceilDiv(p.rows, tallest), ceilDiv(columnGrains, max(widest/p.columnGrain, 1))
	threads := pool.Threads()
	share := int(min(p.cost/longTask+1, 4))
	if share > 1 && threads >= manyThreads {
		share *= 2
	}
	wanted := threads * p.Tuning.PickPower("tasks_per_thread", share, 1, 16)
	if p.method == dotted { // its rows cannot be shared out, and narrow tasks read as well as wide ones
		fewestColumns = max(fewestColumns, min(wanted/p.Batch(), columnGrains))
	}
	best := math.Inf(1)
	for columnBlocks := fewestColumns; columnBlocks <= min(max(fewestColumns+threads, wanted), columnGrains); columnBlocks++ {
		rowBlocks := min(max(wanted/(p.Batch()*columnBlocks), fewestRows), rowGrains)
		tasks := p.Batch() * rowBlocks * columnBlocks
		each := float64(ceilDiv(rowGrains, rowBlocks)*p.rowGrain+perColumn) * float64(ceilDiv(columnGrains, columnBlocks)*p.columnGrain+perRow)
		if total := float64(ceilDiv(tasks, threads)) * each; total < best {
			best, p.rowBlocks, p.columnBlocks = total, rowBlocks, columnBlocks
		}
	}
}
