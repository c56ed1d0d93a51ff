"""The backward pass of attention: its cases, check and peers."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from .cases import HEADLINE, LONG, Case, Shape
from .contenders import Contender, Trial, prepare_attention
from .inputs import visible

PYTORCH = ("cudnn", "flash", "efficient")


@dataclass(frozen=True)
class Gradients(Case):
    with_forward: bool = False
    peers: tuple[str, ...] | None = PYTORCH

    @property
    def operations(self) -> float:
        return super().operations * (2.5 + self.with_forward)

    def prepare(self, device: torch.device) -> Trial:
        forward = prepare_attention(self, device, flex=False)
        inputs = next(iter(forward.contenders.values()))().calls[0].args
        d_out = torch.randn_like(inputs[0])
        contenders: dict[str, Callable[[], Contender]] = {
            name: functools.partial(self._differentiated, prepare, d_out)
            for name, prepare in forward.contenders.items()
        }
        wanted = self._oracle(inputs, d_out)
        return Trial(2 * forward.input_bytes, contenders, lambda found: float((found - wanted).norm() / wanted.norm()))

    def _differentiated(self, prepare: Callable[[], Contender], d_out: torch.Tensor) -> Contender:
        forward = prepare()

        def backward(call: "functools.partial[Any]") -> "functools.partial[Any]":
            leaves = [x.detach().requires_grad_() for x in call.args]
            attend = functools.partial(call.func, *leaves, **call.keywords)
            if self.with_forward:
                return functools.partial(lambda: torch.autograd.grad(attend(), leaves, d_out))
            with forward.context():
                return functools.partial(torch.autograd.grad, attend(), leaves, d_out, retain_graph=True)

        def as_result(gradients: Sequence[torch.Tensor]) -> torch.Tensor:
            return torch.cat(self._last_group(gradients)).double()

        return Contender([backward(call) for call in forward.calls], as_result, forward.context)

    def _last_group(self, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        return [x[-1, -(x.shape[1] // self.shape.kv_heads) :] for x in tensors]

    def _oracle(self, inputs: Sequence[torch.Tensor], d_out: torch.Tensor) -> torch.Tensor:
        """dq, dk and dv for the last KV head."""
        q, k, v, d_out = (x.double().requires_grad_() for x in self._last_group([*inputs, d_out]))
        positions = torch.arange(self.shape.keys, device=q.device)
        scores = (q @ k.mT / math.sqrt(self.shape.size)).where(visible(self, positions[:, None], positions), -math.inf)
        return torch.cat(torch.autograd.grad(scores.softmax(-1) @ v, (q, k, v), d_out))


def gradient_cases(gpu: bool) -> list[Gradients]:
    if not gpu:
        return [
            Gradients("training", dtype, HEADLINE, 1.2, causal=causal, with_forward=True)
            for dtype, causal in (("float32", False), ("float32", True), ("bfloat16", True))
        ]
    others = {
        "BERT": ("float16", Shape(32, 12, 12, 512, 512, 64), False),
        "ViT-B/16": ("bfloat16", Shape(64, 12, 12, 197, 197, 64), False),
        "GPT-2": ("bfloat16", Shape(16, 12, 12, 1024, 1024, 64), True),
        "Llama-3.1-8B": ("bfloat16", Shape(1, 32, 8, 4096, 4096, 128), True),
        "Phi-3-mini": ("bfloat16", Shape(2, 32, 32, 1500, 1500, 96), True),
        "small": ("float16", HEADLINE, False),
        "": ("float32", Shape(4, 16, 16, 2048, 2048, 64), False),
    }
    return [
        *(Gradients("backward", "bfloat16", s, 0.85, 1.1, causal) for s in LONG.values() for causal in (False, True)),
        *(Gradients("backward-other", d, s, causal=causal, note=note) for note, (d, s, causal) in others.items()),
    ]
