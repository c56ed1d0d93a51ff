// Reading Python arguments and making results. All of it needs the GIL.

#ifndef FLASHCORE_OBJECTS_H
#define FLASHCORE_OBJECTS_H

#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#include "request.h"

// What was met among a call's arguments.
typedef struct {
	bool tensors;   // PyTorch's
	bool gradients; // a tensor that requires one
	bool unusual;   // something that only Python can prepare, or explain
	bool capsules;
} survey;

// Functions that return an int return -1 with an exception set, or else 0 or their answer.

int objects_init(void);
PyObject *use_torch(PyObject *module, PyObject *arguments);

// read_text returns a str as a C string that lasts as long as the str, or NULL with an exception set.
const char *read_text(PyObject *object);
// read_value leaves the value fit for release_values even if it fails.
int read_value(PyObject *object, value *v, survey *seen);
void release_values(value *values, Py_ssize_t count);

// needs_python says whether the arguments cannot go to a kernel as they are.
int needs_python(const survey *seen);
// choose_stream fills in the request's stream and wait.
int choose_stream(request *r, const survey *seen);
// new_result makes an array of the kind, type, device and shape of like, except for its last axis.
// It returns None if only Python can.
PyObject *new_result(PyObject *like, const array *layout, intptr_t last_axis);

#endif
