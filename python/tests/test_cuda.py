"""Streams, graphs and errors on a GPU."""

import numpy as np
import pytest
import torch
from hardware import needs_cuda
from oracle import assert_attends, assert_close, make_qkv

import flashcore

pytestmark = needs_cuda

SLOW_CYCLES = 400_000_000


def test_a_side_stream_is_followed_without_a_wait():
    q, k, v = make_qkv("cuda", torch.float16)
    late = torch.zeros_like(q)
    side = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        flashcore.attention(late, k, v).clone()  # loads the kernels, which may wait
        torch.cuda._sleep(SLOW_CYCLES)
        late.copy_(q)
        out = flashcore.attention(late, k, v).clone()
        assert not side.query()
    side.synchronize()
    assert_attends(out, q, k, v)


def test_the_first_call_can_be_captured():
    q, k, v = make_qkv("cuda", torch.float16, size=256)
    late, graph = torch.zeros_like(q), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        torch.cuda._sleep(SLOW_CYCLES // 100)
        late.copy_(q)
        out = flashcore.attention(late, k, v).clone()
    for _ in range(2):
        q.normal_()
        graph.replay()
        assert_attends(out, q, k, v)


def test_one_graph_serves_a_growing_cache():
    q, k, v = make_qkv("cuda", torch.bfloat16, queries=1, keys=4096, size=128)
    new_k, new_v = (torch.zeros_like(x[:, :, :1]) for x in (k, v))
    lengths, graph = torch.tensor([4000, 7], device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        flashcore.append_kv(k, v, new_k, new_v, lengths)
        lengths += 1
        out = flashcore.attention(q, k, v, kv_lengths=lengths)
    for step in range(3):
        new_k.normal_()
        new_v.normal_()
        graph.replay()
        assert torch.equal(v[1, :, 7 + step], new_v[1, :, 0])
        assert_attends(out, q, k, v, kv_lengths=lengths)
    flashcore.synchronize()


def test_a_length_out_of_range_is_reported_once():
    q, k, v = make_qkv("cuda", torch.float16)
    flashcore.attention(q, k, v, kv_lengths=torch.tensor([5, 10**6], device="cuda"))
    with pytest.raises(ValueError, match="kv_lengths"):
        flashcore.synchronize()
    assert_attends(flashcore.attention(q, k, v), q, k, v)
    flashcore.synchronize()


def test_arrays_must_share_a_device():
    q, k, v = make_qkv("cuda")
    with pytest.raises(ValueError, match="k is on cpu but q is on cuda:0"):
        flashcore.attention(q, k.cpu(), v)
    with pytest.raises(ValueError, match="only host arrays are sent"):
        flashcore.attention(q, k, v, device="cpu")


def test_the_cudnn_device_takes_cuda_tensors():
    q, k, v = make_qkv("cuda", torch.float16, queries=37, size=64)
    assert flashcore.describe_attention(q, k, v, causal=True, device="cudnn").family == "cudnn"
    assert_attends(flashcore.attention(q, k, v, causal=True, device="cudnn"), q, k, v, causal=True)
    assert_attends(flashcore.attention(q, k, v, softcap=3, device="cudnn"), q, k, v, softcap=3)
    assert_close(flashcore.matmul(k, v.mT, device="cudnn"), k.double() @ v.double().mT)


def test_pinned_tensors_are_host_tensors():
    inputs = [x.pin_memory() for x in make_qkv()]
    out = flashcore.attention(*inputs)
    assert out.is_cpu
    assert_attends(out, *inputs)


def test_running_out_of_gpu_memory():
    q = np.ones((1, 1, 1, 64), np.float32)
    k = np.lib.stride_tricks.as_strided(np.ones(1 << 20, np.float32), (1, 1 << 19, 1 << 18, 64), (0, 4, 4, 4))
    with pytest.raises(MemoryError):
        flashcore.attention(q, k, k, device="cuda")
    assert np.allclose(flashcore.attention(q, q, q, device="cuda"), 1)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="one GPU")
def test_tensors_run_on_their_own_device():
    inputs = make_qkv("cuda:1")
    out = flashcore.attention(*inputs)
    assert (out.device.index, torch.cuda.current_device()) == (1, 0)
    assert_attends(out, *inputs)
