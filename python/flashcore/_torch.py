"""The Library for PyTorch tensors, and the operators through which its tracers and compilers see FlashCore."""

import functools
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad

from . import _native, _openmp

if not hasattr(torch.Tensor, "__dlpack_c_exchange_api__"):
    raise ImportError(f"PyTorch is {torch.__version__}; flashcore needs 2.11 or newer to take its tensors")

_ROTATION = (
    "Tensor? positions, Tensor? cos, Tensor? sin, SymInt offset, float? base, int? rotary_dim, str? scaling, "
    "bool interleaved, bool inverse"
)

_ATTENTION = (
    "Tensor q, Tensor k, Tensor v, Tensor? mask, bool causal, float? scale, Tensor? alibi_slopes, Tensor? sinks, "
    "Tensor? q_lengths, Tensor? kv_lengths, Tensor? cumulative_q, Tensor? cumulative_kv, Tensor? block_table, "
    "SymInt? left, SymInt? right, float? softcap, SymInt? q_offset, str? kernel, "
    "float dropout_p, SymInt? dropout_seed, Tensor? drawn_seed"
)

# The arguments of python/bridge/operations.go, after the device.
_SCHEMAS = {
    "attention": f"Tensor(a!) out, {_ATTENTION}, Tensor(b!)? lse, Tensor(c!)? saved",
    "attention_backward": (
        f"Tensor out, {_ATTENTION}, Tensor saved, Tensor d_out, Tensor? d_lse, Tensor(a!) dq, Tensor(b!) dk, "
        "Tensor(c!) dv, Tensor(d!)? d_mask, Tensor(e!)? d_sinks, bool deterministic"
    ),
    "merge_attention": "Tensor(a!) out, Tensor(b!) lse, Tensor[] outs, Tensor[] lses",
    "append_kv": (
        "Tensor(a!) k_cache, Tensor(b!) v_cache, Tensor k, Tensor v, Tensor lengths, Tensor? new_lengths, "
        f"Tensor? block_table, Tensor(c!)? q_out, Tensor? q, bool rotates, {_ROTATION}"
    ),
    "matmul": "Tensor(a!) out, Tensor a, Tensor b, Tensor? bias, float alpha, float beta",
    "rope": f"Tensor(a!) out, Tensor x, {_ROTATION}, Tensor(b!)? k_out, Tensor? k",
}

_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
_is_any_autocast_enabled = torch._C._is_any_autocast_enabled
_is_jit_tracing = torch._C._is_tracing
_count_dispatch_modes = torch._C._len_torch_dispatch_stack


def _is_intercepted() -> object:
    """Whether PyTorch would do more with an operation than run it. The bridge asks this on every call."""
    return _is_any_autocast_enabled() or _is_jit_tracing() or _count_dispatch_modes() or forward_ad._current_level >= 0


@functools.cache
def _introduce(bridge: ModuleType) -> ModuleType:
    # These allocators are the ones that compiled models call: they take half the time of torch.empty_like.
    allocators: Any = torch._C._dynamo.guards
    bridge.use_torch(
        torch.Tensor.__dlpack_c_exchange_api__,
        *_PLAIN_TYPES,
        _is_intercepted,
        torch.is_grad_enabled,
        allocators._empty_strided_cpu,
        allocators._empty_strided_cuda,
        getattr(torch._C, "_cuda_getDevice", None),
        *_openmp.addresses(),
    )
    return bridge


def _call(operation: str, device: str | None, *arguments: Any) -> object:
    return _introduce(_native.load()).call(operation, device, *arguments)


def _refuse_gradients(operation: str, arguments: Sequence[Any]) -> list[torch.Tensor]:
    """Raise if a gradient would be lost, and otherwise return the tensors among the arguments."""
    flat = [item for argument in arguments for item in (argument if type(argument) is list else [argument])]
    tensors = [item for item in flat if isinstance(item, torch.Tensor)]
    backward = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)
    forward = forward_ad._current_level >= 0 and any(forward_ad.unpack_dual(t).tangent is not None for t in tensors)
    if backward or forward:
        raise NotImplementedError(
            f"an input of {operation} requires a gradient, which flashcore cannot compute for this call; "
            "call it under torch.no_grad() or torch.inference_mode(), or detach the input"
        )
    return tensors


