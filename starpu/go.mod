module github.com/flashcore-go/flashcore/starpu

go 1.26.0

replace github.com/flashcore-go/flashcore => ..

require (
	github.com/alecthomas/kong v1.17.0
	github.com/flashcore-go/flashcore v0.0.0
	github.com/google/renameio/v2 v2.0.2
)

require (
	github.com/KimMachineGun/automemlimit v1.0.2 // indirect
	github.com/ebitengine/purego v0.11.3 // indirect
	github.com/edsrzf/mmap-go v1.2.0 // indirect
	github.com/klauspost/cpuid/v2 v2.4.2 // indirect
	github.com/moby/sys/atomicwriter v0.1.0 // indirect
	github.com/moby/sys/sequential v0.6.0 // indirect
	github.com/nlpodyssey/safetensors v0.0.0-20250209183917-bfb01cc25f7c // indirect
	github.com/pbnjay/memory v0.0.0-20210728143218-7b4eea64cf58 // indirect
	github.com/x448/float16 v0.8.4 // indirect
	golang.org/x/sys v0.49.0 // indirect
)
