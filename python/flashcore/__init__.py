"""Fused attention, rotary embedding and matrix product for NumPy arrays, PyTorch tensors and other DLPack producers."""

from ._attention import KernelInfo, attention, describe_attention, merge_attention
from ._cache import append_kv
from ._devices import DeviceInfo, devices, synchronize, use_tuning_file
from ._matmul import matmul
from ._native import set_num_threads
from ._rope import RoPEOptions, rope, rope_qk
from ._sdpa import scaled_dot_product_attention

__version__ = "0.1.0"

__all__ = [
    "DeviceInfo",
    "KernelInfo",
    "RoPEOptions",
    "append_kv",
    "attention",
    "describe_attention",
    "devices",
    "matmul",
    "merge_attention",
    "rope",
    "rope_qk",
    "scaled_dot_product_attention",
    "set_num_threads",
    "synchronize",
    "use_tuning_file",
]
