//go:build python

// Makes the array that a call returns.

#include "libraries.h"

static PyObject *tuple_of(const intptr_t *numbers, int count) {
	PyObject *tuple = PyTuple_New(count);
	for (int i = 0; tuple && i < count; i++) {
		PyObject *number = PyLong_FromSsize_t(numbers[i]);
		if (!number || PyTuple_SetItem(tuple, i, number) < 0)
			Py_CLEAR(tuple);
	}
	return tuple;
}

// result_strides is row-major, or [B, S, H, D] in memory if the input is, so that joining the heads copies nothing.
static PyObject *result_strides(const array *like, const intptr_t *shape) {
	intptr_t strides[MAX_RANK];
	uintptr_t stride = 1;
	bool heads_inside = like->rank == 4 && like->strides[1] < like->strides[2];
	for (int i = like->rank - 1; i >= 0; i--) {
		int axis = heads_inside && (i == 1 || i == 2) ? 3 - i : i;
		strides[axis] = stride;
		stride *= shape[axis] > 0 ? shape[axis] : 1;
	}
	return tuple_of(strides, like->rank);
}

// torch_allocator is NULL without an exception where PyTorch's quick allocators, which take no device, do not serve.
static PyObject *torch_allocator(const array *like) {
	if (like->device_type != DEVICE_CUDA)
		return like->device_type == DEVICE_CPU ? torch.empty_cpu : NULL;
	PyObject *current = PyObject_CallNoArgs(torch.current_device);
	bool same = current && PyLong_AsLong(current) == like->device_index;
	Py_XDECREF(current);
	return same ? torch.empty_cuda : NULL;
}

PyObject *new_result(PyObject *like, const array *layout, intptr_t last_axis) {
	bool is_tensor = (PyObject *)Py_TYPE(like) == torch.tensor_type || (PyObject *)Py_TYPE(like) == torch.parameter_type;
	PyObject *allocator = is_tensor ? torch_allocator(layout) : PyCapsule_CheckExact(like) ? NULL : numpy.empty;
	if (!allocator)
		return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
	array result = *layout;
	result.shape[result.rank - 1] = last_axis;
	PyObject *shape = tuple_of(result.shape, result.rank), *strides = NULL, *made = NULL;
	PyObject *dtype = shape ? PyObject_GetAttr(like, names.dtype) : NULL;
	if (dtype && !is_tensor)
		made = PyObject_CallFunctionObjArgs(allocator, shape, dtype, NULL);
	else if (dtype && (strides = result_strides(layout, result.shape)))
		made = PyObject_CallFunctionObjArgs(allocator, shape, strides, dtype, NULL);
	Py_XDECREF(strides);
	Py_XDECREF(dtype);
	Py_XDECREF(shape);
	return made;
}
