"""Attention, and the merging of its partial results."""

import json
from collections.abc import Sequence
from numbers import Integral
from typing import Any, Literal, NamedTuple, TypedDict, Unpack, overload

from . import _native
from ._library import Array, adopt, device_name, is_compiling, last_axis

Window = tuple[int | None, int | None]

# As `out`, this makes attention answer for describe_attention.
_DESCRIBE: Any = object()


class _Options(TypedDict, total=False):
    causal: bool
    scale: float | None
    mask: Any
    window: Window | None
    softcap: float | None
    alibi_slopes: Any
    sinks: Any
    q_lengths: Any
    kv_lengths: Any
    q_offset: int | None
    cumulative_q: Any
    cumulative_kv: Any
    block_table: Any
    dropout_p: float
    dropout_seed: int | None
    device: object
    kernel: str | None


@overload
def attention(
    q: Array, k: Array, v: Array, *, return_lse: Literal[False] = ..., out: Array | None = ..., **_: Unpack[_Options]
) -> Array: ...
@overload
def attention(
    q: Array, k: Array, v: Array, *, return_lse: Literal[True], out: Array | None = ..., **_: Unpack[_Options]
) -> tuple[Array, Array]: ...
@overload
def attention(
    q: Array, k: Array, v: Array, *, return_lse: bool, out: Array | None = ..., **_: Unpack[_Options]
) -> Array | tuple[Array, Array]: ...
def attention(
    q: Any,
    k: Any,
    v: Any,
    *,
    causal: bool = False,
    scale: float | None = None,
    mask: Any = None,
    window: Window | None = None,
    softcap: float | None = None,
    alibi_slopes: Any = None,
    sinks: Any = None,
    q_lengths: Any = None,
    kv_lengths: Any = None,
    q_offset: int | None = None,
    cumulative_q: Any = None,
    cumulative_kv: Any = None,
    block_table: Any = None,
    dropout_p: float = 0.0,
    dropout_seed: int | None = None,
    return_lse: bool = False,
    out: Any = None,
    device: object = None,
    kernel: str | None = None,
) -> Any:
    """Compute softmax(scale * q @ k.T) @ v without storing the scores. Gradients flow to q, k, v, mask and sinks.

    Args:
        q: [B, H, Sq, D], in float16, bfloat16, float32 or float64, with any strides.
        k: [B, Hkv, Sk, D], where Hkv divides H.
        v: [B, Hkv, Sk, Dv].
        causal: Hide the keys after each query's position.
        scale: The default is 1/sqrt(D).
        mask: Broadcasts to [B, H, Sq, Sk]. False hides a key; floating values are added to the scores.
        window: (left, right). A query at position p sees keys p-left to p+right; None leaves a side open.
        softcap: Replace each score s by softcap * tanh(s / softcap).
        alibi_slopes: [H]. Each score is lowered by its slope times the distance from query to key.
        sinks: [H]. One more score in each softmax, with a value of zero.
        q_lengths: [B], for queries padded on the right. Those past it give zeros.
        kv_lengths: [B], for keys padded on the right or a cache that is not full.
        q_offset: The first query's position. By default the last query stands at the last key.
        cumulative_q: [B+1], from 0 up, for a packed q [tokens, H, D].
        cumulative_kv: [B+1], from 0 up, for packed k and v [tokens, Hkv, D or Dv].
        block_table: [B, pages], for paged k and v [count, page size, Hkv, D or Dv].
        dropout_p: The probability of dropping each weight of the softmax.
        dropout_seed: Fixes the pattern, on every device. By default PyTorch's or NumPy's global generator draws it.
        return_lse: Also return the natural log of each softmax's denominator, [B, H, Sq].
        out: Where to write the result. It turns autocast off, and allows no gradient.
        device: "cuda", "cuda:N" or "auto", to send host arrays there and bring the result back.
            "cudnn" also takes CUDA tensors, and uses NVIDIA's library where it can.
        kernel: One of the device's kernel families to force, for tests and benchmarks.

    Returns:
        [B, H, Sq, Dv], the same kind of array as q. A query that sees no key gives zeros.
    """
    left, right = (None, None) if window is None else _sides(window)
    if out is None and device is None and not return_lse and not dropout_p and not is_compiling():
        result = _native.apply(
            "attention", 2, q, k, v, mask, causal, scale, alibi_slopes, sinks, q_lengths, kv_lengths,
            cumulative_q, cumulative_kv, block_table, left, right, softcap, q_offset, kernel,
        )  # fmt: skip
        if result is not None:
            return result

    library, q = adopt("q", q)
    describing = out is _DESCRIBE
    written = () if out is None or describing else (out,)
    if not written:
        q, k, v, mask, alibi_slopes, sinks = library.autocast((q, k, v), (mask, alibi_slopes, sinks))
    if dropout_seed is not None and isinstance(dropout_seed, Integral) and abs(int(dropout_seed)) >= 1 << 63:
        dropout_seed = (int(dropout_seed) + (1 << 63)) % (1 << 64) - (1 << 63)  # its last 64 bits, as a signed number
    seeds = library.draw_seed(q) if dropout_p and dropout_seed is None else (dropout_seed, None)
    arguments = (
        q, k, v, mask, causal, scale, alibi_slopes, sinks, q_lengths, kv_lengths,
        cumulative_q, cumulative_kv, block_table, left, right, softcap, q_offset, kernel, dropout_p, *seeds,
    )  # fmt: skip
    if out is None and library.differentiates((q, k, v, mask, sinks)):
        import flashcore._attention_autograd

        return flashcore._attention_autograd.attend(device_name(device), return_lse, arguments)
    if not written:
        out = library.new_result(q, last_axis("v", v))
    lse = library.new_sums(q) if return_lse else None
    operation = "describe_attention" if describing else "attention"
    answer = library.run(operation, device_name(device), written, (out, *arguments, lse, None))
    return answer if describing else (out, lse) if return_lse else out


def _sides(window: Window) -> Window:
    if not isinstance(window, (tuple, list)) or len(window) != 2:
        raise TypeError(f"window is {window!r}; a pair (left, right), each an int or None, is needed")
    return window


class KernelInfo(NamedTuple):
    """The code that a problem runs on. Registers per thread and shared bytes per block are those of a GPU."""

    family: str
    detail: str
    registers: int
    shared_bytes: int


def describe_attention(q: Array, k: Array, v: Array, **options: Unpack[_Options]) -> KernelInfo:
    """Say which kernel `attention` would run for the same arguments, without running it."""
    answer: Any = attention(q, k, v, out=_DESCRIBE, **options)
    info = json.loads(answer)
    return KernelInfo(info["Family"], info["Detail"], info["Registers"], info["SharedBytes"])


def merge_attention(outs: Sequence[Array], lses: Sequence[Array], *, device: object = None) -> tuple[Array, Array]:
    """Join results of `attention` over disjoint sets of keys into the result, and its lse, over them all.

    If there are sinks, exactly one of the parts must have been computed with them.
    """
    parts: list[Any] = list(outs)
    if not parts:
        raise ValueError("outs is empty; at least one partial result is needed")
    library, parts[0] = adopt("outs[0]", parts[0])
    parts = library.autocast(parts)
    out, lse = library.new_result(parts[0], last_axis("outs[0]", parts[0])), library.new_sums(parts[0])
    library.run("merge_attention", device_name(device), (), (out, lse, parts, list(lses)))
    return out, lse
