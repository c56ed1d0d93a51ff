package problem

import (
	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/internal/tensor"
)

// CheckCopy checks a copy, which may cross devices, and broadcasts src to the shape of dst.
func CheckCopy(call *Call, dst, src *tensor.View) error {
	arguments := [...]Argument{{"dst", dst, Output}, {"src", src, 0}}
	var err error
	if dst.Present() && src.Present() && !dst.Buffer.SharesMemory(src.Buffer) {
		err = checkTransfer(call, &arguments)
	} else {
		err = call.CheckMemory(arguments[:])
	}
	switch {
	case err != nil:
		return err
	case dst.DType != src.DType && !(dst.DType.IsFloat() && src.DType.IsFloat()):
		return fault.New(fault.ErrType, "src is %v but dst is %v; one type, or two floating types, is needed", src.DType, dst.DType)
	case !src.Broadcast(dst.Shape[:dst.Rank]...):
		return fault.Invalid("src has shape %v; one that broadcasts to the shape of dst, %v, is needed", src.Dims(), dst.Dims())
	}
	return nil
}

func checkTransfer(call *Call, ends *[2]Argument) error {
	var plain Call
	for i := range ends {
		if err := plain.CheckMemory(ends[i : i+1]); err != nil {
			return err
		}
	}
	if call.CheckDevice(ends[0].View.Buffer.Owner) == nil {
		return nil
	}
	return call.CheckDevice(ends[1].View.Buffer.Owner)
}
