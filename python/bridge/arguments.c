//go:build python

// Turns Python arguments into plain values.

#include "libraries.h"

#include <string.h>

// The content of an ndarray's __array_struct__, which unlike the buffer protocol and DLPack also serves bfloat16.
typedef struct {
	int two, rank;
	char kind;
	int item_size, flags;
	intptr_t *shape, *strides; // strides count bytes
	void *data;
} numpy_interface;

enum { NUMPY_NOT_SWAPPED = 0x200, NUMPY_WRITEABLE = 0x400 };

// truth consumes the result of a call or a look-up.
static int truth(PyObject *object) {
	int result = object ? PyObject_IsTrue(object) : -1;
	Py_XDECREF(object);
	return result;
}

// unusable marks a value for which Go, knowing the argument's name, raises a TypeError.
static int unusable(value *v, const char *format, ...) {
	va_list arguments;
	va_start(arguments, format);
	v->kind = KIND_OTHER;
	v->owner = PyUnicode_FromFormatV(format, arguments);
	va_end(arguments);
	return v->owner && (v->text = PyUnicode_AsUTF8AndSize(v->owner, NULL)) ? 0 : -1;
}

static int read_dlpack(const dlpack_tensor *t, bool read_only, value *v) {
	if (t->rank > MAX_RANK)
		return unusable(v, "an array with %d axes, more than %d", t->rank, MAX_RANK);
	if (t->lanes != 1)
		return unusable(v, "an array of vectors");
	v->kind = KIND_ARRAY;
	v->array = (array){(uintptr_t)t->data + t->byte_offset, t->device_type, t->device_index, t->rank, t->type_code, t->type_bits, read_only};
	int64_t elements = 1;
	for (int axis = t->rank - 1; axis >= 0; axis--) {
		v->array.shape[axis] = t->shape[axis];
		v->array.strides[axis] = t->strides ? t->strides[axis] : elements;
		elements *= t->shape[axis];
	}
	return t->data || elements == 0 ? 0 : unusable(v, "a tensor without memory");
}

// The capsule is left unconsumed, so its own destructor releases the array.
static int read_capsule(PyObject *capsule, value *v) {
	if (PyCapsule_IsValid(capsule, "dltensor"))
		return read_dlpack(PyCapsule_GetPointer(capsule, "dltensor"), false, v);
	const dlpack_versioned *versioned = PyCapsule_GetPointer(capsule, "dltensor_versioned");
	if (!versioned)
		return -1;
	if (versioned->major != DLPACK_MAJOR)
		return unusable(v, "an array of DLPack %u", versioned->major);
	return read_dlpack(&versioned->tensor, versioned->flags & (DLPACK_READ_ONLY | DLPACK_COPIED), v);
}

static int read_tensor(PyObject *tensor, value *v, survey *seen) {
	dlpack_tensor t;
	if (torch.exchange->describe(tensor, &t) != 0) {
		PyErr_Clear();
		return unusable(v, "a tensor without plain memory (sparse, nested, quantized, meta or under torch.func)");
	}
	// The description lasts only until PyTorch next runs, so it is copied first.
	int result = read_dlpack(&t, false, v);
	seen->tensors = true;
	if (v->kind != KIND_ARRAY)
		return result;
	// DLPack drops the sign of the imaginary part of a conjugate, whose neighbours are never adjacent.
	int last = v->array.rank - 1;
	if (last < 0 || v->array.strides[last] != 1 || v->array.shape[last] == 1) {
		int negated = truth(PyObject_CallMethodObjArgs(tensor, names.is_neg, NULL));
		if (negated)
			return negated < 0 ? -1 : unusable(v, "a lazily negated tensor, which resolve_neg() makes plain");
	}
	int gradient = truth(PyObject_GetAttr(tensor, names.requires_grad));
	seen->gradients |= gradient;
	seen->unusual |= (PyObject *)Py_TYPE(tensor) != torch.tensor_type && (PyObject *)Py_TYPE(tensor) != torch.parameter_type;
	return gradient < 0 ? -1 : 0;
}

// is_bfloat16 goes by name, so that ml_dtypes need not be installed.
static int is_bfloat16(PyObject *ndarray) {
	PyObject *dtype = PyObject_GetAttr(ndarray, names.dtype);
	PyObject *type = dtype ? PyObject_GetAttr(dtype, names.type) : NULL;
	PyObject *name = type ? PyType_GetName((PyTypeObject *)type) : NULL;
	int result = name ? PyUnicode_CompareWithASCIIString(name, "bfloat16") == 0 : -1;
	Py_XDECREF(name);
	Py_XDECREF(type);
	Py_XDECREF(dtype);
	return result;
}

