//go:build python

// Looks up what the bridge uses of NumPy and PyTorch.

#include "libraries.h"

struct names names;
struct numpy numpy;
struct torch torch;

int objects_init(void) {
	PyObject *module = PyImport_ImportModule("numpy");
	bool found = module && (numpy.array_type = PyObject_GetAttrString(module, "ndarray")) &&
	             (numpy.empty = PyObject_GetAttrString(module, "empty")) &&
	             (names.array_struct = PyUnicode_InternFromString("__array_struct__")) &&
	             (names.dtype = PyUnicode_InternFromString("dtype")) && (names.type = PyUnicode_InternFromString("type")) &&
	             (names.requires_grad = PyUnicode_InternFromString("requires_grad")) &&
	             (names.is_neg = PyUnicode_InternFromString("is_neg"));
	Py_XDECREF(module);
	return found ? 0 : -1;
}

PyObject *use_torch(PyObject *module, PyObject *arguments) {
	PyObject *capsule, *tensor_type;
	unsigned long long parallel, thread_number, thread_count;
	if (!PyArg_ParseTuple(arguments, "OOOOOOOOKKK", &capsule, &tensor_type, &torch.parameter_type, &torch.is_intercepted,
	                      &torch.is_grad_enabled, &torch.empty_cpu, &torch.empty_cuda, &torch.current_device,
	                      &parallel, &thread_number, &thread_count) ||
	    !(torch.exchange = PyCapsule_GetPointer(capsule, "dlpack_exchange_api")))
		return NULL;
	if (torch.exchange->major != DLPACK_MAJOR || !torch.exchange->describe)
		return PyErr_Format(PyExc_RuntimeError, "PyTorch has DLPack %u; version 1 is needed", torch.exchange->major);
	Py_INCREF(arguments); // keeps them all for good
	openmp = (openmp_entries){(void *)(uintptr_t)parallel, (void *)(uintptr_t)thread_number, (void *)(uintptr_t)thread_count};
	torch.tensor_type = tensor_type;
	return Py_NewRef(Py_None);
}
