// Example runs causal attention on random tensors that no rank holds whole. Try it with mpirun -n 2.
package main

import (
	"errors"
	"fmt"
	"log"
	"math/rand/v2"

	"github.com/flashcore-go/flashcore"
	"github.com/flashcore-go/flashcore/starpu"
)

func main() {
	cluster, err := starpu.Start(starpu.Config{})
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(attend(cluster), cluster.Close()); err != nil {
		log.Fatal(err)
	}
}

func attend(cluster *starpu.Cluster) error {
	shape := []int{1, 2, 4096, 64}
	var tensors [4]*starpu.Tensor
	for i := range tensors {
		var err error
		if tensors[i], err = cluster.New(flashcore.Float32, shape, starpu.Layout{}); err != nil {
			return err
		}
	}
	out, q, k, v := tensors[0], tensors[1], tensors[2], tensors[3]
	if err := errors.Join(q.Fill(random), k.Fill(random), v.Fill(random)); err != nil {
		return err
	}
	if err := cluster.Attention(out, q, k, v, starpu.AttentionOptions{Causal: true}); err != nil {
		return err
	}
	return out.Visit(func(origin []int, tile flashcore.Tensor) error {
		values, err := flashcore.Read[float32](tile)
		if err == nil {
			fmt.Printf("rank %d has the tile at %v, which starts with %.3f\n", cluster.Rank(), origin, values[0])
		}
		return err
	})
}

func random(_ []int, tile flashcore.Tensor) error {
	values := make([]float32, tile.Len())
	for i := range values {
		values[i] = float32(rand.NormFloat64())
	}
	return flashcore.Copy(tile, flashcore.Wrap(values, tile.Shape()...), flashcore.CopyOptions{})
}
