package micro

import (
	"math"
	"unsafe"

	"github.com/flashcore-go/flashcore/internal/tensor"
)

// lanes is the width of the plain Go kernels' imagined vector.
const lanes = 4

func portable[T Real](stored ...tensor.DType) *Set {
	s := &Set{
		Lanes: lanes, Vectors: 1, MatMul: portableMatMul[T](stored), Training: portableTraining[T](), Layers: portableLayers[T](),
		Scale: scale[T], Cap: softcap[T], Slope: slope[T], Bias: bias[T], Hide: hide[T], Peak: peak[T],
		Weigh: weigh[T], Transpose: transpose[T], SinCos: sinCos[T], Burn: burn[T],
	}
	s.Scores[0], s.Values[0] = scores[T], values[T]
	s.Widen[tensor.Bool] = widenBool[T]
	for _, t := range stored {
		s.Widen[t] = func(a Convert) { widen[T](t, a) }
		if t.Accumulator().Size() == sizeOf[T]() {
			s.Rotate[t] = [2]func(Rotate){func(a Rotate) { rotate[T](t, false, a) }, func(a Rotate) { rotate[T](t, true, a) }}
		}
		s.Narrow[t] = func(a Convert) { narrow[T](t, a) }
		for n := 0; 1<<n <= lanes; n++ {
			s.Dot[t][n] = func(a Few) { dot[T](t, 1<<n, a) }
			s.Mix[t][n] = func(a Few) { mix[T](t, 1<<n, a) }
		}
	}
	return s
}

func at[T any](p unsafe.Pointer, offset int) *T { return (*T)(unsafe.Add(p, offset)) }

func elements[T any](p unsafe.Pointer, offset, n int) []T { return unsafe.Slice(at[T](p, offset), n) }

func sizeOf[T any]() int {
	var element T
	return int(unsafe.Sizeof(element))
}

// combine returns Σₖ A[start + k·step]·B[k].
func combine[T Real](a *Product, start, step int) [lanes]T {
	var c0, c1, c2, c3 T
	for k := range a.Depth {
		x, b := *at[T](a.A, start+k*step), at[[lanes]T](a.B, k*a.BStride)
		c0 += x * b[0]
		c1 += x * b[1]
		c2 += x * b[2]
		c3 += x * b[3]
	}
	return [lanes]T{c0, c1, c2, c3}
}

func scores[T Real](a Product) {
	peak := at[[lanes]T](a.Lane, 0)
	for i := range a.Rows {
		row := combine[T](&a, i*a.AStride, sizeOf[T]())
		*at[[lanes]T](a.C, i*a.CStride) = row
		for l, s := range row {
			peak[l] = max(peak[l], s)
		}
	}
}

func values[T Real](a Product) {
	rescale := at[[lanes]T](a.Lane, 0)
	for i := range a.Rows {
		row := at[[lanes]T](a.C, i*a.CStride)
		for l, sum := range combine[T](&a, i*sizeOf[T](), a.AStride) {
			row[l] = row[l]*rescale[l] + sum
		}
	}
}

func dot[T Real](t tensor.DType, rows int, a Few) {
	dense, weights := elements[T](a.Dense, 0, rows*a.Columns), elements[T](a.Weights, 0, a.Count*rows)
	clear(weights)
	var buffer [64]T
	for j, row := range elements[unsafe.Pointer](a.Table, 0, a.Count) {
		for c := 0; c < a.Columns; c += len(buffer) {
			piece := buffer[:min(len(buffer), a.Columns-c)]
			load(t, piece, unsafe.Add(row, c*t.Size()))
			for r := range rows {
				var sum T
				for i, x := range dense[r*a.Columns+c:][:len(piece)] {
					sum += x * piece[i]
				}
				weights[j*rows+r] += sum
			}
		}
	}
}

