package kernels

import "github.com/flashcore-go/flashcore/internal/cuda/tile"

// storage is a variant's use of shared memory, as offsets in bytes.
type storage struct {
	q, k, v           int
	partials          int
	partners, records int
	// The rest are barriers, and the small records that they guard.
	qRing, kRing, vRing, workRing int
	tailLanded, partialsLanded    int
	works                         int
	end                           int
}

// workStages is how far the producer may run ahead of the consumers, in tiles.
const workStages = 4

// QLayout is a tile of queries in shared memory.
func (v *Variant) QLayout() tile.Layout {
	return tile.Layout{Rows: v.Rows(), RowBytes: v.D * v.DType.Size()}
}

// KLayout is a step's keys in shared memory.
func (v *Variant) KLayout() tile.Layout {
	return tile.Layout{Rows: v.Keys(), RowBytes: v.D * v.DType.Size()}
}

// VLayout is a step's values in shared memory.
func (v *Variant) VLayout() tile.Layout {
	return tile.Layout{Rows: v.Keys(), RowBytes: v.Dv * v.DType.Size()}
}

// PartnerLayout is a tile's partners in shared memory. It has no rows in a pass without them.
func (v *Variant) PartnerLayout() tile.Layout {
	return tile.Layout{Rows: v.Rows() * int(Flag(v.Pass.NeedsScoreGradients())), RowBytes: v.Dv * v.DType.Size()}
}

// fieldBytes is one field of a step's records.
func (v *Variant) fieldBytes() int { return v.Keys() * v.DType.Accumulator().Size() }

// stagedFields is how many fields of the records come with each step.
func (v *Variant) stagedFields() int { return fields(v.Dropout) * int(Flag(v.Pass.Turned())) }

// SharedBytes is the shared memory that a block needs.
func (v *Variant) SharedBytes() int { return v.storage().end }

func (v *Variant) storage() storage {
	var s storage
	take := func(bytes int) int {
		s.end += bytes
		return s.end - bytes
	}
	s.q = take(v.QStages * v.QLayout().Bytes())
	s.k = take(v.Stages * v.KLayout().Bytes())
	s.v = take(v.Stages * v.VLayout().Bytes())
	s.partners = take(v.QStages * v.PartnerLayout().Bytes())
	s.records = take(v.Stages * v.stagedFields() * v.fieldBytes())
	// The teams' partial results reuse that memory, but other blocks' may arrive while it is still needed.
	if m := v.teamMeeting(); v.KeyTeams > 1 {
		s.end = max(s.end, m.warps*m.inboxBytes)
	}
	if m := v.clusterMeeting(); v.Cluster > 1 {
		s.partials = take(m.warps * m.inboxBytes)
	}
	if v.Persistent {
		s.works, s.workRing = take(workStages*workBytes), take(tile.RingBytes(workStages))
	}
	if v.TMA {
		s.qRing, s.kRing, s.vRing = take(tile.RingBytes(v.QStages)), take(tile.RingBytes(v.Stages)), take(tile.RingBytes(v.Stages))
		s.tailLanded = take(2 * tile.BarrierBytes) // for keys and for values
	}
	if v.Cluster > 1 {
		s.partialsLanded = take(tile.BarrierBytes)
	}
	return s
}