static int read_interface(PyObject *ndarray, const numpy_interface *n, value *v) {
	int bfloat16 = n->item_size == 2 ? is_bfloat16(ndarray) : 0;
	if (bfloat16 < 0)
		return -1;
	int code = bfloat16 ? TYPE_BFLOAT : n->kind == 'f' ? TYPE_FLOAT : n->kind == 'i' ? TYPE_INT : n->kind == 'b' ? TYPE_BOOL : -1;
	if (code < 0) {
		PyObject *dtype = PyObject_GetAttr(ndarray, names.dtype);
		int result = dtype ? unusable(v, "an array of %S", dtype) : -1;
		Py_XDECREF(dtype);
		return result;
	}
	if (!(n->flags & NUMPY_NOT_SWAPPED))
		return unusable(v, "an array in another machine's byte order");
	int64_t shape[MAX_RANK], strides[MAX_RANK];
	for (int axis = 0; axis < n->rank && axis < MAX_RANK; axis++) {
		shape[axis] = n->shape[axis];
		strides[axis] = n->strides[axis] / n->item_size;
		if (shape[axis] > 1 && n->strides[axis] % n->item_size != 0)
			return unusable(v, "an array whose strides are not whole elements");
	}
	dlpack_tensor t = {n->data, DEVICE_CPU, 0, n->rank, code, 8 * n->item_size, 1, shape, strides, 0};
	return read_dlpack(&t, !(n->flags & NUMPY_WRITEABLE), v);
}

static int read_ndarray(PyObject *ndarray, value *v) {
	PyObject *capsule = PyObject_GetAttr(ndarray, names.array_struct);
	const numpy_interface *interface = capsule ? PyCapsule_GetPointer(capsule, NULL) : NULL;
	int result = interface ? read_interface(ndarray, interface, v) : -1;
	Py_XDECREF(capsule);
	return result;
}

static int read_list(PyObject *list, value *v, survey *seen) {
	// The tuple keeps the items alive, whatever other threads do to the list.
	if (!(v->owner = PyList_AsTuple(list)))
		return -1;
	Py_ssize_t count = PyTuple_Size(v->owner);
	if (!(v->items = PyMem_Calloc(count, sizeof(value)))) {
		PyErr_NoMemory();
		return -1;
	}
	v->kind = KIND_LIST;
	v->integer = count;
	for (Py_ssize_t i = 0; i < count; i++) {
		PyObject *item = PyTuple_GetItem(v->owner, i);
		if ((PyList_Check(item) ? unusable(&v->items[i], "a list") : read_value(item, &v->items[i], seen)) < 0)
			return -1;
	}
	return 0;
}

static int read_integer(PyObject *object, value *v) {
	int overflow;
	v->kind = KIND_INT;
	v->integer = PyLong_AsLongLongAndOverflow(object, &overflow);
	if (overflow)
		v->integer = overflow * INT64_MAX;
	else if (v->integer == -1 && PyErr_Occurred())
		return -1;
	v->real = overflow ? PyFloat_AsDouble(object) : (double)v->integer;
	return overflow && PyErr_Occurred() ? -1 : 0;
}

const char *read_text(PyObject *object) {
	Py_ssize_t length;
	const char *text = PyUnicode_AsUTF8AndSize(object, &length);
	if (!text || strlen(text) == (size_t)length)
		return text;
	PyErr_Format(PyExc_ValueError, "%R has a null character; a str without one is needed", object);
	return NULL;
}

static int read_any(PyObject *object, value *v, survey *seen) {
	if (PyLong_Check(object))
		return read_integer(object, v);
	if (torch.tensor_type && PyObject_TypeCheck(object, (PyTypeObject *)torch.tensor_type))
		return read_tensor(object, v, seen);
	if (PyObject_TypeCheck(object, (PyTypeObject *)numpy.array_type))
		return read_ndarray(object, v);
	if (PyFloat_Check(object)) {
		v->kind = KIND_FLOAT;
		v->real = PyFloat_AsDouble(object);
		return 0;
	}
	if (PyUnicode_Check(object)) {
		v->kind = KIND_TEXT;
		return (v->text = read_text(object)) ? 0 : -1;
	}
	if (PyList_Check(object))
		return read_list(object, v, seen);
	if (PyCapsule_CheckExact(object)) {
		seen->capsules = true;
		return read_capsule(object, v);
	}
	return unusable(v, "of %R", Py_TYPE(object));
}

int read_value(PyObject *object, value *v, survey *seen) {
	v->kind = KIND_NONE;
	v->owner = NULL;
	if (object == Py_None)
		return 0;
	int result = read_any(object, v, seen);
	seen->unusual |= v->kind == KIND_OTHER;
	return result;
}

void release_values(value *values, Py_ssize_t count) {
	for (value *v = values; v < values + count; v++) {
		if (v->kind == KIND_LIST) {
			release_values(v->items, v->integer);
			PyMem_Free(v->items);
		}
		Py_XDECREF((PyObject *)v->owner);
	}
}

int needs_python(const survey *seen) {
	if (seen->unusual || !seen->tensors)
		return seen->unusual;
	int differentiating = seen->gradients ? truth(PyObject_CallNoArgs(torch.is_grad_enabled)) : 0;
	return differentiating ? differentiating : truth(PyObject_CallNoArgs(torch.is_intercepted));
}

int choose_stream(request *r, const survey *seen) {
	r->wait = seen->capsules;
	if (r->wait || !seen->tensors || r->values[0].kind != KIND_ARRAY || r->values[0].array.device_type != DEVICE_CUDA)
		return 0;
	return torch.exchange->current_stream(DEVICE_CUDA, r->values[0].array.device_index, (void **)&r->stream) == 0 ? 0 : -1;
}
