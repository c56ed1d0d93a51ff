// What the bridge keeps of NumPy and PyTorch.

#ifndef FLASHCORE_LIBRARIES_H
#define FLASHCORE_LIBRARIES_H

#include "objects.h"

#include "dlpack.h"

extern struct names {
	PyObject *array_struct, *dtype, *type, *requires_grad, *is_neg;
} names;

extern struct numpy {
	PyObject *array_type, *empty;
} numpy;

// All NULL until use_torch.
extern struct torch {
	PyObject *tensor_type, *parameter_type, *is_intercepted, *is_grad_enabled, *empty_cpu, *empty_cuda, *current_device;
	const dlpack_exchange *exchange;
} torch;

#endif
