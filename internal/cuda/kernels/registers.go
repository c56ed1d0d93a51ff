package kernels

const (
	multiprocessorRegisters = 64 << 10
	mostRegisters           = 255
	registerGranule         = 8
)

// startingRegisters is what each thread has when its block starts.
func (t *Tiling) startingRegisters() int {
	return min(multiprocessorRegisters/(t.Blocks*t.Threads())/registerGranule*registerGranule, mostRegisters)
}

// registerShares is the registers for each producer and consumer thread, or zeros if they keep what they start with.
func (v *Variant) registerShares() (producer, consumer int) {
	fewest, most := 32, 232
	if v.Pass != Forward {
		fewest, most = 24, 240
	}
	if !v.TMA || !v.Warpgroup || v.startingRegisters() >= most {
		return 0, 0
	}
	total := v.startingRegisters() * (v.teams() + 1)
	consumer = min((total-fewest)/v.teams()/registerGranule*registerGranule, most)
	return total - v.teams()*consumer, consumer
}

// FitsRegisters predicts whether ptxas can do without spilling. The tests hold it to that.
func (v *Variant) FitsRegisters() bool {
	_, consumer := v.registerShares()
	return v.tileRegisters()+v.otherRegisters() <= max(consumer, v.startingRegisters())
}

// tileRegisters is a thread's share of the result, the scores, and the operands kept in registers.
func (v *Variant) tileRegisters() int {
	columns := v.Dv + v.TeamKeys
	if v.DType.Size() == 2 {
		columns += v.TeamKeys / 2
	}
	if v.QInRegisters {
		columns += v.D / 2
	}
	if v.Pass != Forward {
		columns = v.backwardColumns()
	}
	switch v.Mask {
	case MaskInPairs:
		columns += v.TeamKeys * max(v.MaskType.Size(), 2) / 4
	case MaskStrided:
		columns += v.TeamKeys * max(v.MaskType.Size(), 4) / 4
	case NoMask, MaskOfKeys, MaskOfRows:
	}
	return columns * v.warpRows() / 32 * v.DType.Accumulator().Size() / 4
}

func (v *Variant) backwardColumns() int {
	columns := v.TeamKeys
	if v.Pass.GivesValueGradients() {
		columns += v.Dv + v.TeamKeys/2
	}
	if v.Pass.NeedsScoreGradients() {
		columns += v.D + v.TeamKeys*(1+int(Flag(v.Softcap)))
	}
	return columns
}

// otherRegisters is what ptxas was seen to need for addresses, the softmax and operands on their way.
func (v *Variant) otherRegisters() int {
	perRow, fixed := 6, 14
	if v.Pass.Turned() {
		perRow, fixed = 2, 22+6*int(Flag(v.Softcap))+int(Flag(v.Dropout))*(4+v.TeamKeys/8)
	}
	if v.ALiBi {
		perRow += 3
	}
	if v.MaskGradient {
		perRow += 4
	}
	if v.Dropout {
		perRow, fixed = perRow+2, fixed+4+int(Flag(v.Mask != NoMask && v.Pass == Forward))*v.TeamKeys/8
	}
	switch v.Mask {
	case MaskOfKeys:
		fixed += 4 + v.TeamKeys/32
	case MaskOfRows:
		perRow++
	case MaskInPairs, MaskStrided:
		perRow += 3
	case NoMask:
	}
	if v.Ragged {
		fixed += 4
	}
	if v.Paged && !v.TMA {
		fixed += 12 + 16*v.Keys()/v.Threads() // for the rows that a thread looks up
	}
	switch size := v.DType.Size(); {
	case size > 2:
		fixed += 8 + 4*size + 8*v.TeamKeys/size + 24*(v.warpRows()/32) // operands are a whole block deep
	case !v.Warpgroup:
		fixed += 12 + 10*int(Flag(v.Pass != Forward)) + 12*int(Flag(v.Pass.Turned()))*(v.warpRows()/32)
	}
	return fixed + perRow*v.warpRows()/8*v.DType.Accumulator().Size()/4
}
