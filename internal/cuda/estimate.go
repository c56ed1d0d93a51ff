package cuda

import (
	"math"
	"slices"

	"github.com/flashcore-go/flashcore/internal/cuda/gpu"
	"github.com/flashcore-go/flashcore/internal/cuda/kernels"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// A job gets the candidate with the lowest estimated time. The figures are nanoseconds on one multiprocessor, fitted
// together with the tilings' own to an H100's times on some 500 shapes. Only their ratios matter.
const (
	// Multiply-adds for each nanosecond that the products add to a step.
	wgmmaRate, mmaRate, float32Rate, float64Rate = 5000, 1400, 220, 180
	// Bytes in a nanosecond: the most that a multiprocessor takes in, and its share of the memory's.
	intakeRate, memoryRate = 69, 25
	// perRowByte is for a tile's queries and result.
	perRowByte = 0.025
	// Merging costs a fixed time. Through global memory, each element of each part adds to it.
	clusterMerge, splitMerge, perSplitElement = 530, 1700, 0.035

	// lookUp is the wait for a length or a page number before a block's first fetch, which another block can hide.
	lookUp = 800
	// tensorCores is a multiprocessor's. Each serves its own warps.
	tensorCores = 4

	// straddleFactor slows TMA on rows that end inside a sector.
	straddleFactor = 2
	// idleShare is what a multiprocessor loses for each block that it has room for and lacks.
	idleShare = 0.24
	// tailShare is the part of the last block's copies that nothing overlaps.
	tailShare = 0.65
	// clusterFill is the share of the multiprocessors that clusters of more than two blocks can fill.
	clusterFill = 0.9
)

// fastest returns the zero plan if there is no candidate.
func (j *job) fastest(candidates []tiling, device *gpu.Properties) (best plan) {
	least := math.Inf(1)
	j.eachPlan(candidates, device, func(pl *plan, time float64) {
		if time < least {
			least, best = time, *pl
		}
	})
	return best
}

// tuned is fastest within the job's choice. A tiling is known by its place among the candidates.
func (j *job) tuned(candidates []tiling, device *gpu.Properties) plan {
	best := j.fastest(candidates, device)
	if j.choice == nil || best.clusters == 0 {
		return best
	}
	var usable, clusters []int
	for i := range candidates {
		if j.fastest(candidates[i:i+1], device).clusters > 0 {
			usable = append(usable, i)
		}
	}
	usual := slices.IndexFunc(candidates, func(t tiling) bool { return t.Tiling == best.Tiling })
	chosen := candidates[j.choice.Pick("tiling", usual, usable...):][:1]
	j.eachPlan(chosen, device, func(pl *plan, _ float64) { clusters = append(clusters, pl.clusters) })
	best = j.fastest(chosen, device)
	best.clusters = j.choice.Pick("splits", best.clusters, clusters...)
	return best
}

// eachPlan visits the plans worth trying, with their estimated times.
func (j *job) eachPlan(candidates []tiling, device *gpu.Properties, visit func(pl *plan, time float64)) {
	pl := plan{Variant: j.Variant}
	var l load
	for i := range candidates {
		t := &candidates[i]
		sameTile := pl.Rows() == t.Rows() && pl.Keys() == t.Keys()
		if pl.Tiling = t.Tiling; !sameTile {
			pl.grid = j.grid(t.Rows())
			l = j.load(&pl.grid, t.Keys())
		}
		switch {
		case j.crowds(t, device):
		case t.Split:
			room := max(slots(&t.Tiling, device)/(l.tiles*t.Cluster), 2)
			for pl.clusters = min(room, l.mostSteps/t.Cluster); pl.clusters >= 2; pl.clusters /= 2 {
				visit(&pl, j.estimate(t, &l, pl.clusters, device))
			}
		case t.Cluster <= l.mostSteps:
			pl.clusters = 1
			visit(&pl, j.estimate(t, &l, 1, device))
		}
	}
}

// crowds reports whether two of the largest clusters would share a section of the GPU, and its bandwidth, for long.
func (j *job) crowds(t *tiling, device *gpu.Properties) bool {
	const fewKeys = 3600
	tiles := j.batch * j.heads / j.group * ceilDiv(j.group*j.queries, t.Rows())
	return t.Cluster > 4 && j.keys > fewKeys && tiles*t.Cluster > device.Multiprocessors*3/8
}

// load is a job's tiles, and the steps that they take.
type load struct {
	tiles, liveRows, mostSteps int
	meanSteps                  float64
}

func (j *job) load(g *grid, stepKeys int) load {
	const mostSamples = 8
	tileQueries := g.tileQueries
	entryTiles := ceilDiv(j.queries, tileQueries)
	l := load{tiles: j.batch * j.heads / j.group * g.groupColumns * entryTiles, liveRows: min(tileQueries, j.queries) * g.tileHeads}
	samples := min(entryTiles, mostSamples)
	for sample := range samples {
		query := (entryTiles - 1) * sample / max(samples-1, 1) * tileQueries
		first := max(j.position+query-j.left, 0)
		end := min(j.position+min(query+tileQueries, j.queries)+j.right, j.keys)
		steps := max(ceilDiv(end, stepKeys)-first/stepKeys, 1)
		l.mostSteps = max(l.mostSteps, steps)
		l.meanSteps += float64(steps) / float64(samples)
	}
	return l
}

// slots is how many blocks run at once.
func slots(t *kernels.Tiling, device *gpu.Properties) int {
	if t.Cluster > 2 {
		return max(int(clusterFill*float64(device.Multiprocessors))*t.Blocks/t.Cluster, 1) * t.Cluster
	}
	return device.Multiprocessors * t.Blocks
}

// overlapped is the time of two things that run side by side, and hinder each other by a share of the shorter.
func overlapped(a, b, share float64) float64 { return max(a, b) + share*min(a, b) }

func (j *job) estimate(t *tiling, l *load, clusters int, device *gpu.Properties) float64 {
	parts, width := clusters*t.Cluster, float64(j.D+j.Dv)
	rowBytes := width * float64(j.DType.Size())
	intake := float64(t.Keys()) * rowBytes / intakeRate
	if t.TMA && j.straddles {
		intake *= straddleFactor
	}
	step := overlapped(float64(t.Rows()*t.Keys())*width/j.productRate(t)+t.perStep, intake, 0.03)
	longest := float64(ceilDiv(l.mostSteps, parts))*step + t.perTile + float64(l.liveRows)*rowBytes*perRowByte
	if t.Blocks == 1 && !t.Persistent {
		longest += lookUp * float64(kernels.Flag(j.Ragged)+kernels.Flag(j.Paged))
	}
	mean := longest - (float64(l.mostSteps)-l.meanSteps)/float64(parts)*step

	// A wave of blocks goes at the pace of its fullest multiprocessor, or of the memory.
	blocks, full := l.tiles*parts, slots(&t.Tiling, device)
	blockBytes := float64(j.batch*j.heads/j.group) * float64(min(j.keys, j.queries+j.left+j.right)) * rowBytes / float64(blocks)
	wave := func(blocks int, each float64) float64 {
		resident := float64(ceilDiv(blocks, device.Multiprocessors))
		memory := float64(blocks) * blockBytes / float64(device.Multiprocessors*memoryRate)
		return overlapped(each*(resident+idleShare*(float64(t.Blocks)-resident)), memory, 0.1)
	}
	time := float64(blocks/full) * wave(full, mean)
	if rest := blocks % full; blocks > full && l.meanSteps < 0.8*float64(l.mostSteps) {
		time += wave(full, mean) * float64(rest) / float64(full) // uneven tiles, longest first, leave no ragged end
	} else if rest > 0 {
		time += wave(rest, mean)
	}
	if time = max(time, wave(1, longest)); blocks > full {
		time += tailShare * blockBytes / intakeRate
	}
	if t.Cluster > 1 {
		time += clusterMerge
	}
	if t.Split {
		time += splitMerge + perSplitElement*float64(clusters*l.liveRows)*width
	}
	return time
}

func (j *job) productRate(t *tiling) float64 {
	busy := min(float64(t.RowTeams*t.KeyTeams*t.Blocks)/tensorCores, 1)
	switch {
	case t.Warpgroup:
		return wgmmaRate
	case j.DType == tensor.Float32:
		return busy * float32Rate
	case j.DType == tensor.Float64:
		return busy * float64Rate
	}
	return busy * mmaRate
}
