"""What goes in, what comes out, and what is refused."""

import tracemalloc

import numpy as np
import pytest
import torch
from oracle import assert_attends, assert_close, make_qkv, reference

import flashcore


class BareProducer:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64], ids=str)
def test_numpy(dtype):
    tensors = make_qkv(dtype=dtype, v_size=16)
    q, k, v = (x.numpy() for x in tensors)
    out, lse = flashcore.attention(q, k, v, return_lse=True)
    assert (type(out), type(lse), out.dtype) == (np.ndarray, np.ndarray, q.dtype)
    assert np.array_equal(flashcore.attention(q, k, v), out)
    assert_attends(out, *tensors)


def test_numpy_bfloat16():
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    tensors = make_qkv(dtype=torch.bfloat16)
    out = flashcore.attention(*(x.float().numpy().astype(bfloat16) for x in tensors))
    assert out.dtype == bfloat16
    assert_close(out.astype(np.float32), reference(*tensors)[0], torch.bfloat16)


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


LAYOUTS = {
    "reversed": lambda x: x[:, :, ::-1, ::-1].copy()[:, :, ::-1, ::-1],
    "column-major": np.asfortranarray,
    "read-only": lambda x: np.broadcast_to(x, x.shape),
    "unaligned": unaligned,
    "buffer": memoryview,
    "bare DLPack": BareProducer,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    tensors = make_qkv()
    out = flashcore.attention(*(LAYOUTS[layout](x.numpy()) for x in tensors))
    assert type(out) is np.ndarray
    assert_attends(out, *tensors)


@pytest.mark.parametrize("package", ["array_api_strict", "jax.numpy", "cupy"])
def test_other_libraries_get_their_own_kind(package):
    xp = pytest.importorskip(package)
    tensors = make_qkv()
    q, k, v = (xp.asarray(x.numpy()) for x in tensors)
    out, lse = flashcore.attention(q, k, v, return_lse=True)
    assert type(out) is type(lse) is type(q)
    assert_attends(torch.from_dlpack(out), *tensors)
    assert_attends(torch.from_dlpack(flashcore.scaled_dot_product_attention(q, k, v, enable_gqa=True)), *tensors)


def test_inputs_are_not_copied():
    q, k = np.ones((1, 1, 1, 64), np.float32), np.ones((1, 1, 1 << 15, 128), np.float32)[..., ::2]
    tracemalloc.start()
    flashcore.attention(q, k, BareProducer(k))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < k.nbytes / 10


def test_numpy_scalars_and_mixed_libraries():
    q, k, v = make_qkv()
    mask = torch.rand(37) > 0.5
    options = {"causal": np.True_, "scale": np.float32(0.5), "window": (np.int64(9), None), "q_offset": np.int32(4)}
    wanted = {"causal": True, "scale": 0.5, "window": (9, None), "q_offset": 4, "mask": mask}
    assert_attends(flashcore.attention(q, k, v, mask=mask.numpy(), **options), q, k, v, **wanted)
    assert_attends(flashcore.attention(q.numpy(), k, v, mask=mask, **options), q, k, v, **wanted)


def test_device_keyword_keeps_host_arrays_on_the_host(device):
    tensors = make_qkv()
    mask = (torch.rand(37) > 0.5).expand(2, 4, 19, 37)
    out, lse = flashcore.attention(*(x.numpy() for x in tensors), mask=mask.numpy(), device=device, return_lse=True)
    assert_attends(out, *tensors, mask=mask)
    assert_attends(flashcore.merge_attention([out], [lse], device=device)[0], *tensors, mask=mask)
    assert flashcore.attention(*tensors, device=torch.device(device)).is_cpu


X = np.zeros((1, 2, 4, 8), np.float32)
T = torch.zeros(1, 2, 4, 8)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"q": [1.0]}, TypeError, "q is of <class 'list'>"),
        ({"k": None}, ValueError, "k is missing"),
        ({"k": object()}, TypeError, "k is of <class 'object'>"),
        ({"v": 3}, TypeError, "v is of <class 'int'>"),
        ({"v": X[0, 0, 0, :1].reshape(())}, ValueError, "v has no axes"),
        ({"q": X[0]}, ValueError, r"q has shape \[2 4 8\]"),
        ({"k": X[..., :4]}, ValueError, r"k has shape \[1 2 4 4\]"),
        ({"k": X.astype(np.float64)}, TypeError, "k is float64 but q is float32"),
        ({"k": X.astype(np.complex64)}, TypeError, "k is an array of complex64"),
        ({"k": X.astype(">f4")}, TypeError, "k is an array in another machine's byte order"),
        ({"k": np.zeros(X.shape, "f4,i1")["f0"]}, TypeError, "k is an array whose strides are not whole"),
        ({"mask": np.zeros((1,) * 7)}, TypeError, "mask is an array with 7 axes"),
        ({"q": T, "mask": T[..., :4].byte()}, TypeError, "mask is an array of uint8"),
        ({"q": T, "k": T.to_sparse()}, TypeError, "k is a tensor without plain memory"),
        ({"q": T, "k": T.cfloat().conj().imag}, TypeError, "k is a lazily negated tensor"),
        ({"kv_lengths": [4]}, TypeError, "kv_lengths is a list"),
        ({"kv_lengths": np.array([5])}, ValueError, r"kv_lengths\[0\] is 5"),
        ({"out": X}, ValueError, "out overlaps q"),
        ({"out": np.broadcast_to(X.copy(), X.shape)}, ValueError, "out is read-only"),
        ({"scale": "1"}, TypeError, "scale is a str; a float is needed"),
        ({"scale": np.nan}, ValueError, "scale is NaN"),
        ({"q_offset": 1.5}, TypeError, "q_offset is a float; an int is needed"),
        ({"window": 4}, TypeError, "window is 4; a pair"),
        ({"window": (-1, -1)}, ValueError, "window has a side of -1"),
        ({"device": "tpu"}, ValueError, 'device is "tpu"'),
        ({"device": "cuda:99"}, RuntimeError, "driver|cuda:99"),
        ({"device": "cpu\0:1"}, ValueError, "null character"),
        ({"kernel": "\0abacus"}, ValueError, "null character"),
        ({"kernel": "abacus"}, NotImplementedError, 'kernel is "abacus"'),
        ({"q": np.broadcast_to(X[..., :1, :], (1 << 20, 2, 1 << 28, 8))}, MemoryError, "allocate"),
    ],
)
def test_refusals_name_the_argument(changes, error, message):
    with pytest.raises(error, match=message):
        flashcore.attention(**{"q": X, "k": X, "v": X} | changes)


def test_layout_is_read_before_python_runs_again():
    class Turning(torch.Tensor):
        def is_neg(self):
            self.as_strided_((1,), (1,))
            return False

    q, k, v = make_qkv()
    turning = k.mT.contiguous().mT.as_subclass(Turning)
    out = flashcore.attention(q, k, v)  # which also introduces PyTorch to the bridge
    flashcore._native.load().call("attention", None, out.zero_(), q, turning, v)
    assert_attends(out, q, k, v)


def test_refusals_of_merge_and_append():
    with pytest.raises(ValueError, match="outs is empty"):
        flashcore.merge_attention([], [])
    with pytest.raises(TypeError, match=r"lses\[1\] is a str"):
        flashcore.merge_attention([X, X], [X[..., 0], "x"])
    with pytest.raises(ValueError, match="a larger cache is needed"):
        flashcore.append_kv(X.copy(), X.copy(), X, X, np.array([1]))
