package micro

import "github.com/klauspost/cpuid/v2"

func supported() []*Family {
	if !cpuid.CPU.Supports(cpuid.AVX2, cpuid.FMA3, cpuid.F16C) {
		return []*Family{Portable}
	}
	avx2 := Portable.widening("avx2", avx2Single(), avx2Double())
	if !cpuid.CPU.Supports(cpuid.AVX512F, cpuid.AVX512DQ, cpuid.AVX512BW, cpuid.AVX512VL) {
		return []*Family{avx2, Portable}
	}
	avx512 := avx2.widening("avx512", avx512Single(), avx512Double())
	if !cpuid.CPU.Supports(cpuid.AVX512BF16) {
		return []*Family{avx512, avx2, Portable}
	}
	paired := avx512.pairing("avx512bf16", bf16Pairs())
	families := []*Family{paired, avx512, avx2, Portable}
	if cpuid.CPU.VendorID == cpuid.Intel { // where a product of pairs takes longer than two plain ones
		families[0], families[1] = avx512, paired
	}
	if cpuid.CPU.Supports(cpuid.AMXTILE, cpuid.AMXBF16) && tilesGranted() {
		tiles := amxPairs()
		tiles.Weigh, tiles.Pack, tiles.Narrow, tiles.Rotate = paired.Pairs.Weigh, paired.Pairs.Pack, paired.Pairs.Narrow, paired.Pairs.Rotate
		amx := avx512.pairing("amx", tiles)
		amx.Parts = amxParts()
		amx.Parts.Pack = tiles.Pack
		families = append([]*Family{amx}, families...)
	}
	return families
}
