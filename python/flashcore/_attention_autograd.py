"""The gradients of attention."""

import copy
from typing import Any

import numpy as np
import torch

from . import _torch

# The places, among the operation's arguments after `out`, of those that have gradients and of all that can be tensors.
_Q, _K, _V, _MASK, _SINKS = _DIFFERENTIABLE = (0, 1, 2, 3, 7)
_SLOPES = 6
_TENSORS = (*_DIFFERENTIABLE, _SLOPES, 8, 9, 10, 11, 12, 20)


def _joined(settings: list[Any], places: list[int], tensors: Any) -> list[Any]:
    arguments = settings.copy()
    for place, tensor in zip(places, tensors, strict=True):
        arguments[place] = tensor
    return arguments


def _snapshot(array: Any) -> Any:
    """PyTorch notices when one of its tensors changes between the passes, but not when another array does."""
    if not isinstance(array, np.ndarray):
        return copy.copy(array)
    distinct = array[(*(slice(None) if stride else slice(1) for stride in array.strides), ...)]
    return np.broadcast_to(distinct.copy(), array.shape)


class _Attention(torch.autograd.Function):
    """Takes the settings as one argument, since PyTorch spends time on each."""

    @staticmethod
    def forward(ctx: Any, call: tuple[str | None, bool, list[Any], list[int]], *tensors: Any) -> Any:
        device, return_lse, settings, places = ctx.call = call
        arguments = _joined(settings, places, tensors)
        q = arguments[_Q]
        out, saved = _torch.new_result(q, arguments[_V].shape[-1]), _torch.new_sums(q, 2)
        lse = _torch.new_sums(q) if return_lse else None
        _torch.run("attention", device, (), (out, *arguments, lse, saved))
        ctx.save_for_backward(out, saved, *tensors)
        return (out, lse) if return_lse else out

    @staticmethod
    def backward(ctx: Any, d_out: Any, d_lse: Any = None) -> Any:
        if torch.is_grad_enabled():
            raise NotImplementedError("flashcore cannot compute second derivatives of attention; drop create_graph")
        device, _, settings, places = ctx.call
        out, saved, *tensors = ctx.saved_tensors
        arguments = _joined(settings, places, tensors)
        wanted = [place for place, needed in zip(places, ctx.needs_input_grad[1:], strict=True) if needed]
        gradients = {i: torch.empty_like(arguments[i]) for i in _DIFFERENTIABLE if i <= _V or i in wanted}
        outputs = [gradients.get(i) for i in _DIFFERENTIABLE]
        deterministic = torch.are_deterministic_algorithms_enabled()
        given = d_out.resolve_neg(), None if d_lse is None else d_lse.resolve_neg()
        _torch.run("attention_backward", device, (), (out, *arguments, saved, *given, *outputs, deterministic))
        return None, *[gradients.get(place) for place in places]


_apply: Any = _Attention.apply


def attend(device: str | None, return_lse: bool, arguments: tuple[Any, ...]) -> Any:
    if getattr(arguments[_SLOPES], "requires_grad", False):
        raise NotImplementedError("alibi_slopes requires a gradient, which flashcore cannot compute; detach it")
    settings, places = list(arguments), []
    for place in _TENSORS:
        if arguments[place] is None:
            continue
        if isinstance(arguments[place], torch.Tensor):
            settings[place] = None
            places.append(place)
        else:
            settings[place] = _snapshot(arguments[place])
    return _apply((device, return_lse, settings, places), *[arguments[place] for place in places])
