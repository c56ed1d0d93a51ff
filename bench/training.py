"""Train a small Llama from seeded random weights with FlashCore, sdpa and eager attention, and compare the runs.

Run it as `python -m bench.training`. A GPU trains under bfloat16 autocast, and the CPU in float32.
"""

import argparse
import resource
import statistics
import time
from typing import Any, NamedTuple

import torch
from transformers import AutoModelForCausalLM, LlamaConfig

from flashcore.transformers import NAME

from .workers import Worker

STEPS, WORDS = 50, 256


class Training(NamedTuple):
    losses: list[float]
    seconds: float
    peak_bytes: int


def _train(kind: str, device: torch.device) -> Training:
    gpu = device.type == "cuda"
    width, layers, batch, length = (1024, 4, 4, 4096) if gpu else (128, 2, 1, 1024)
    heads = {"num_attention_heads": width // 64, "num_key_value_heads": width // 128}
    sizes: Any = {"hidden_size": width, "intermediate_size": 2 * width, "num_hidden_layers": layers, **heads}
    torch.manual_seed(0)
    build: Any = AutoModelForCausalLM.from_config
    model = build(LlamaConfig(vocab_size=WORDS, **sizes), attn_implementation=kind).to(device).train()
    optimiser, losses, times = torch.optim.AdamW(model.parameters(), 2e-4), [], []
    for _ in range(STEPS):
        ids = (torch.randint(1, 4, (batch, length)).cumsum(1) % WORDS).to(device)
        start = time.perf_counter()
        optimiser.zero_grad()
        with torch.autocast(device.type, torch.bfloat16, enabled=gpu):
            loss = model(ids, labels=ids, use_cache=False).loss
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
        times.append(time.perf_counter() - start)
    peak = torch.cuda.max_memory_allocated() if gpu else 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Training(losses, statistics.median(times), peak)


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.training", description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cpu")
    device = parser.parse_args().device
    runs: dict[str, Training] = {}
    for kind in "eager", "sdpa", NAME:
        worker = Worker(device)  # so that each has its own peak
        run = runs[kind] = worker.begin(_train, kind, device).finish(600)
        worker.stop()
        gap = max(abs(own / eager - 1) for own, eager in zip(run.losses, runs["eager"].losses, strict=True))
        print(
            f"{kind:10} loss {run.losses[0]:.4f} to {run.losses[-1]:.4f}, within {gap:.1e} of eager;",
            f"step {run.seconds * 1e3:.1f} ms; peak {run.peak_bytes / 2**20:.0f} MiB",
            flush=True,
        )


if __name__ == "__main__":
    main()
