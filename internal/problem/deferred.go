package problem

import "github.com/flashcore-go/flashcore/internal/fault"

// The codes with which a kernel reports a bad value in a device's memory, where Check cannot see it.
const (
	FaultQLengths = iota + 1
	FaultKVLengths
	FaultCumulativeQ
	FaultCumulativeKV
	FaultBlockTable
	FaultAppendSlots
	FaultNewLengths
	FaultPositions
	FaultIndices
)

var faultMessages = map[uint32]string{
	FaultQLengths:     "q_lengths had an entry out of range; 0 to the length of q is needed",
	FaultKVLengths:    "kv_lengths had an entry out of range; 0 to the length of k is needed",
	FaultCumulativeQ:  "cumulative_q had an entry out of range; entries that start with 0, never fall and end within the tokens of q are needed",
	FaultCumulativeKV: "cumulative_kv had an entry out of range; entries that start with 0, never fall and end within the tokens of k are needed",
	FaultBlockTable:   "block_table had an entry out of range; the number of a page in the cache is needed",
	FaultAppendSlots:  "lengths had an entry that is negative or leaves no room for the new tokens; a length that fits, or a larger cache, is needed",
	FaultPositions:    "a token's position was outside cos and sin; 0 to their length less one is needed",
	FaultIndices:      "indices had an entry out of range; the number of a row of table is needed",
	FaultNewLengths:   "new_lengths had an entry out of range; 0 to the length of k is needed",
}

// Deferred is the error that a wait returns for a kernel's code, or nil for 0.
func Deferred(code uint32) error {
	if code == 0 {
		return nil
	}
	return fault.Invalid("in an earlier call, %s", faultMessages[code])
}
