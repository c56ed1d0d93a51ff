"""Time whole pretrained models in Transformers, with FlashCore and with PyTorch's sdpa, after comparing their outputs.

Run it as `python -m bench.models`. It downloads the models from Hugging Face.
"""

import argparse
import functools
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
from transformers import AutoModel, AutoModelForCausalLM

from bench.folders import DECODER, ENCODER
from flashcore.transformers import NAME


def _batch(lengths: list[int], device: torch.device, left: bool = False) -> dict[str, torch.Tensor]:
    mask = (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]).long().to(device)
    return {"input_ids": torch.randint_like(mask, 1000, 20000), "attention_mask": mask.flip(1) if left else mask}


def _compare(title: str, model: Any, work: Callable[[], torch.Tensor], rounds: int) -> None:
    times: dict[str, list[float]] = {"sdpa": [], NAME: []}
    outputs = {}
    for round_ in range(rounds + 1):
        for kind in sorted(times, reverse=round_ % 2 == 1):
            model.set_attn_implementation(kind)
            start = time.perf_counter()
            outputs[kind] = work().cpu()
            times[kind].append(time.perf_counter() - start)
        torch.testing.assert_close(outputs[NAME], outputs["sdpa"], rtol=1e-3, atol=1e-3)
    theirs, ours = (samples[1:] for samples in times.values())
    print(
        f"{title:52} best: sdpa {min(theirs) * 1e3:7.1f} ms, {NAME} {min(ours) * 1e3:7.1f} ms,",
        f"{min(theirs) / min(ours):.2f}×; medians {statistics.median(theirs) / statistics.median(ours):.2f}×",
        flush=True,
    )


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.models", description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    torch.manual_seed(0)

    encoder = AutoModel.from_pretrained(ENCODER, dtype=torch.float32).to(options.device)
    for lengths in [16], list(range(8, 129, 8)), [512, 400, 300, 100]:
        inputs = _batch(lengths, options.device)
        embed = functools.partial(lambda given: encoder(**given).pooler_output, inputs)
        _compare(f"MiniLM-L6, {len(lengths)} texts padded to {max(lengths)}", encoder, embed, options.rounds)

    decoder: Any = AutoModelForCausalLM.from_pretrained(DECODER, dtype=torch.float32)
    decoder.to(options.device)
    for lengths in [32], [512], [128, 100, 60, 20]:
        settings = {"min_new_tokens": 16, "max_new_tokens": 16, "do_sample": False}
        generate = functools.partial(decoder.generate, **_batch(lengths, options.device, left=True), **settings)
        title = f"SmolLM2-135M, {len(lengths)} prompts of {max(lengths)}, 16 new tokens"
        _compare(title, decoder, generate, options.rounds)


if __name__ == "__main__":
    main()
