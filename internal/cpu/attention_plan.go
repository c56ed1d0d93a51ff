package cpu

import (
	"math"
	"sort"
	"time"

	"github.com/flashcore-go/flashcore/internal/cpu/micro"
	"github.com/flashcore-go/flashcore/internal/cpu/pool"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

const (
	// blockKeys is the most keys in a tile, whose scores should stay in the first cache.
	blockKeys = 128
	// keyGrain divides the length of a split, and is a multiple of every grain that a kernel has.
	keyGrain = 32

	// maxPanels and taskBytes bound a task, whose queries and outputs should stay in the second cache.
	maxPanels = 16
	taskBytes = 256 << 10
	// tasksPerThread is enough for the threads to end at about the same time.
	tasksPerThread = 6
	// Where there are fewer panels than that, and each takes longer than longPanel, they are made narrower.
	longPanel = 20 * time.Microsecond
	// Where there are fewer than threads, they are narrowed down to shortPanel.
	shortPanel = 6 * time.Microsecond

	// A problem with fewer panels than enoughPanels splits its keys. Up to firstTasks, that sets idle threads to work.
	// Further splits only even out their loads, and so must be longer to repay joining them.
	firstTasks, enoughPanels = 16, 64
)

// plan is how a problem is cut into tasks. Panels, tiles and splits decide the result's bits, and follow from
// the shapes alone. The thread count only decides how many panels share a task, and how narrow they are.
type plan struct {
	*problem.Attention
	group int

	wide      *micro.Set
	panelRows int
	// spread is how many panels hold the rows of two full ones. Narrow panels change no bits if every row meets every tile.
	spread int
	// pairs, if not nil, does the products of many rows in bfloat16.
	pairs *micro.Pairs
	// Where those take float16 in parts, a thread's shelf has so many slots, and call tells whose they are.
	slots int
	call  uint64

	blockKeys int
	// few serves sequences of up to fewRows rows.
	few     *micro.Set
	fewRows int
	// stages says that those first copy K and V into rows of whole vectors.
	stages bool

	// natural says that scores are scaled before the softmax. Otherwise the scale is part of its factor.
	natural bool
	unit    float64 // the natural value of a score of 1

	splits, taskPanels, tasks int
	cost                      time.Duration
	// A block is a task's panels. Each head has blocks of them, except in a packed batch,
	// where entry b has those from firstBlocks[b] to firstBlocks[b+1].
	blocks      int
	firstBlocks []int
	// sharers is about how many threads start on one head, if its blocks grow as they do under causality, and else 1.
	sharers int
	// prefetches is false where the threads' second caches hold the tensors, since it then costs more than it saves.
	prefetches bool
}

func (p *plan) choose(problem *problem.Attention, family *micro.Family, memory *pool.Scratch) {
	p.Attention, p.group = problem, problem.Group()
	p.wide = family.Fastest(p.Q.DType)
	p.panelRows = p.wide.Lanes * p.wide.Vectors

	p.blockKeys = p.Tuning.Pick("block_keys", blockKeys, 64, 96, 128, 192, 256, 512)

	p.few, p.fewRows = p.wide, 0
	for p.few != nil && (p.D|p.Dv)&(p.few.Lanes-1) != 0 {
		p.few = p.few.Narrower
	}
	vectorised := p.few != nil && (p.few.Narrower != nil || p.few == p.wide)
	if p.stages = !vectorised || p.K.Strides[3] != 1 || p.V.Strides[3] != 1; !p.stages {
		p.fewRows = min(p.few.Lanes, micro.MaxFew)
	} else if min(p.D, p.Dv) >= 8 && p.Q.DType != tensor.Float64 { // otherwise the copy costs more than idle lanes
		p.few, p.fewRows = p.wide, min(p.wide.Lanes/2, micro.MaxFew)
	}

	p.natural = p.Softcap != 0 || p.Slopes.Present() || p.Mask.DType.IsFloat() || !moderate(p.Scale)
	p.unit = p.Scale
	if p.natural {
		p.unit = 1
	}

	p.pairs, p.spread = nil, 2
	panels, keys, scores := p.survey()
	switch {
	case p.Dropout.Active():
	case p.Q.DType == tensor.BFloat16:
		p.pairs = family.Pairs
	case p.Q.DType == tensor.Float16 && family.Parts != nil && p.Sq*p.group > p.fewRows:
		p.chooseParts(family.Parts, keys)
	}
	p.divide(memory, panels, keys, scores)
}

// moderate reports whether a factor is positive, and far from the ends of float32's range.
func moderate(factor float64) bool { return factor > 1e-18 && factor < 1e18 }

func (p *plan) panels(queries int) int {
	return ceilDiv(p.spread*queries*p.group, 2*p.panelRows)
}

// mayNarrow reports whether every row meets every tile, in a panel of several vectors.
func (p *plan) mayNarrow() bool {
	return p.Left == problem.Open && p.Right == problem.Open && !p.Mask.Present() && p.pairs == nil && p.wide.Vectors > 1 && p.Sq*p.group >= p.panelRows
}

// narrow spreads the rows over more panels, to give idle threads work, or else to even out long tasks.
func (p *plan) narrow(panels int) {
	spread := min(2*min(pool.Threads(), int(p.cost/shortPanel))/panels, 2*p.wide.Vectors)
	if p.Tuning.PickFlag("narrow_panels", spread > 2 || p.wide.Vectors > 2 && p.cost > time.Duration(panels)*longPanel) {
		p.spread = max(spread, 3)
	}
}

func (p *plan) divide(memory *pool.Scratch, panels, keys int, scores float64) {
	size := float64(p.Hkv * (p.D + p.Dv))
	const softmax = 24 // the cost of a score beyond its products, in multiply-adds
	p.cost = estimate(scores*float64(p.H)*float64(p.D+p.Dv+softmax)/float64(p.wide.Lanes),
		(float64(panels)*float64(keys+2*min(p.Sq*p.group, p.panelRows)))*size*4)
	bytes := (float64(panels*p.panelRows) + float64(p.Sequences()*keys)) * size * float64(p.Q.DType.Size())
	p.prefetches = !pool.Small(p.cost) && p.Tuning.PickFlag("prefetch", bytes > float64(pool.Threads()*secondCache))

	panels *= p.Hkv
	p.splits, p.taskPanels, p.sharers = 1, 1, 1
	shares := pool.Threads() * tasksPerThread
	if p.Resumes {
		shares = 1 // a tile has one thread
	} else if panels > 0 && panels < enoughPanels && !pool.Small(p.cost) {
		most := func(leastKeys, keysPerRow int, leastCost time.Duration) int {
			return min(keys/max(leastKeys, keysPerRow*p.partialRows()), int(p.cost/leastCost)/panels)
		}
		first := min(firstTasks/panels, most(64, 8, 2*time.Microsecond))
		p.splits = max(min(ceilDiv(enoughPanels, panels), most(256, 16, 8*time.Microsecond)), first, 1)
	}
	if panels < 2*enoughPanels {
		p.splits = p.Tuning.PickPower("splits", p.splits, 1, min(keys/(2*keyGrain), 4*enoughPanels/max(panels, 1)))
	}
	if p.splits == 1 && !pool.Small(p.cost) {
		fitting := taskBytes / (p.panelRows * (p.D + p.Dv) * p.Q.DType.Accumulator().Size())
		p.taskPanels = max(min(panels/shares, fitting, maxPanels), 1)
		p.taskPanels = p.Tuning.PickPower("task_panels", p.taskPanels, 1, maxPanels)
		if panels < shares && p.taskPanels == 1 && p.mayNarrow() {
			p.narrow(panels)
		}
		if p.Right < p.Sk && p.Left >= p.Sk {
			p.sharers = ceilDiv(pool.Threads(), max(p.B*p.Hkv, 1))
		}
	}

	if !p.CumulativeQ.Present() {
		p.blocks, p.firstBlocks = ceilDiv(p.panels(p.Sq), p.taskPanels), nil
		p.tasks = p.B * p.Hkv * p.blocks * p.splits
		return
	}
	p.firstBlocks = pool.Slice[int](memory, p.Sequences()+1)
	p.firstBlocks[0] = 0
	for b := range p.Sequences() {
		p.firstBlocks[b+1] = p.firstBlocks[b] + ceilDiv(p.panels(p.Sequence(b).Rows), p.taskPanels)
	}
	p.tasks = p.firstBlocks[p.Sequences()] * p.Hkv * p.splits
}

// survey counts a KV head's panels, the most keys that a query sees, and roughly the scores of a query head.
func (p *plan) survey() (panels, keys int, scores float64) {
	window := min(p.Left, math.MaxInt32/2) + min(p.Right, math.MaxInt32/2) + 1
	if !p.CumulativeQ.Present() && !p.CumulativeKV.Present() && !p.KVLengths.Present() {
		keys = min(p.Sk, window)
		return p.B * p.panels(p.Sq), keys, float64(p.B) * float64(p.Sq) * float64(keys)
	}
	for b := range p.Sequences() {
		s := p.Sequence(b)
		seen := min(s.Keys, window)
		panels, keys, scores = panels+p.panels(s.Rows), max(keys, seen), scores+float64(s.Queries)*float64(seen)
	}
	return panels, keys, scores
}

// assignment is what one task does.
type assignment struct {
	task          int
	entry, head   int // of the batch, and of K and V
	block, blocks int
	split         int
}

// assign deals later blocks first, since under causality they are the longer.
func (p *plan) assign(a *assignment, task int) {
	index, split := divide(task, p.splits)
	a.task, a.split, a.blocks = task, split, p.blocks
	if p.firstBlocks == nil {
		a.entry, index = divide(index, p.Hkv*p.blocks)
	} else {
		a.entry = sort.SearchInts(p.firstBlocks, index/p.Hkv+1) - 1
		a.blocks = p.firstBlocks[a.entry+1] - p.firstBlocks[a.entry]
		index -= p.firstBlocks[a.entry] * p.Hkv
	}
	a.head, index = divide(index, a.blocks)
	a.block = a.blocks - 1 - interleave(index, a.blocks, p.sharers)
}

// interleave orders the numbers below n in runs that each go up in steps of ways. A thread that works through a run
// of blocks so gets long and short ones, and leaves the shortest for others to take.
func interleave(index, n, ways int) int {
	for run := range ways - 1 {
		size := ceilDiv(n-run, ways)
		if index < size {
			return run + index*ways
		}
		index -= size
	}
	return ways - 1 + index*ways
}
