package nvidia

// The constants in use, named as in the headers. A test compares them.
const (
	cudnnDataFloat    = 0
	cudnnDataHalf     = 2
	cudnnDataInt32    = 4
	cudnnDataBFloat16 = 9
	cudnnDataBoolean  = 11

	cudnnTypeHandle                = 0
	cudnnTypeDataType              = 1
	cudnnTypeBoolean               = 2
	cudnnTypeInt64                 = 3
	cudnnTypeVoidPtr               = 6
	cudnnTypeHeurMode              = 8
	cudnnTypeNumericalNote         = 11
	cudnnTypePointwiseMode         = 14
	cudnnTypeBackendDescriptor     = 15
	cudnnTypeReductionOperatorType = 18

	cudnnBackendPointwiseDescriptor          = 0
	cudnnBackendEngineDescriptor             = 2
	cudnnBackendEngineCfgDescriptor          = 3
	cudnnBackendEngineHeurDescriptor         = 4
	cudnnBackendExecutionPlanDescriptor      = 5
	cudnnBackendOperationPointwiseDescriptor = 13
	cudnnBackendOperationGraphDescriptor     = 15
	cudnnBackendVariantPackDescriptor        = 16
	cudnnBackendTensorDescriptor             = 17
	cudnnBackendMatmulDescriptor             = 18
	cudnnBackendOperationMatmulDescriptor    = 19
	cudnnBackendReductionDescriptor          = 21
	cudnnBackendOperationReductionDescriptor = 22
	cudnnBackendOperationSDPAFwdDescriptor   = 41

	cudnnAttrPointwiseMode                  = 0
	cudnnAttrPointwiseMathPrec              = 1
	cudnnAttrPointwiseAxis                  = 9
	cudnnAttrEngineHeurMode                 = 200
	cudnnAttrEngineHeurOperationGraph       = 201
	cudnnAttrEngineHeurResults              = 202
	cudnnAttrEngineCfgEngine                = 300
	cudnnAttrExecutionPlanHandle            = 400
	cudnnAttrExecutionPlanEngineConfig      = 401
	cudnnAttrExecutionPlanWorkspaceSize     = 402
	cudnnAttrOperationPointwisePwDescriptor = 750
	cudnnAttrOperationPointwiseXDesc        = 751
	cudnnAttrOperationPointwiseBDesc        = 752
	cudnnAttrOperationPointwiseYDesc        = 753
	cudnnAttrOperationPointwiseTDesc        = 758
	cudnnAttrOperationGraphHandle           = 800
	cudnnAttrOperationGraphOps              = 801
	cudnnAttrTensorByteAlignment            = 900
	cudnnAttrTensorDataType                 = 901
	cudnnAttrTensorDimensions               = 902
	cudnnAttrTensorStrides                  = 903
	cudnnAttrTensorUniqueID                 = 906
	cudnnAttrTensorIsVirtual                = 907
	cudnnAttrTensorIsByValue                = 908
	cudnnAttrVariantPackUniqueIDs           = 1000
	cudnnAttrVariantPackDataPointers        = 1001
	cudnnAttrVariantPackWorkspace           = 1003
	cudnnAttrEngineGlobalIndex              = 1301
	cudnnAttrEngineNumericalNote            = 1303
	cudnnAttrMatmulCompType                 = 1500
	cudnnAttrOperationMatmulADesc           = 1520
	cudnnAttrOperationMatmulBDesc           = 1521
	cudnnAttrOperationMatmulCDesc           = 1522
	cudnnAttrOperationMatmulDesc            = 1523
	cudnnAttrReductionOperator              = 1600
	cudnnAttrReductionCompType              = 1601
	cudnnAttrOperationReductionXDesc        = 1610
	cudnnAttrOperationReductionYDesc        = 1611
	cudnnAttrOperationReductionDesc         = 1612
	cudnnAttrOperationSDPAFwdQDesc          = 2800
	cudnnAttrOperationSDPAFwdKDesc          = 2801
	cudnnAttrOperationSDPAFwdVDesc          = 2802
	cudnnAttrOperationSDPAFwdODesc          = 2803
	cudnnAttrOperationSDPAFwdStatsDesc      = 2804
	cudnnAttrOperationSDPAFwdScaleDesc      = 2805

	cudnnPointwiseAdd          = 0
	cudnnPointwiseMul          = 1
	cudnnPointwiseDiv          = 6
	cudnnPointwiseSub          = 9
	cudnnPointwiseExp          = 13
	cudnnPointwiseLog          = 15
	cudnnPointwiseCmpGe        = 303
	cudnnPointwiseGenIndex     = 501
	cudnnPointwiseBinarySelect = 601
	cudnnReduceTensorAdd       = 0
	cudnnReduceTensorMax       = 3
	cudnnHeurModeA             = 3

	cudnnNumericalNoteReducedPrecisionReduction = 2
	cudnnNumericalNoteNondeterministic          = 4
	cudnnNumericalNoteTypeCount                 = 10

	cudaR32F  = 0
	cudaR64F  = 1
	cudaR16F  = 2
	cudaR16BF = 14

	cublasCompute32F         = 68
	cublasCompute32FPedantic = 69
	cublasCompute64F         = 70

	cublasLtMatmulDescTransA               = 3
	cublasLtMatmulDescTransB               = 4
	cublasLtMatmulDescEpilogue             = 7
	cublasLtMatmulDescBiasPointer          = 8
	cublasLtMatrixLayoutBatchCount         = 5
	cublasLtMatrixLayoutStridedBatchOffset = 6
	cublasLtMatmulPrefMaxWorkspaceBytes    = 1
	cublasLtMatmulPrefReductionSchemeMask  = 3
	cublasLtMatmulPrefMinAlignmentABytes   = 5
	cublasLtMatmulPrefMinAlignmentDBytes   = 8
	cublasLtReductionSchemeComputeType     = 2
	cublasLtEpilogueBias                   = 4
)
