package driver

import "structs"

// Handles of the driver's objects.
type (
	// Stream is a CUstream.
	Stream uintptr
	// Event is a CUevent.
	Event uintptr
	// Pool is a CUmemoryPool.
	Pool uintptr
	// Function is a CUfunction.
	Function uintptr
	// Graph is a CUgraph.
	Graph uintptr
	// Executable is a CUgraphExec.
	Executable uintptr
)

// The streams that every context has. Handle 0 also means LegacyStream.
const (
	LegacyStream    Stream = 1
	PerThreadStream Stream = 2
)

// Values of CUdevice_attribute.
const (
	AttributeMultiprocessors         = 16
	AttributeL2Bytes                 = 38
	AttributeMajor                   = 75
	AttributeMinor                   = 76
	AttributeSharedPerMultiprocessor = 81
	AttributeSharedPerBlockOptIn     = 97
	AttributeMemoryPools             = 115
)

// Values of CUfunction_attribute.
const (
	FunctionLocalBytes       = 3
	FunctionRegisters        = 4
	FunctionMaxDynamicShared = 8
)

// Values of CUlaunchAttributeID.
const (
	LaunchClusterDimension          = 4
	LaunchProgrammaticSerialization = 6
)

// Values of CUstreamCaptureMode.
const (
	CaptureGlobal  = 0
	CaptureRelaxed = 2
)

// Values of CUstreamCaptureStatus.
const (
	CaptureNone        = 0
	CaptureActive      = 1
	CaptureInvalidated = 2
)

// Values of CUjit_option.
const (
	JITErrorLog     = 5
	JITErrorLogSize = 6
)

const (
	streamNonBlocking    = 1
	eventDisableTiming   = 2
	hostPortableMapped   = 1 | 2
	hostRegisterPortable = 1
	poolReleaseThreshold = 4
	allocationPinned     = 1
	locationDevice       = 1
	noDestructorSync     = 1
	moveUserObject       = 1
	instantiateDefault   = 0
	l2Promotion128       = 2
	l2Promotion256       = 3
)

// MaxParameterBytes is the most that a kernel's parameters can take on every supported driver.
const MaxParameterBytes = 4096

// LaunchConfig is a CUlaunchConfig.
type LaunchConfig struct {
	_              structs.HostLayout
	Grid, Block    [3]uint32
	SharedBytes    uint32
	Stream         Stream
	Attributes     *[2]LaunchAttribute
	AttributeCount uint32
}

// LaunchAttribute is a CUlaunchAttribute, whose value is a union of 64 bytes.
type LaunchAttribute struct {
	_     structs.HostLayout
	ID    uint32
	_     uint32
	Value [16]uint32
}

// poolProperties is a CUmemPoolProps.
type poolProperties struct {
	_                           structs.HostLayout
	allocationType, handleTypes uint32
	locationType, locationID    uint32
	_                           [9]uint64
}
