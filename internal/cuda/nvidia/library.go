package nvidia

import (
	"fmt"
	"runtime"
	"sync"

	"github.com/ebitengine/purego"

	"github.com/flashcore-go/flashcore/internal/cuda/driver"
	"github.com/flashcore-go/flashcore/internal/dynlib"
	"github.com/flashcore-go/flashcore/internal/fault"
)

// oldestCuDNN is 9.13, the first with one operation for attention.
const oldestCuDNN = 91300

const needLibraries = "cuDNN 9.13 or newer and cuBLAS 12 or 13 are needed on the loader's path; " +
	"install them, as with pip install nvidia-cudnn-cu13, or use the cuda device"

// function is an entry point, named as in the headers.
type function struct {
	name    string
	address uintptr
	// describe turns its status into words.
	describe *function
}

// libraries holds the entry points in use.
type libraries struct {
	cudnnGetVersion, cudnnGetErrorString, cudnnCreate, cudnnSetStream                            function
	createDescriptor, destroyDescriptor, setAttribute, getAttribute, finalize, execute           function
	cublasGetStatusName, cublasCreate, cublasSetStream                                           function
	descCreate, descDestroy, descSet, layoutCreate, layoutDestroy, layoutSet                     function
	preferenceCreate, preferenceDestroy, preferenceSet, getHeuristic, matmul, cublasLtGetVersion function

	cudnnVersion, cublasVersion int
}

var load = sync.OnceValues(func() (*libraries, error) { return loadFrom(dynlib.Open) })

func loadFrom(open func(string) (dynlib.Library, error)) (*libraries, error) {
	l := new(libraries)
	err := bind(open, "cudnn", []int{9}, &l.cudnnGetErrorString, map[*function]string{
		&l.cudnnGetVersion: "GetVersion", &l.cudnnGetErrorString: "GetErrorString", &l.cudnnCreate: "Create", &l.cudnnSetStream: "SetStream",
		&l.createDescriptor: "BackendCreateDescriptor", &l.destroyDescriptor: "BackendDestroyDescriptor", &l.execute: "BackendExecute",
		&l.setAttribute: "BackendSetAttribute", &l.getAttribute: "BackendGetAttribute", &l.finalize: "BackendFinalize",
	})
	if err == nil {
		err = bind(open, "cublas", []int{13, 12}, &l.cublasGetStatusName, map[*function]string{
			&l.cublasGetStatusName: "GetStatusName", &l.cublasCreate: "Create_v2", &l.cublasSetStream: "SetStream_v2",
		})
	}
	if err == nil {
		err = bind(open, "cublasLt", []int{13, 12}, &l.cublasGetStatusName, map[*function]string{
			&l.descCreate: "MatmulDescCreate", &l.descDestroy: "MatmulDescDestroy", &l.descSet: "MatmulDescSetAttribute",
			&l.layoutCreate: "MatrixLayoutCreate", &l.layoutDestroy: "MatrixLayoutDestroy", &l.layoutSet: "MatrixLayoutSetAttribute",
			&l.preferenceCreate: "MatmulPreferenceCreate", &l.preferenceDestroy: "MatmulPreferenceDestroy",
			&l.preferenceSet: "MatmulPreferenceSetAttribute", &l.getHeuristic: "MatmulAlgoGetHeuristic", &l.matmul: "Matmul",
			&l.cublasLtGetVersion: "GetVersion",
		})
	}
	if err != nil {
		return nil, fault.New(fault.ErrUnavailable, "%v; %s", err, needLibraries)
	}
	l.cudnnVersion, l.cublasVersion = int(l.cudnnGetVersion.value()), int(l.cublasLtGetVersion.value())
	if l.cudnnVersion < oldestCuDNN {
		return nil, fault.New(fault.ErrUnavailable, "cuDNN is %s; %s", release(l.cudnnVersion), needLibraries)
	}
	return l, nil
}

// bind opens the first of a library's major versions that is there. Its functions' names start with its own.
func bind(open func(string) (dynlib.Library, error), name string, majors []int, describe *function, functions map[*function]string) (err error) {
	file := "lib%s.so.%d"
	if runtime.GOOS == "windows" {
		file = "%s64_%d.dll"
	}
	var find dynlib.Library
	for _, major := range majors {
		if find, err = open(fmt.Sprintf(file, name, major)); err == nil {
			break
		}
	}
	for f, suffix := range functions {
		if err == nil {
			f.name, f.describe = name+suffix, describe
			f.address, err = find(f.name)
		}
	}
	if err != nil {
		return fmt.Errorf("%s did not load (%w)", name, err)
	}
	return nil
}

func release(version int) string { return fmt.Sprintf("%d.%d", version/10000, version/100%100) }

func (f *function) value(arguments ...uintptr) uintptr {
	result, _, _ := purego.SyscallN(f.address, arguments...)
	return result
}

// sequence makes calls until one fails, and keeps that failure.
type sequence struct {
	*libraries
	err error
}

//go:uintptrescapes
func (s *sequence) call(f *function, arguments ...uintptr) {
	if s.err != nil {
		return
	}
	if status := uint32(f.value(arguments...)); status != 0 {
		s.err = fmt.Errorf("cudnn: %s failed with %s", f.name, driver.GoString(f.describe.value(uintptr(status))))
	}
}
