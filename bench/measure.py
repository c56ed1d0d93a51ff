"""Checks and times one case."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch

import flashcore

from . import timing
from .cases import Case
from .contenders import OURS, NotApplicable, prepare_attention
from .gradients import Gradients
from .inputs import TOLERANCES
from .others import Product, Rotation

AnyCase = Case | Product | Rotation

# Peers promise no accuracy. One is left out only when it is so far off that it must have computed something else.
PEER_SLACK = 20


@dataclass
class Row:
    name: str
    label: str
    must: float | None
    goal: float | None
    operations: float
    input_bytes: int
    kernel: str = ""
    seconds: dict[str, float] = field(default_factory=dict)
    errors: dict[str, float] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    @property
    def best_peer(self) -> str | None:
        return min(self.seconds.keys() - {OURS}, key=self.seconds.__getitem__, default=None)

    @property
    def ratio(self) -> float | None:
        return self.seconds[self.best_peer] / self.seconds[OURS] if self.best_peer and OURS in self.seconds else None


def measure(case: AnyCase, device: torch.device, peers: Sequence[str] | None, rounds: int, cudnn: bool = False) -> Row:
    gpu = device.type == "cuda"
    clock = timing.waited_clock if case.waited else timing.kernel_clock if gpu else timing.host_clock
    if isinstance(case, (Gradients, Product, Rotation)):
        trial = case.prepare(device)
    else:
        trial = prepare_attention(case, device, "flex" in (peers or ()))
    row = Row(case.name, case.label, case.must, case.goal, case.operations, trial.input_bytes)
    contenders, samplers = {}, {}  # a graph's inputs live as long as its contender does
    for name in (name for name in trial.contenders if peers is None or name in (OURS, *peers)):
        try:
            contender = contenders[name] = trial.contenders[name]()
            for call in contender.calls if cudnn and name == OURS else ():
                call.keywords["device"] = "cudnn"
            first = contender.calls[0]
            with contender.context():
                error = row.errors[name] = trial.error(contender.as_result(first()))
            if name == OURS and type(case) is Case:
                kernel = flashcore.describe_attention(*first.args, **first.keywords)
                row.kernel = f"{kernel.family} {kernel.detail}"
            if error <= TOLERANCES[case.dtype] * (1 if name == OURS else PEER_SLACK):
                samplers[name] = clock(contender)
            else:
                row.failures[name] = f"wrong result: relative error {error:.2g}"
        except NotApplicable:
            pass
        except Exception as failure:
            row.failures[name] = f"{type(failure).__name__}: {failure}"[: 1000 if name == OURS else 200]
    summary = statistics.median if gpu else min
    row.seconds = {name: summary(samples) for name, samples in timing.interleave(samplers, rounds).items()}
    return row
