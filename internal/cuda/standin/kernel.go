package standin

import (
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/flashcore-go/flashcore/internal/cuda/driver"
	"github.com/flashcore-go/flashcore/internal/cuda/emulator"
)

type function struct {
	module    *emulator.Module
	context   *context
	maxShared int
}

func (c call) loadModule() {
	c.unsafeDuringCapture()
	text, card := driver.GoString(c.args[1]), c.context.card
	module, err := emulator.Parse(text)
	if err == nil && strings.Contains(text, ".target sm_90") && card.Major != 9 {
		err = fmt.Errorf("the target is sm_90, but the card is sm_%d%d", card.Major, card.Minor)
	}
	if err != nil {
		options, values := unsafe.Slice(driver.Pointer[uint32](c.args[3]), c.args[2]), unsafe.Slice(driver.Pointer[uintptr](c.args[4]), c.args[2])
		storeString(values[slices.Index(options, driver.JITErrorLog)], int(values[slices.Index(options, driver.JITErrorLogSize)]), err.Error())
		panic(refusal(driver.InvalidPTX))
	}
	store(c, 0, c.add(&function{module: module, context: c.context, maxShared: 48 << 10}))
}

func (c call) getFunction() {
	c.require(object[function](c, 1).module.Entry() == driver.GoString(c.args[2]), driver.InvalidValue, "the module has no such kernel")
	store(c, 0, c.args[1])
}

func (c call) setFunctionAttribute() {
	c.require(c.args[1] == driver.FunctionMaxDynamicShared && int(c.args[2]) <= c.context.card.SharedPerBlock, driver.InvalidValue, "the card has less shared memory")
	object[function](c, 0).maxShared = int(c.args[2])
}

// resident counts blocks by their threads and shared memory. Registers are not known here.
func (c call) resident(threads, sharedBytes int) int {
	const maxThreads, maxBlocks, reservedShared = 1536, 16, 1024
	return min(maxThreads/threads, maxBlocks, c.context.card.SharedPerMultiprocessor/(sharedBytes+reservedShared))
}

func (c call) residentBlocks() { store(c, 0, int32(c.resident(int(c.args[2]), int(c.args[3])))) }

func (c call) residentClusters() {
	config := driver.Pointer[driver.LaunchConfig](c.args[2])
	store(c, 0, int32(c.resident(int(config.Block[0]), int(config.SharedBytes))*c.context.card.Multiprocessors/c.cluster(config)))
}

// cluster checks a launch's attributes and returns the size of its clusters.
func (c call) cluster(config *driver.LaunchConfig) int {
	blocks := 1
	for i := range config.AttributeCount {
		c.require(c.context.card.Major >= 9, driver.InvalidValue, "clusters and overlapped launches need sm_90")
		if a := &config.Attributes[i]; a.ID == driver.LaunchClusterDimension {
			blocks = int(a.Value[0])
		}
	}
	c.require(blocks <= 8 && int(config.Grid[0])%blocks == 0, driver.InvalidValue, "a cluster has over 8 blocks, or does not divide the grid")
	return blocks
}

func (c call) launch() {
	config, f := driver.Pointer[driver.LaunchConfig](c.args[0]), object[function](c, 1)
	s, cluster := c.stream(uintptr(config.Stream)), c.cluster(config)
	c.require(f.context == c.context, driver.InvalidHandle, "the kernel belongs to another context")
	c.require(config.Block[0] > 0 && config.Block[0] <= 1024 && int(config.SharedBytes) <= f.maxShared, driver.InvalidValue, "the block's threads or shared memory are out of range")
	if c.Idle {
		return
	}
	d, parameter := c.Driver, driver.Pointer[byte](*driver.Pointer[uintptr](c.args[2]))
	launch := emulator.Launch{
		Grid: [3]int{int(config.Grid[0]), int(config.Grid[1]), int(config.Grid[2])}, Block: int(config.Block[0]), Cluster: cluster,
		SharedBytes: int(config.SharedBytes), Params: slices.Clone(unsafe.Slice(parameter, f.module.ParamBytes())),
		Memory: &d.memory, Seed: uint64(d.calls),
	}
	s.enqueue(func() {
		if err := f.module.Run(f.module.Entry(), launch); err != nil {
			d.fail(fmt.Errorf("%s: %w", f.module.Entry(), err))
		}
	})
}

func (c call) encodeTensorMap() {
	c.require(c.context.card.Major >= 9 && c.args[0]%128 == 0, driver.InvalidValue, "sm_90 and a map aligned to 128 bytes are needed")
	m := emulator.TensorMap{
		DataType: uint8(c.args[1]), Rank: uint8(c.args[2]), Address: uint64(c.args[3]),
		Dims: *driver.Pointer[[5]uint64](c.args[4]), Strides: *driver.Pointer[[4]uint64](c.args[5]),
		Box: *driver.Pointer[[5]uint32](c.args[6]), ElementStrides: *driver.Pointer[[5]uint32](c.args[7]),
		Interleave: uint8(c.args[8]), Swizzle: uint8(c.args[9]), L2Promotion: uint8(c.args[10]), OOBFill: uint8(c.args[11]),
	}
	if err := emulator.EncodeTensorMap(driver.Pointer[[128]byte](c.args[0]), m); err != nil {
		c.require(false, driver.InvalidValue, err.Error())
	}
}
