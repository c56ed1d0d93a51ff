package tile

import (
	"fmt"

	"github.com/flashcore-go/flashcore/internal/cuda/ptx"
)

// TensorMap is a CUtensorMap among a kernel's parameters, where it must lie at a multiple of 64 bytes.
type TensorMap [128]byte

// Prefetch brings the map near the copy engine. It reads no tensor.
func (m *TensorMap) Prefetch(k *ptx.Kernel) {
	k.Emit("prefetch.tensormap", fmt.Sprintf("[%v]", k.ParamAddress(m)))
}

// Fetch has the copy engine fill the matrix, one box per chunk, and count the bytes on a barrier.
// The coordinates are those after the innermost. Whatever lies outside the tensor arrives as zeros.
func (s Shared) Fetch(m *TensorMap, elementSize int, arrival Barrier, coordinates ...ptx.Value) {
	s.Broadcast(1, m, elementSize, arrival, append([]ptx.Value{s.Base.Kernel().Var(ptx.S32, 0)}, coordinates...))
}

// Broadcast is Fetch from any corner, to the same matrix and barrier in each block of a cluster of that size.
func (s Shared) Broadcast(blocks int, m *TensorMap, elementSize int, arrival Barrier, corner []ptx.Value) {
	k := s.Base.Kernel()
	opcode := fmt.Sprintf("cp.async.bulk.tensor.%dd.shared::cluster.global.mbarrier::complete_tx::bytes", len(corner))
	for chunk := range s.Chunks() {
		to, from := s.Base.At(chunk*s.ChunkBytes()), m.box(corner, chunk*s.ChunkWidth()/elementSize)
		if blocks == 1 {
			k.Emit(opcode, to, from, arrival.Address)
		} else {
			k.Emit(opcode+".multicast::cluster", to, from, arrival.Address, k.Var(ptx.B16, 1<<blocks-1))
		}
	}
}

// FetchBytes is Fetch for one plain run of memory, in aligned units of 16 bytes.
func FetchBytes(to ptx.Address, from ptx.Value, bytes int, arrival Barrier) {
	from.Kernel().Emit("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes", to, from.At(0), bytes, arrival.Address)
}

// Deliver has the copy engine write a matrix of one chunk to a tensor, less whatever lies outside it.
func (s Shared) Deliver(m *TensorMap, corner []ptx.Value) {
	k := s.Base.Kernel()
	k.Emit(fmt.Sprintf("cp.async.bulk.tensor.%dd.global.shared::cta.bulk_group", len(corner)), m.box(corner, 0), s.Base.At(0))
	k.Emit("cp.async.bulk.commit_group")
}

// AwaitDeliveryReads waits until at most that many of this thread's deliveries still read shared memory.
func AwaitDeliveryReads(k *ptx.Kernel, pending int) { k.Emit("cp.async.bulk.wait_group.read", pending) }

// AwaitDeliveries waits until all of this thread's deliveries are written.
func AwaitDeliveries(k *ptx.Kernel) { k.Emit("cp.async.bulk.wait_group", 0) }

// box is the operand for the box that starts some columns past a corner.
func (m *TensorMap) box(corner []ptx.Value, columns int) string {
	box := fmt.Sprintf("[%v, {%v", corner[0].Kernel().ParamAddress(m), corner[0].Add(columns))
	for _, coordinate := range corner[1:] {
		box += "," + coordinate.String()
	}
	return box + "}]"
}

// Elect holds in one thread of the warp.
func Elect(k *ptx.Kernel) ptx.Value {
	elected := k.Register(ptx.Pred)
	k.Emit("elect.sync", "_|"+elected.String(), "0xffffffff")
	return elected
}