def _below_autograd(operation: str, *arguments: Any) -> None:
    """An exported or traced graph holds the operators alone, without the functions that differentiate them."""
    _refuse_gradients(operation, arguments)
    with torch._C._AutoDispatchBelowAutograd():
        getattr(torch.ops.flashcore, operation)(*arguments)


for _name, _schema in _SCHEMAS.items():
    torch.library.define(f"flashcore::{_name}", f"(str? device, {_schema}) -> ()")
    torch.library.impl(f"flashcore::{_name}", "default", functools.partial(_call, _name))
    torch.library.impl(f"flashcore::{_name}", "Autograd", functools.partial(_below_autograd, _name))
    torch.library.register_fake(f"flashcore::{_name}", lambda *_arguments: None)


def namespace(like: Any) -> ModuleType:
    return torch


def _cast(array: Any, dtype: torch.dtype, spared: torch.dtype) -> Any:
    eligible = isinstance(array, torch.Tensor) and array.is_floating_point() and array.dtype != torch.float64
    return array.to(dtype) if eligible and array.dtype != spared else array


def autocast(main: Sequence[Any], others: Sequence[Any] = (), /, *, like: Any = None) -> list[Any]:
    kind = (main[0] if like is None else like).device.type if _is_any_autocast_enabled() else None
    if kind is None or not torch.is_autocast_enabled(kind):
        return [*main, *others]
    dtype = torch.get_autocast_dtype(kind) if like is None else like.dtype
    return [*(_cast(array, dtype, dtype) for array in main), *(_cast(array, torch.float32, dtype) for array in others)]


def new_array(like: torch.Tensor, shape: tuple[int, ...]) -> torch.Tensor:
    return like.new_empty(shape)


def new_result(like: torch.Tensor, last_axis: int) -> torch.Tensor:
    if like.dim() == 4 and like.stride(1) < like.stride(2):
        batch, heads, length, _ = like.shape
        token = heads * last_axis
        return like.new_empty_strided((batch, heads, length, last_axis), (length * token, last_axis, token, 1))
    return like.new_empty((*like.shape[:-1], last_axis))


def new_sums(like: torch.Tensor, *last_axes: int) -> torch.Tensor:
    dtype = torch.float64 if like.dtype == torch.float64 else torch.float32
    return like.new_empty((*like.shape[:-1], *last_axes), dtype=dtype)


def differentiates(inputs: Sequence[Any]) -> bool:
    return torch.is_grad_enabled() and any(getattr(x, "requires_grad", False) for x in inputs)


def draw_seed(like: torch.Tensor) -> tuple[None, torch.Tensor]:
    # A tensor from PyTorch's generator follows manual_seed and checkpoints, and changes in each replay of a graph.
    return None, torch.randint(1 << 62, (1,), device=like.device)


def constant(value: Any) -> Any:
    """Have torch.compile specialise on a number, or a list of them, that it would otherwise treat as a variable."""
    if isinstance(value, (list, tuple)):
        return [constant(item) for item in value]
    return torch.fx.experimental.symbolic_shapes.guard_scalar(value) if isinstance(value, (int, float)) else value


def run(operation: str, device: str | None, written: Sequence[Any], arguments: Sequence[Any]) -> object:
    answer = device is None and not torch.compiler.is_dynamo_compiling() and _native.attempt(operation, *arguments)
    if not answer:
        arguments = [argument.item() if isinstance(argument, np.generic) else argument for argument in arguments]
        tensors = _refuse_gradients(operation, arguments)
        traced = torch.compiler.is_compiling() or _is_jit_tracing() or _count_dispatch_modes()
        if operation in _SCHEMAS and (traced or any(type(t) not in _PLAIN_TYPES or t.is_meta for t in tensors)):
            return getattr(torch.ops.flashcore, operation)(device, *arguments)
        answer = _call(operation, device, *arguments)
    if written:
        torch.autograd.graph.increment_version([array for array in written if isinstance(array, torch.Tensor)])
    return answer
