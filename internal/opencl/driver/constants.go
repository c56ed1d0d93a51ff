package driver

// Each is the macro of CL/cl.h whose name has the same letters.
const (
	clDeviceTypeCPU = 1 << 1
	clDeviceTypeGPU = 1 << 2
	clDeviceTypeAll = 0xffffffff

	clDeviceType              = 0x1000
	clDeviceMaxComputeUnits   = 0x1002
	clDeviceMaxWorkGroupSize  = 0x1004
	clDeviceMaxWorkItemSizes  = 0x1005
	clDeviceMaxMemAllocSize   = 0x1010
	clDeviceGlobalMemSize     = 0x101f
	clDeviceLocalMemSize      = 0x1023
	clDeviceAvailable         = 0x1027
	clDeviceCompilerAvailable = 0x1028
	clDeviceName              = 0x102b
	clDriverVersion           = 0x102d
	clDeviceVersion           = 0x102f
	clDeviceExtensions        = 0x1030
	clDevicePlatform          = 0x1031
	clDeviceHostUnifiedMemory = 0x1035

	clContextPlatform = 0x1084

	clQueueOutOfOrderExecModeEnable = 1 << 0
	clQueueProfilingEnable          = 1 << 1
	clQueueContext                  = 0x1090
	clQueueDevice                   = 0x1091
	clQueueProperties               = 0x1093

	clMemReadWrite    = 1 << 0
	clMemReadOnly     = 1 << 2
	clMemCopyHostPtr  = 1 << 5
	clMemAllocHostPtr = 1 << 4
	clMapRead         = 1 << 0
	clMapWrite        = 1 << 1

	clMemObjectBuffer        = 0x10f0
	clMemType                = 0x1100
	clMemSize                = 0x1102
	clMemContext             = 0x1106
	clMemAssociatedMemobject = 0x1107
	clMemOffset              = 0x1108

	clProgramBinarySizes  = 0x1165
	clProgramBinaries     = 0x1166
	clProgramBuildLog     = 0x1183
	clKernelWorkGroupSize = 0x11b0
	clKernelLocalMemSize  = 0x11b2

	clProfilingCommandStart = 0x1282
	clProfilingCommandEnd   = 0x1283
)