func mix[T Real](t tensor.DType, rows int, a Few) {
	dense, weights := elements[T](a.Dense, 0, rows*a.Columns), elements[T](a.Weights, 0, a.Count*rows)
	var buffer [64]T
	for c := 0; c < a.Columns; c += len(buffer) {
		piece := buffer[:min(len(buffer), a.Columns-c)]
		var sums [lanes][len(buffer)]T
		for j, row := range elements[unsafe.Pointer](a.Table, 0, a.Count) {
			load(t, piece, unsafe.Add(row, c*t.Size()))
			for r, weight := range weights[j*rows:][:rows] {
				for i, x := range piece {
					sums[r][i] += weight * x
				}
			}
		}
		for r, rescale := range elements[T](a.Rescale, 0, rows) {
			row := dense[r*a.Columns+c:][:len(piece)]
			for i := range row {
				row[i] = row[i]*rescale + sums[r][i]
			}
		}
	}
}

// update replaces each score of a tile.
func update[T Real](t Tile, f func(s T, row, lane int) T) {
	width := t.Vectors * lanes
	for row := range t.Rows {
		scores := elements[T](t.Scores, row*width*sizeOf[T](), width)
		for lane, s := range scores {
			scores[lane] = f(s, row, lane)
		}
	}
}

func perLane[T Real](t Tile, p unsafe.Pointer) []T { return elements[T](p, 0, t.Vectors*lanes) }

func scale[T Real](a Adjust) { update(a.Tile, func(s T, _, _ int) T { return s * T(a.X) }) }

func softcap[T Real](a Adjust) {
	update(a.Tile, func(s T, _, _ int) T { return T(a.Y * math.Tanh(float64(s)*a.X)) })
}

func slope[T Real](a Adjust) {
	positions, slopes := perLane[T](a.Tile, a.Lane), perLane[T](a.Tile, a.Other)
	update(a.Tile, func(s T, row, lane int) T {
		return s - slopes[lane]*T(math.Abs(a.X+float64(row)*a.Step-float64(positions[lane])))
	})
}

func bias[T Real](a Adjust) {
	biases, hidden := elements[T](a.Other, 0, a.Rows*a.Vectors*lanes), T(math.Inf(-1))
	update(a.Tile, func(s T, row, lane int) T {
		if b := biases[row*a.Vectors*lanes+lane]; b != hidden {
			return s + b
		}
		return hidden
	})
}

func hide[T Real](a Adjust) {
	positions := perLane[T](a.Tile, a.Lane)
	update(a.Tile, func(s T, row, lane int) T {
		if distance := float64(row)*a.Step - float64(positions[lane]); distance < a.X || distance > a.Y {
			return T(math.Inf(-1))
		}
		return s
	})
}

func peak[T Real](a Adjust) {
	peaks := perLane[T](a.Tile, a.Lane)
	update(a.Tile, func(s T, _, lane int) T {
		peaks[lane] = max(peaks[lane], s)
		return s
	})
}

func weigh[T Real](a Softmax) {
	peaks, maxima := perLane[T](a.Tile, a.Peak), perLane[T](a.Tile, a.Max)
	sums, rescale := perLane[T](a.Tile, a.Sum), perLane[T](a.Tile, a.Rescale)
	weight := func(s T, lane int) T { return T(math.Exp2(float64(s-peaks[lane]) * a.Factor)) }
	var added [MaxVectors * lanes]T
	update(a.Tile, func(s T, _, lane int) T {
		s = weight(s, lane)
		added[lane] += s
		return s
	})
	for lane := range peaks {
		rescale[lane] = weight(maxima[lane], lane)
		sums[lane] = sums[lane]*rescale[lane] + added[lane]
		maxima[lane] = peaks[lane]
	}
}

// burn's sums stay at 1, which the compiler cannot know.
func burn[T Real](a Rounds) {
	half := T(min(a.Count, 1)) / 2
	c0, c1, c2, c3, c4, c5 := 2*half, 2*half, 2*half, 2*half, 2*half, 2*half
	for range a.Count * BurnVectors * lanes / 6 {
		c0, c1, c2, c3, c4, c5 = c0*half+half, c1*half+half, c2*half+half, c3*half+half, c4*half+half, c5*half+half
	}
	if c0+c1+c2+c3+c4+c5 != 6 {
		panic("micro: arithmetic is broken")
	}
}
