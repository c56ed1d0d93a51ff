package driver

import "math/bits"

// TensorMapSpec describes a tensor and the box that one bulk copy moves. Axis 0 is the innermost, and its elements
// are adjacent. Elements outside the tensor read as zero and are not written. Entries past Rank must be zero.
type TensorMapSpec struct {
	// Address is a multiple of 16.
	Address uint64
	// Dims counts elements, from 1 to 2³².
	Dims [5]uint64
	// Strides[i] is that of axis i+1, in bytes: a multiple of 16 below 2⁴⁰.
	Strides [4]uint64
	// Box counts elements, from 1 to 256. Its rows are a multiple of 16 bytes, and no wider than the swizzle.
	Box [5]uint32
	// Rank is 1 to 5, ElementBytes 1, 2, 4 or 8, and SwizzleBytes 0, 32, 64 or 128.
	Rank, ElementBytes, SwizzleBytes uint32
}

// tensorMapAlignment is that of a CUtensorMap in CUDA 13. Before, it was 64.
const tensorMapAlignment = 128

type tensorMapFrame struct {
	spec    TensorMapSpec
	steps   [5]uint32
	encoded [128 + tensorMapAlignment]byte
}

// unsignedTypes gives the CUtensorMapDataType of each element size.
var unsignedTypes = [...]uintptr{1: 0, 2: 1, 4: 2, 8: 4}

// EncodeTensorMap fills a CUtensorMap for tiled copies.
func (t *Thread) EncodeTensorMap(dst *[128]byte, spec *TensorMapSpec) error {
	const noInterleave, zeroFill = 0, 0
	f := &t.tensorMap
	f.spec, f.steps = *spec, [5]uint32{1, 1, 1, 1, 1}
	aligned := f.encoded[-address(&f.encoded)%tensorMapAlignment:]
	swizzle := uintptr(bits.Len32(spec.SwizzleBytes / 32))
	promotion := uintptr(l2Promotion128)
	if spec.Dims[0]*uint64(spec.ElementBytes)%256 == 0 { // the other half is always wanted too
		promotion = l2Promotion256
	}
	err := t.call(TensorMapEncodeTiled, address(&aligned[0]), unsignedTypes[spec.ElementBytes], uintptr(spec.Rank), uintptr(spec.Address),
		address(&f.spec.Dims), address(&f.spec.Strides), address(&f.spec.Box), address(&f.steps), noInterleave, swizzle, promotion, zeroFill)
	copy(dst[:], aligned)
	return err
}
