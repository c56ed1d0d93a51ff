"""Gradients and dropout, through autograd and through a model."""

import copy

import numpy as np
import pytest
import torch
from hardware import needs_cuda
from oracle import TOLERANCES, make_qkv
from torch.utils.checkpoint import checkpoint
from transformers import AutoConfig, AutoModelForCausalLM

import flashcore
import flashcore.transformers
from flashcore import scaled_dot_product_attention as sdpa


def leaves(**sizes):
    return [x.requires_grad_() for x in make_qkv(**sizes)]


def gradients(attend, inputs):
    out = attend(*inputs)
    seed = torch.randn(out.shape, generator=torch.Generator().manual_seed(1)).bfloat16()
    return torch.autograd.grad(out, inputs, seed.to(out))


def test_a_token_major_result_is_no_view():
    q, k, v = (x.transpose(1, 2).contiguous().transpose(1, 2) for x in leaves())
    assert flashcore.attention(q, k, v).add_(1).requires_grad


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"causal": True, "softcap": 1.5, "alibi_slopes": torch.tensor([0.5, 0.25])},
        {"window": (1, 2), "kv_lengths": torch.tensor([2, 5]), "scale": -0.7},
        {"dropout_p": 0.4, "dropout_seed": 7},
    ],
    ids=lambda options: "-".join(options),
)
def test_gradcheck(options, device):
    options = {name: value.to(device) if torch.is_tensor(value) else value for name, value in options.items()}
    v_size = 3 if "causal" in options else 2  # only the even size runs on tensor cores
    inputs = leaves(device=device, dtype=torch.float64, heads=2, kv_heads=1, queries=3, keys=5, size=4, v_size=v_size)
    inputs += [torch.randn(shape).double().to(device).requires_grad_() for shape in [(2, 1, 5), (2,)]]

    def attend(q, k, v, mask, sinks):
        return flashcore.attention(q, k, v, mask=mask, sinks=sinks, return_lse=True, **options)

    assert torch.autograd.gradcheck(attend, inputs)


@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
def test_sdpa_has_the_gradients_of_pytorchs(dtype, device):
    inputs = leaves(device=device, dtype=dtype, queries=150, keys=170)
    options = {"is_causal": True, "enable_gqa": True}
    wide = [x.detach().double().requires_grad_() for x in inputs]
    wanted = gradients(lambda *x: torch.nn.functional.scaled_dot_product_attention(*x, **options), wide)
    for found, exact in zip(gradients(lambda *x: sdpa(*x, **options), inputs), wanted, strict=True):
        assert (found - exact).norm() <= 2 * TOLERANCES[dtype] * exact.norm()


def test_dropout_follows_the_seed_and_keeps_the_mean():
    q, v = torch.zeros(1, 4, 200, 8), torch.ones(1, 4, 200, 8)
    first, second = (sdpa(q, q, v, dropout_p=0.25) for _ in range(2))
    torch.manual_seed(0)
    assert torch.equal(sdpa(q, q, v, dropout_p=0.25), first)
    assert not torch.equal(first, second)
    assert first.mean().item() == pytest.approx(1, abs=0.01)
    assert first.std().item() == pytest.approx((0.25 / 0.75 / 200) ** 0.5, rel=0.1)

    arrays = q.numpy(), q.numpy(), v.numpy()
    assert not np.array_equal(*(flashcore.attention(*arrays, dropout_p=0.5) for _ in range(2)))
    seeded = flashcore.attention(*arrays, dropout_p=0.5, dropout_seed=3)
    assert np.array_equal(seeded, flashcore.attention(q, q, v, dropout_p=0.5, dropout_seed=3))
    with pytest.raises(ValueError, match=r"dropout is 1\.5"):
        sdpa(q, q, v, dropout_p=1.5)


@pytest.mark.parametrize("way", ["checkpoint", "compile", "deterministic"])
def test_the_same_gradients_every_way(way, device):
    def attend(q, k, v):
        with torch.autocast(device, torch.bfloat16):
            return flashcore.attention(q, k, v, causal=True, dropout_p=0.3)

    other = {
        "checkpoint": lambda *x: checkpoint(attend, *x, use_reentrant=False),
        "compile": torch.compile(attend, backend="aot_eager", fullgraph=True),
        "deterministic": attend,
    }[way]
    inputs = leaves(device=device)
    torch.manual_seed(5)
    wanted = gradients(attend, inputs)
    torch.manual_seed(5)
    torch.use_deterministic_algorithms(way == "deterministic")
    try:
        assert all(map(torch.equal, gradients(other, inputs), wanted))
    finally:
        torch.use_deterministic_algorithms(False)


