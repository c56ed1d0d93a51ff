"""The matrix product."""

import itertools
from typing import Any

from . import _native
from ._library import Array, Library, adopt, device_name, is_compiling


def matmul(
    a: Array,
    b: Array,
    *,
    bias: Any = None,
    alpha: float = 1.0,
    beta: float = 0.0,
    out: Array | None = None,
    device: object = None,
) -> Array:
    """Compute alpha * a @ b + beta * out + bias. Gradients flow to a, b and bias.

    Args:
        a: [..., M, K] or [K], in float16, bfloat16, float32 or float64, with any strides.
        b: [..., K, N] or [K]. It has the type of a, or half precision if that is float32.
        bias: [N], in float32 or the type of a or b.
        alpha: The factor for a @ b.
        beta: The factor for the old contents of out. With 0 they are not read.
        out: Where to write the result. It turns autocast off, and allows no gradient.
        device: "cuda", "opencl" or "auto", to send host arrays there and bring the result back.
            "cudnn" also takes CUDA tensors, and uses cuBLAS where it can.
    """
    result: Any = None
    if out is not None:
        library, a = adopt("a", a)
        library.run("matmul", device_name(device), (out,), (out, a, b, bias, alpha, beta))
        return out
    if beta != 0:
        raise ValueError(f"beta is {beta!r}, but out is None; the array that beta multiplies is needed")
    if device is None and not is_compiling() and _is_shaped_like_a(a, b):
        result = _native.apply("matmul", 1, a, b, bias, alpha)
    if result is None:
        library, a = adopt("a", a)
        operands = library.autocast((a, adopt("b", b)[1]), (bias,))
        if any(getattr(operand, "requires_grad", False) for operand in operands):
            import flashcore._matmul_autograd

            result = flashcore._matmul_autograd.multiply(
                operands[0], operands[1], operands[2], alpha, device_name(device)
            )
        else:
            result = multiply_into_new(library, operands[0], operands[1], operands[2], alpha, device_name(device))
    return result  # type: ignore[no-any-return]


def _is_shaped_like_a(a: Any, b: Any) -> bool:
    """Whether the bridge can make the result. One with four axes would follow the strides of a."""
    rank, of_b = getattr(a, "ndim", 4), getattr(b, "ndim", 0)
    return rank < 4 and (of_b == 2 or (of_b == rank == 3 and a.shape[0] == b.shape[0]))


def multiply_into_new(library: Library, a: Any, b: Any, bias: Any, alpha: float, device: str | None) -> Any:
    out = library.new_array(a, _result_shape(tuple(a.shape), tuple(b.shape)))
    library.run("matmul", device, (), (out, a, b, bias, alpha, 0.0))
    return out


def _result_shape(a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...]:
    """Shapes that do not go together are left for the operation to name."""
    pairs = itertools.zip_longest(reversed(a[:-2]), reversed(b[:-2]), fillvalue=1)
    batch = [of_b if of_a == 1 else of_a for of_a, of_b in pairs]
    return (*reversed(batch), *a[-2:-1], *(b[-1:] if len(b) > 1 else ()))
