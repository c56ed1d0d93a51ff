// Gen writes package micro's assembly. Each kernel is described once, against the interfaces in machine.go,
// and the description is run for each instruction set and precision.
package main

import (
	"fmt"
	"log"
	"maps"
	"math/bits"
	"slices"
)

func main() {
	files := []*file{describePairs(), describeTiles()}
	for _, t := range []*target{avx2Target, avx512Target, neonTarget} {
		f := newFile(t, t.name)
		describeSet(f, "Single", float32Type, float16Type, bfloat16Type, float32Type)
		describeSet(f, "Double", float64Type, float32Type, float64Type)
		files = append(files, f)
	}
	for _, f := range slices.Concat(files, describeMatMuls(), describePart("training", describeTraining), describePart("layers", describeLayers)) {
		if err := f.write(); err != nil {
			log.Fatal(err)
		}
	}
}

// describePart is a part of the micro.Set of each instruction set and precision, whose contract has a file of its own.
func describePart(part string, describe func(f *file, name string, real Type)) (files []*file) {
	maps.Copy(contract, parse("../"+part+".go"))
	for _, t := range []*target{avx2Target, avx512Target, neonTarget} {
		f := newFile(t, t.name+part)
		describe(f, "Single", float32Type)
		describe(f, "Double", float64Type)
		files = append(files, f)
	}
	return files
}

// describeSet adds the kernels of a micro.Set that computes in one type and reads and writes others.
func describeSet(f *file, name string, real Type, stored ...Type) {
	lanes := f.bytes / real.Size
	s := f.begin(name, real, fmt.Sprintf("Set{Lanes: %d, Vectors: %d, MatMul: %[3]smatmul%[4]s(), Training: %[3]straining%[4]s(), Layers: %[3]slayers%[4]s()}",
		lanes, f.vectors, f.prefix, name))
	for n := range f.vectors {
		s.add("Product", func(k kernel) { k.scores(n + 1) }, "Scores", n)
		s.add("Product", func(k kernel) { k.values(n + 1) }, "Values", n)
	}
	for _, t := range stored {
		for n := 0; 1<<n <= min(lanes, maxFew); n++ {
			s.add("Few", func(k kernel) { k.dot(t, 1<<n) }, "Dot", t, n)
			s.add("Few", func(k kernel) { k.mix(t, 1<<n) }, "Mix", t, n)
		}
		s.add("Convert", func(k kernel) { k.widen(t) }, "Widen", t)
		s.add("Convert", func(k kernel) { k.narrow(t) }, "Narrow", t)
		if t == real || real == float32Type {
			describeRotary(s, t, storeEach(t))
		}
	}
	s.add("Convert", func(k kernel) { k.widen(boolType) }, "Widen", boolType)
	s.add("Convert", kernel.transpose, "Transpose")
	s.add("Adjust", kernel.scale, "Scale")
	s.add("Adjust", kernel.softcap, "Cap")
	s.add("Adjust", kernel.slope, "Slope")
	s.add("Adjust", kernel.bias, "Bias")
	s.add("Adjust", kernel.hide, "Hide")
	s.add("Adjust", kernel.peak, "Peak")
	s.add("Softmax", kernel.weigh, "Weigh")
	s.add("Angles", kernel.sinCos, "SinCos")
	s.add("Rounds", func(k kernel) { k.burn(k.Accumulate) }, "Burn")
	s.end()
}

func log2(n int) int { return bits.Len(uint(n)) - 1 }