@needs_cuda
def test_a_gpu_draws_the_pattern_of_the_cpu():
    inputs = leaves()

    def attend(*given):
        return flashcore.attention(*given, dropout_p=0.5, dropout_seed=3)

    on_gpu = gradients(lambda *given: attend(*(x.cuda() for x in given)), inputs)
    torch.testing.assert_close(on_gpu, gradients(attend, inputs))


@needs_cuda
def test_each_replay_of_both_passes_draws_a_new_pattern():
    inputs, graph = leaves(device="cuda", dtype=torch.bfloat16), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = flashcore.attention(*inputs, dropout_p=0.5)
        dv = torch.autograd.grad(out.sum(), inputs)[2]
    graph.replay()
    first = dv.clone()
    graph.replay()
    assert not torch.equal(dv, first)
    assert (dv.float() * inputs[2]).sum().item() == pytest.approx(out.float().sum().item(), abs=1)


def test_what_has_no_gradient_is_an_error():
    q, k, v = leaves()
    with pytest.raises(NotImplementedError, match="alibi_slopes requires a gradient"):
        flashcore.attention(q, k, v, alibi_slopes=torch.ones(4, requires_grad=True))
    with pytest.raises(NotImplementedError, match="second derivatives"):
        torch.autograd.grad(flashcore.attention(q, k, v).sum(), q, create_graph=True)
    pages = torch.randn(2, 16, 2, 32)
    with pytest.raises(ValueError, match="not paged"):
        flashcore.attention(q, pages, pages, block_table=torch.tensor([[0], [1]])).sum().backward()


def test_a_model_follows_the_loss_of_eager_attention(device):
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 4, "num_key_value_heads": 2}
    config = AutoConfig.for_model("llama", vocab_size=50, num_hidden_layers=2, **sizes)
    ids, mask = torch.randint(50, (4, 24)), (torch.arange(24) < torch.tensor([[24], [20], [9], [24]])).long()
    ids, mask, curves = ids.to(device), mask.to(device), []
    for kind in "flashcore", "eager":
        torch.manual_seed(0)
        model = AutoModelForCausalLM.from_config(copy.deepcopy(config), attn_implementation=kind).to(device).train()
        optimiser, losses = torch.optim.AdamW(model.parameters(), 2e-3), []
        for _ in range(50):
            optimiser.zero_grad()
            losses.append(model(ids, mask, labels=ids.masked_fill(mask == 0, -100)).loss)
            losses[-1].backward()
            optimiser.step()
        curves.append(torch.stack(losses).detach())
    assert curves[0][-1] < curves[0][0] / 4
    torch.testing.assert_close(*curves, rtol=1e-3, atol=0)


def test_numpy_options_may_change_between_the_passes():
    inputs = leaves()
    lengths, mask = np.full(len(inputs[0]), 2), np.arange(inputs[1].shape[2]) != 1
    options = {"kv_lengths": lengths, "mask": np.broadcast_to(mask, (inputs[0].shape[2], len(mask)))}
    want = torch.autograd.grad(flashcore.attention(*inputs, **options).sum(), inputs)
    out = flashcore.attention(*inputs, **options)
    lengths += 2
    mask[:] = True
    torch.testing.assert_close(torch.autograd.grad(out.sum(), inputs), want, rtol=0, atol=0)


def test_a_lazily_negated_gradient():
    inputs = leaves()
    out = flashcore.attention(*inputs)
    lazy = torch.complex(out, out).detach().conj().imag
    want = torch.autograd.grad(out, inputs, lazy.resolve_neg(), retain_graph=True)
    torch.testing.assert_close(torch.autograd.grad(out, inputs, lazy), want)


def test_a_seed_of_64_bits_when_compiled():
    def attend(*inputs, seed=2**64 - 3):
        return flashcore.attention(*inputs, dropout_p=0.5, dropout_seed=seed)

    inputs = make_qkv()
    want = attend(*inputs, seed=np.uint64(2**64 - 3))
    assert not torch.equal(attend(*inputs, seed=2**64 - 4), want)
    assert torch.equal(torch.compile(attend, backend="eager", fullgraph=True)(*inputs), want)
