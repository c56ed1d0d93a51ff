module github.com/flashcore-go/flashcore/bench/gopeers

go 1.26.0

replace github.com/flashcore-go/flashcore => ../..

require (
	github.com/flashcore-go/flashcore v0.0.0
	github.com/gomlx/compute v0.1.47
	gonum.org/v1/gonum v0.17.0
)

require (
	github.com/KimMachineGun/automemlimit v1.0.2 // indirect
	github.com/edsrzf/mmap-go v1.2.0 // indirect
	github.com/go-logr/logr v1.4.3 // indirect
	github.com/klauspost/cpuid/v2 v2.4.2 // indirect
	github.com/pbnjay/memory v0.0.0-20210728143218-7b4eea64cf58 // indirect
	github.com/pkg/errors v0.9.1 // indirect
	github.com/x448/float16 v0.8.4 // indirect
	golang.org/x/exp v0.0.0-20260908205506-85c1c2202aba // indirect
	golang.org/x/sys v0.49.0 // indirect
	k8s.io/klog/v2 v2.140.0 // indirect
)
