//go:build python

// The extension module. flashcore/_bridge.pyi documents its functions.

#include "objects.h"

#include <stdlib.h>
#include <string.h>

#include "_cgo_export.h"

enum { MAX_ARGUMENTS = 40 };

static PyObject *exception_for(status s) {
	switch (s) {
	case STATUS_VALUE_ERROR:
		return PyExc_ValueError;
	case STATUS_TYPE_ERROR:
		return PyExc_TypeError;
	case STATUS_MEMORY_ERROR:
		return PyExc_MemoryError;
	case STATUS_NOT_IMPLEMENTED_ERROR:
		return PyExc_NotImplementedError;
	default:
		return PyExc_RuntimeError;
	}
}

// serve runs a request without the GIL, and returns its reply, or done if it has none, or None if it was declined.
static PyObject *serve(request *r, const survey *seen, PyObject *done) {
	if (choose_stream(r, seen) < 0)
		return NULL;
	r->openmp = seen->tensors && openmp.parallel;
	status s;
	Py_BEGIN_ALLOW_THREADS
	s = flashcore_start(r);
	Py_END_ALLOW_THREADS
	bool interrupted = false;
	while (s == STATUS_RUNNING) {
		interrupted = interrupted || PyErr_CheckSignals() < 0;
		Py_BEGIN_ALLOW_THREADS
		s = flashcore_resume(r, interrupted);
		Py_END_ALLOW_THREADS
	}

	PyObject *reply = r->reply && !interrupted ? PyUnicode_DecodeUTF8(r->reply, strlen(r->reply), "replace") : NULL;
	free(r->reply);
	if (reply && s != STATUS_DONE) {
		PyErr_SetObject(exception_for(s), reply);
		Py_CLEAR(reply);
	}
	return r->reply || interrupted ? reply : Py_NewRef(s == STATUS_DONE ? done : Py_None);
}

// begin reads the operation's name, which comes first, and its arguments.
static int begin(request *r, survey *seen, PyObject *const *arguments, Py_ssize_t count, Py_ssize_t first) {
	if (count < 2 || count > MAX_ARGUMENTS) {
		PyErr_Format(PyExc_TypeError, "%zd arguments are given; 2 to %d are needed", count, MAX_ARGUMENTS);
		return -1;
	}
	if (!(r->operation = PyUnicode_AsUTF8AndSize(arguments[0], &r->operation_length)))
		return -1;
	for (Py_ssize_t i = first; i < count; i++)
		if (read_value(arguments[i], &r->values[r->count++], seen) < 0)
			return -1;
	return 0;
}

static PyObject *call(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
	value values[MAX_ARGUMENTS];
	request r = {.values = values};
	survey seen = {0};
	PyObject *reply = NULL;
	if (begin(&r, &seen, arguments, count, 2) == 0 &&
	    (arguments[1] == Py_None || (r.device = read_text(arguments[1]))))
		reply = serve(&r, &seen, Py_None);
	release_values(values, r.count);
	return reply;
}

static PyObject *attempt(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
	value values[MAX_ARGUMENTS];
	request r = {.values = values};
	survey seen = {0};
	int declined = begin(&r, &seen, arguments, count, 1) < 0 ? -1 : needs_python(&seen);
	PyObject *reply = declined < 0 ? NULL : declined ? Py_NewRef(Py_None) : serve(&r, &seen, Py_True);
	release_values(values, r.count);
	return reply;
}

static bool has_axes(const value *v) { return v->kind == KIND_ARRAY && v->array.rank > 0; }

static PyObject *serve_into_new(request *r, survey *seen, PyObject *first, Py_ssize_t widest) {
	if (widest < 0 || widest >= r->count - 1)
		return PyErr_Occurred() ? NULL : PyErr_Format(PyExc_ValueError, "there is no input %zd", widest);
	const value *like = &r->values[1], *wide = &r->values[1 + widest];
	int declined = has_axes(like) && has_axes(wide) ? needs_python(seen) : 1;
	if (declined)
		return declined < 0 ? NULL : Py_NewRef(Py_None);
	PyObject *out = new_result(first, &like->array, wide->array.shape[wide->array.rank - 1]);
	if (!out || out == Py_None)
		return out;
	PyObject *reply = read_value(out, &r->values[0], seen) < 0 ? NULL : serve(r, seen, out);
	Py_DECREF(out);
	return reply;
}

static PyObject *apply(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
	value values[MAX_ARGUMENTS];
	request r = {.values = values, .count = 1};
	survey seen = {0};
	read_value(Py_None, &values[0], &seen); // the result's place
	PyObject *reply = NULL;
	if (begin(&r, &seen, arguments, count, 2) == 0)
		reply = serve_into_new(&r, &seen, count > 2 ? arguments[2] : NULL, PyLong_AsSsize_t(arguments[1]));
	release_values(values, r.count);
	return reply;
}

static PyMethodDef functions[] = {
	{"call", (PyCFunction)(void (*)(void))call, METH_FASTCALL, NULL},
	{"attempt", (PyCFunction)(void (*)(void))attempt, METH_FASTCALL, NULL},
	{"apply", (PyCFunction)(void (*)(void))apply, METH_FASTCALL, NULL},
	{"use_torch", use_torch, METH_VARARGS, NULL},
	{NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "flashcore._bridge", .m_size = -1, .m_methods = functions};

PyMODINIT_FUNC PyInit__bridge(void) { return objects_init() < 0 ? NULL : PyModule_Create(&definition); }
