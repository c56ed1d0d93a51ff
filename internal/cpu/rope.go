package cpu

import (
	"unsafe"

	"github.com/flashcore-go/flashcore/internal/cpu/micro"
	"github.com/flashcore-go/flashcore/internal/cpu/pool"
	"github.com/flashcore-go/flashcore/internal/problem"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

const (
	// ropeTokens is the most tokens in a task. Their angles stay in the first cache while every head uses them.
	ropeTokens = 32
	// Tokens of wideToken elements repay their angles in shorter tasks, which the threads share more evenly.
	wideToken = 4096
	// ropeTask is the elements that a task should have, if its tokens have that many.
	ropeTask = 1 << 20
)

// rotator runs RoPE, or an Append that rotates. A task is some heads of some tokens of one batch entry.
type rotator struct {
	job pool.Job
	*problem.Rotation

	family  *micro.Family
	set     *micro.Set
	kernel  func(micro.Rotate)
	dtype   tensor.DType
	columns int
	// The heads of x are followed by those of k, whose output is the cache if there is one.
	x, out, k, kOut *tensor.View
	cache           *problem.Append

	firstHeads, heads              int
	taskTokens, blocks, headGroups int
	// uncached says that the tensors outgrow the caches, so that reading the output's lines into them is a waste.
	uncached bool
}

var rotators recycler[rotator]

func (d *device) RoPE(p *problem.RoPE) error {
	r := rotators.get()
	r.Rotation, r.x, r.out, r.k, r.kOut = &p.Rotation, &p.X, &p.Out, &p.K, &p.KOut
	return d.rotate(r, &p.Call, &p.X)
}

func (d *device) rotateAndAppend(p *problem.Append) error {
	r := rotators.get()
	r.Rotation, r.x, r.out, r.k, r.cache = &p.Rotation, &p.Q, &p.QOut, &p.K, p
	return d.rotate(r, &p.Call, &p.K)
}

func (d *device) rotate(r *rotator, call *problem.Call, like *tensor.View) (err error) {
	defer r.recycle()
	if r.family, _, err = d.family(call); err != nil {
		return err
	}
	batch, tokens, size := like.Shape[0], like.Shape[2], like.Shape[3]
	r.dtype, r.columns = like.DType, size
	r.chooseKernel()
	r.firstHeads, r.heads = r.x.Shape[1], r.x.Shape[1]+r.k.Shape[1]
	bytes := 2 * float64(batch*r.heads*tokens*size) * float64(like.DType.Size())
	r.uncached = r.Dim == size && size*like.DType.Size()%(2*pool.Line) == 0 && call.Tuning.PickFlag("uncached", bytes > float64(lastCache))
	r.taskTokens = ropeTokens
	if wide := r.heads*size >= wideToken; wide && !r.uncached {
		r.taskTokens /= 4
	} else if wide && batch*tokens <= ropeTokens*pool.Threads() { // a single task each would leave all waiting for the last
		r.taskTokens /= 2
	}
	r.taskTokens = call.Tuning.PickPower("task_tokens", r.taskTokens, 4, ropeTokens)
	r.blocks = ceilDiv(tokens, r.taskTokens)
	r.headGroups = min(r.heads, ceilDiv(r.heads*min(tokens, r.taskTokens)*size, ropeTask))
	return r.job.Run(call.Context, r, batch*r.blocks*r.headGroups, estimate(float64(batch*tokens*r.Dim), bytes))
}

func (r *rotator) chooseKernel() {
	r.set = r.family.Set(r.dtype)
	fitting := r.set.For(r.Dim / 2)
	kernels := &fitting.Rotate[r.dtype]
	if r.family.Pairs != nil && r.dtype == tensor.BFloat16 && fitting == r.set {
		kernels = &r.family.Pairs.Rotate[r.dtype]
	}
	if r.kernel = kernels[0]; r.Interleaved {
		r.kernel = kernels[1]
	}
}

func (r *rotator) recycle() {
	r.Rotation, r.x, r.out, r.k, r.kOut, r.cache = nil, nil, nil, nil, nil, nil
	rotators.put(r)
}

func (r *rotator) Do(task int, scratch *pool.Scratch) {
	b, first := task/r.headGroups/r.blocks, task/r.headGroups%r.blocks*r.taskTokens
	tokens, length := r.x.Shape[2], 0
	if r.cache != nil {
		start, end := r.cache.Slots(b)
		tokens, length = end-start, start
	}
	if tokens = min(tokens-first, r.taskTokens); tokens <= 0 {
		return
	}
	var a angles
	if r.dtype == tensor.Float64 {
		a = findAngles[float64](r, b, first, tokens, length, scratch)
	} else {
		a = findAngles[float32](r, b, first, tokens, length, scratch)
	}
	head, end := portion(r.heads, r.headGroups, task%r.headGroups)
	if heads := min(end, r.firstHeads) - head; heads > 0 {
		r.turn(slabAt(r.out, b, head, first), slabAt(r.x, b, head, first), a, heads, tokens, scratch)
	}
	head = max(head-r.firstHeads, 0)
	heads := end - r.firstHeads - head
	if heads > 0 && r.cache == nil {
		r.turn(slabAt(r.kOut, b, head, first), slabAt(r.k, b, head, first), a, heads, tokens, scratch)
		return
	}
	for p, s := r.cache, 0; heads > 0 && s < tokens; {
		page, row, count := locate(p, b, length+first+s, tokens-s)
		r.turn(slabAt(&p.KCache, page, head, row), slabAt(&p.K, b, head, first+s), a.from(s), heads, count, scratch)
		for h := head; h < head+heads; h++ {
			move(matrixAt(&p.VCache, page, h, row), matrixAt(&p.V, b, h, first+s), count, p.Dv)
		}
		s += count
	}
}

// slab is a matrix of tokens for each of several heads, which lie next bytes apart.
type slab struct {
	matrix
	next int
}

func slabAt(v *tensor.View, b, head, token int) slab {
	return slab{matrixAt(v, b, head, token), v.Strides[1] * v.DType.Size()}
}

// turn rotates a slab in the order of its memory.
func (r *rotator) turn(dst, src slab, a angles, heads, tokens int, scratch *pool.Scratch) {
	planes, rows, nextAngles := heads, tokens, 0
	if tokens == 1 || heads > 1 && abs(src.next) < abs(src.stride) {
		planes, rows, nextAngles, a.stride = tokens, heads, a.stride, 0
		dst.next, dst.stride, src.next, src.stride = dst.stride, dst.next, src.stride, src.next
	}
	size := r.dtype.Size()
	var stop matrix // closes the gaps in rows that have them
	if !src.gapless() || !dst.gapless() {
		stop = matrix{scratch.Take(rows * r.Dim * size), r.Dim * size, size, r.dtype}
	}
	for plane := range planes {
		if plane > 0 {
			dst.start, src.start = unsafe.Add(dst.start, dst.next), unsafe.Add(src.start, src.next)
			a.cos, a.sin = unsafe.Add(a.cos, nextAngles), unsafe.Add(a.sin, nextAngles)
		}
		to, from := dst.matrix, src.matrix
		if !from.gapless() {
			moveAcross(r.family, stop, from, rows, r.Dim)
			from = stop
		}
		if !to.gapless() {
			to = stop
		}
		dstAhead, srcAhead := dst.next, src.next
		if plane == planes-1 {
			dstAhead, srcAhead = rows*dst.stride, rows*src.stride
		}
		bypass := 0
		if r.uncached && to == dst.matrix && to.start != src.start && (int(uintptr(to.start))|to.stride)%pool.Line == 0 {
			bypass = 1
		}
		r.kernel(micro.Rotate{
			Dst: to.start, Src: from.start, Cos: a.cos, Sin: a.sin,
			DstStride: to.stride, SrcStride: from.stride, AngleStride: a.stride, Rows: rows, Pairs: r.Dim / 2,
			DstAhead: dstAhead, SrcAhead: srcAhead, Bypass: bypass,
		})
		if !dst.gapless() {
			move(dst.matrix, stop, rows, r.Dim)
		}
		if r.columns > r.Dim && dst.start != src.start {
			move(dst.from(0, r.Dim), src.from(0, r.Dim), rows, r.columns-r.Dim)
		}
	}
}
