package flashcore_test

import (
	"fmt"
	"log"

	"github.com/flashcore-go/flashcore"
)

func ExampleAttention() {
	q := flashcore.Wrap([]float32{1, 0, 0, 1}, 1, 1, 2, 2) // [B, H, S, D]
	v := flashcore.Wrap([]float32{1, 2, 3, 4}, 1, 1, 2, 2)
	out := make([]float32, 4)
	err := flashcore.Attention(flashcore.Wrap(out, 1, 1, 2, 2), q, q, v, flashcore.AttentionOptions{Causal: true})
	fmt.Printf("%.2f %v\n", out, err)
	// Output: [1.00 2.00 2.34 3.34] <nil>
}

// Go has no 16-bit floats, so F16 and BF16 hold their bits.
func ExampleToF16() {
	fmt.Println(flashcore.ToF16(0.1).Float32(), flashcore.ToBF16(0.1).Float32())
	// Output: 0.099975586 0.100097656
}

// A packed batch holds sequences of 2 and 3 tokens with no padding. With q = 0, each row is the mean of the values it sees.
func ExampleAttention_packed() {
	q := flashcore.Wrap(make([]float32, 5), 5, 1, 1) // [tokens, H, D]
	v := flashcore.Wrap([]float32{1, 3, 10, 20, 30}, 5, 1, 1)
	starts := flashcore.Wrap([]int32{0, 2, 5}, 3)
	out := make([]float32, 5)
	err := flashcore.Attention(flashcore.Wrap(out, 5, 1, 1), q, q, v, flashcore.AttentionOptions{CumulativeQ: starts, CumulativeKV: starts})
	fmt.Printf("%.0f %v\n", out, err)
	// Output: [2 2 20 20 20] <nil>
}

// Each decoding step appends at the old length, advances it, and attends up to the new one.
func ExampleAppendKV() {
	const capacity = 16
	kCache := flashcore.Wrap(make([]float32, capacity), 1, 1, capacity, 1)
	vCache := flashcore.Wrap(make([]float32, capacity), 1, 1, capacity, 1)
	length, value, result := []int32{0}, []float32{0}, []float32{0}
	lengths, v, out := flashcore.Wrap(length, 1), flashcore.Wrap(value, 1, 1, 1, 1), flashcore.Wrap(result, 1, 1, 1, 1)
	q := flashcore.Wrap([]float32{0}, 1, 1, 1, 1)

	for _, value[0] = range []float32{2, 4, 9} {
		if err := flashcore.AppendKV(kCache, vCache, q, v, lengths, flashcore.AppendOptions{}); err != nil {
			log.Fatal(err)
		}
		length[0]++
		if err := flashcore.Attention(out, q, kCache, vCache, flashcore.AttentionOptions{KVLengths: lengths}); err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%.0f ", result)
	}
	// Output: [2] [3] [5]
}

// The second part's softmax denominator is three times the first's, so it weighs three times as much.
func ExampleMergeAttention() {
	outs := []flashcore.Tensor{flashcore.Wrap([]float32{4}, 1, 1), flashcore.Wrap([]float32{8}, 1, 1)}
	lses := []flashcore.Tensor{flashcore.Wrap([]float32{0}, 1), flashcore.Wrap([]float32{1.0986123}, 1)}
	out := make([]float32, 1)
	err := flashcore.MergeAttention(flashcore.Wrap(out, 1, 1), outs, lses, flashcore.MergeOptions{})
	fmt.Printf("%.2f %v\n", out, err)
	// Output: [7.00] <nil>
}

// A fused projection gives one [B, S, 3, H, D] buffer. Its q is a view, not a copy.
func ExampleTensor_Select() {
	qkv := flashcore.Wrap(make([]flashcore.BF16, 2*10*3*4*64), 2, 10, 3, 4, 64)
	q := qkv.Select(2, 0).Transpose(1, 2)
	fmt.Println(q, q.Strides())
	// Output: bfloat16 [2 4 10 64] on cpu [7680 64 768 1]
}

func ExampleTensor_Convert() {
	device, err := flashcore.Open("auto")
	if err != nil {
		log.Fatal(err)
	}
	x, err := flashcore.Wrap([]float32{1, 0.1}, 2).Convert(device, flashcore.Float16)
	if err != nil {
		log.Fatal(err)
	}
	defer x.Close()
	fmt.Println(flashcore.Read[float32](x))
	// Output: [1 0.099975586] <nil>
}

// An on-device runtime holds [batch, channel, tokens, heads·dim]. Seen as [B, H, S, D], it turns in place.
func ExampleRoPE() {
	const batch, channels, tokens, heads, size, start = 1, 1, 2, 2, 2, 1000000
	data := []float32{1, 0, 0, 1, 1, 0, 0, 1}
	x := flashcore.Wrap(data, batch, channels, tokens, heads*size).Reshape(batch*channels, tokens, heads, size).Transpose(1, 2)
	err := flashcore.RoPE(x, x, flashcore.RoPEOptions{Offset: start})
	fmt.Printf("%.3f %v\n", data, err)
	// Output: [0.937 -0.350 0.350 0.937 0.801 0.599 -0.599 0.801] <nil>
}
