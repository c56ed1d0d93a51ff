package nvidia

import "slices"

// graph builds cuDNN's operation graphs.
type graph struct {
	descriptors
	operations []descriptor
	lastID     int64
}

// node is a tensor of a graph.
type node struct {
	descriptor
	dims [4]int64
}

// place says where a tensor lies.
type place uint8

const (
	virtual place = iota
	onDevice
	onHost
)

func contiguous(dims [4]int64) [4]int64 {
	return [4]int64{dims[1] * dims[2] * dims[3], dims[2] * dims[3], dims[3], 1}
}

func (g *graph) tensor(id int64, where place, dtype int32, dims, strides [4]int64) node {
	return node{g.finished(cudnnBackendTensorDescriptor,
		integers(cudnnAttrTensorUniqueID, id), dataType(cudnnAttrTensorDataType, dtype), integers(cudnnAttrTensorByteAlignment, alignment),
		integers(cudnnAttrTensorDimensions, dims[:]...), integers(cudnnAttrTensorStrides, strides[:]...),
		attributeOf(cudnnAttrTensorIsVirtual, cudnnTypeBoolean, where == virtual),
		attributeOf(cudnnAttrTensorIsByValue, cudnnTypeBoolean, where == onHost),
	), dims}
}

// between is a tensor that is never stored.
func (g *graph) between(dtype int32, dims [4]int64) node {
	g.lastID++
	return g.tensor(g.lastID, virtual, dtype, dims, contiguous(dims))
}

func (g *graph) add(kind uintptr, attributes ...attribute) {
	g.operations = append(g.operations, g.finished(kind, attributes...))
}

func (g *graph) product(to, a, b node) node {
	g.add(cudnnBackendOperationMatmulDescriptor,
		links(cudnnAttrOperationMatmulADesc, a.descriptor), links(cudnnAttrOperationMatmulBDesc, b.descriptor), links(cudnnAttrOperationMatmulCDesc, to.descriptor),
		links(cudnnAttrOperationMatmulDesc, g.finished(cudnnBackendMatmulDescriptor, dataType(cudnnAttrMatmulCompType, cudnnDataFloat))))
	return to
}

// pointwise applies a mode, with any further settings, to one, two or three inputs.
func (g *graph) pointwise(to node, mode, precision int32, inputs []node, settings ...attribute) node {
	settings = append(settings, attributeOf(cudnnAttrPointwiseMode, cudnnTypePointwiseMode, mode), dataType(cudnnAttrPointwiseMathPrec, precision))
	attributes := []attribute{
		links(cudnnAttrOperationPointwisePwDescriptor, g.finished(cudnnBackendPointwiseDescriptor, settings...)),
		links(cudnnAttrOperationPointwiseYDesc, to.descriptor),
	}
	for i, input := range inputs {
		name := [...]uintptr{cudnnAttrOperationPointwiseXDesc, cudnnAttrOperationPointwiseBDesc, cudnnAttrOperationPointwiseTDesc}[i]
		attributes = append(attributes, links(name, input.descriptor))
	}
	g.add(cudnnBackendOperationPointwiseDescriptor, attributes...)
	return to
}

// apply is pointwise in float32.
func (g *graph) apply(mode int32, inputs ...node) node {
	return g.pointwise(g.between(cudnnDataFloat, inputs[0].dims), mode, cudnnDataFloat, inputs)
}

// index gives each element its position along an axis.
func (g *graph) index(like node, axis int64) node {
	return g.pointwise(g.between(cudnnDataInt32, like.dims), cudnnPointwiseGenIndex, cudnnDataFloat, []node{like}, integers(cudnnAttrPointwiseAxis, axis))
}

func (g *graph) reduceRows(operator int32, x node) node {
	to := g.between(cudnnDataFloat, [4]int64{x.dims[0], x.dims[1], x.dims[2], 1})
	how := g.finished(cudnnBackendReductionDescriptor,
		attributeOf(cudnnAttrReductionOperator, cudnnTypeReductionOperatorType, operator), dataType(cudnnAttrReductionCompType, cudnnDataFloat))
	g.add(cudnnBackendOperationReductionDescriptor,
		links(cudnnAttrOperationReductionDesc, how), links(cudnnAttrOperationReductionXDesc, x.descriptor), links(cudnnAttrOperationReductionYDesc, to.descriptor))
	return to
}

// execution is a plan that cuDNN can run.
type execution struct {
	descriptor
	engine, workspace int64
}

// compile takes the first engine that the heuristics propose, that builds, and whose results are repeatable and accurate.
// It returns the zero execution if there is none.
func (g *graph) compile(handle uintptr) execution {
	whole := g.finished(cudnnBackendOperationGraphDescriptor,
		attributeOf(cudnnAttrOperationGraphHandle, cudnnTypeHandle, handle), links(cudnnAttrOperationGraphOps, g.operations...))
	heuristics := g.finished(cudnnBackendEngineHeurDescriptor,
		links(cudnnAttrEngineHeurOperationGraph, whole), attributeOf(cudnnAttrEngineHeurMode, cudnnTypeHeurMode, int32(cudnnHeurModeA)))
	configurations := make([]descriptor, 8)
	for i := range configurations {
		configurations[i] = g.create(cudnnBackendEngineCfgDescriptor)
	}
	for _, configuration := range configurations[:g.read(heuristics, links(cudnnAttrEngineHeurResults, configurations...))] {
		g.err = nil
		engine, numbers := []descriptor{g.create(cudnnBackendEngineDescriptor)}, make([]int64, 2)
		g.read(configuration, links(cudnnAttrEngineCfgEngine, engine...))
		g.read(engine[0], integers(cudnnAttrEngineGlobalIndex, numbers[:1]...))
		notes := make([]int32, cudnnNumericalNoteTypeCount)
		notes = notes[:g.read(engine[0], attributeOf(cudnnAttrEngineNumericalNote, cudnnTypeNumericalNote, notes...))]
		if slices.Contains(notes, cudnnNumericalNoteNondeterministic) || slices.Contains(notes, cudnnNumericalNoteReducedPrecisionReduction) {
			continue
		}
		plan := g.finished(cudnnBackendExecutionPlanDescriptor,
			attributeOf(cudnnAttrExecutionPlanHandle, cudnnTypeHandle, handle), links(cudnnAttrExecutionPlanEngineConfig, configuration))
		if g.read(plan, integers(cudnnAttrExecutionPlanWorkspaceSize, numbers[1:]...)); g.err == nil {
			return execution{plan, numbers[0], numbers[1]}
		}
	}
	return execution{}
}
