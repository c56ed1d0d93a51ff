package starpu

import (
	"errors"
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/flashcore-go/flashcore/internal/fault"
	"github.com/flashcore-go/flashcore/starpu/internal/engine"
)

var errorKinds = []error{fault.ErrInvalid, fault.ErrType, fault.ErrOutOfMemory, fault.ErrUnsupported, fault.ErrUnavailable, fault.ErrClosed}

// Agree returns nil if err is nil on every rank, and otherwise an error on every rank. With it a program's own steps,
// such as opening a file, fail on all ranks together, where otherwise the others would wait for the one that left.
func (c *Cluster) Agree(err error) error { return c.locked(func() error { return c.agree(err) }) }

// agree is Agree, and also fails unless every rank gives the same facts. Ranks that disagreed would wait forever.
func (c *Cluster) agree(err error, facts ...any) error {
	hash := fnv.New32a()
	fmt.Fprintln(hash, facts...)
	digest := int64(hash.Sum32())
	least := []int64{int64(c.Ranks()), digest, -digest}
	if err != nil {
		least[0] = int64(c.Rank())
	}
	engine.Minima(least)
	if first := int(least[0]); first < c.Ranks() {
		return spread(err, first)
	}
	if least[1] != -least[2] {
		return fault.Invalid("the ranks differ in their calls, shapes or options, which on rank %d are %.80v; all must be the same", c.Rank(), facts)
	}
	return nil
}

// spread gives the error of one rank, with its kind, to those that have none.
func spread(own error, from int) error {
	kind := slices.IndexFunc(errorKinds, func(kind error) bool { return errors.Is(own, kind) })
	message := engine.Broadcast(fmt.Sprintf("%d%v", kind+1, own), from)
	if own != nil {
		return own
	}
	if kind = int(message[0]-'0') - 1; kind >= 0 {
		return fault.New(errorKinds[kind], "rank %d: %s", from, message[1:])
	}
	return fmt.Errorf("rank %d: %s", from, message[1:])
}
