"""Time the Go examples beside Transformers, ONNX Runtime and llama.cpp, after comparing their results.

Run it as `python -m bench.examples embed` or `generate`. Contenders take turns, and each one's best round counts.
"""

import argparse
import functools
import json
import random
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from huggingface_hub import hf_hub_download, snapshot_download
from tokenizers import Tokenizer
from transformers import AutoModel, AutoModelForCausalLM

from bench import folders

# A contender returns its texts or tokens per second.
Contenders = dict[str, Callable[[], float]]
Encode = Callable[[np.ndarray, np.ndarray], np.ndarray]
OURS, TOKENS = "FlashCore", 64
PROMPT = "The history of the steam engine begins in the first century, when"


def _sentences(tokenizer: Tokenizer, count: int) -> list[str]:
    """Draw whole words, in log-normal numbers with a median of 20."""
    draw = random.Random(0)
    words = sorted(word for word in tokenizer.get_vocab() if word.isascii() and word.isalpha())
    return [" ".join(draw.choices(words, k=min(round(draw.lognormvariate(3, 0.7)) + 1, 250))) for _ in range(count)]


def _embed(encode: Encode, tokenizer: Tokenizer, texts: list[str], batch: int, by_length: bool) -> np.ndarray:
    ids = [encoding.ids for encoding in tokenizer.encode_batch_fast(texts)]
    order = sorted(range(len(ids)), key=lambda i: len(ids[i]) * by_length)
    means = []
    for first in range(0, len(ids), batch):
        rows = [ids[i] for i in order[first : first + batch]]
        lengths = np.array([len(row) for row in rows])[:, None]
        mask = np.arange(lengths.max()) < lengths
        padded = np.zeros(mask.shape, np.int64)
        padded[mask] = np.concatenate(rows)
        means.append(((mask / lengths).astype(np.float32)[:, None] @ encode(padded, mask.astype(np.int64)))[:, 0])
    return _unit(np.concatenate(means)[np.argsort(order)])


def _unit(rows: np.ndarray) -> np.ndarray:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def _onnx_runtime(scratch: Path) -> Encode:
    """Open the model with its attention, norms and GELU fused by ONNX Runtime's own optimiser."""
    import onnxruntime
    from onnxruntime.transformers.optimizer import optimize_model

    fused = str(scratch / "fused.onnx")
    optimize_model(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")).save_model_to_file(fused)
    session = onnxruntime.InferenceSession(fused)
    return lambda ids, mask: session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0]


def _embedders(options: argparse.Namespace, programs: Path, folder: Path, scratch: Path) -> Contenders:
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    texts = _sentences(tokenizer, options.texts)
    command = programs / "embed", folder, "--device", options.device
    results = folders.run(*command, lines=texts)[0]
    ours = _unit(np.array([result["embedding"] for result in results]))
    lengths = [len(result["ids"]) for result in results]
    print(f"{len(texts)} texts of {min(lengths)} to {max(lengths)} tokens, {np.mean(lengths):.1f} on average")

    model = AutoModel.from_pretrained(folder, dtype=torch.float32).to(options.device)

    def pytorch(ids: np.ndarray, mask: np.ndarray) -> np.ndarray:
        inputs = (torch.from_numpy(array).to(options.device) for array in (ids, mask))
        return np.asarray(model(*inputs).last_hidden_state.cpu())

    def timed(encode: Encode, batch: int, by_length: bool) -> float:
        start = time.perf_counter()
        _embed(encode, tokenizer, texts, batch, by_length)
        return len(texts) / (time.perf_counter() - start)

    peers: dict[str, Encode] = {"PyTorch": pytorch}
    if not options.random:
        peers["ONNX Runtime"] = _onnx_runtime(scratch)
    contenders: Contenders = {
        OURS: lambda: len(texts) / float(re.findall(r"in ([\d.]+) s", folders.run(*command, lines=texts)[1])[0])
    }
    for name, encode in peers.items():
        difference = np.abs(_embed(encode, tokenizer, texts, 32, True) - ours).max()
        print(f"largest difference from {name}: {difference:.1e}")
        np.testing.assert_array_less(difference, 1e-4)
        contenders[f"{name}, 32 as they come"] = functools.partial(timed, encode, 32, False)
        for batch in 1, 4, 8, 32:
            contenders[f"{name}, {batch} sorted by length"] = functools.partial(timed, encode, batch, True)
    return contenders


def _generators(options: argparse.Namespace, programs: Path, folder: Path, _: Path) -> Contenders:
    def ours(dtype: str) -> Any:
        flags = "--raw", "--endless", "--json", "--tokens", TOKENS, "--dtype", dtype, "--device", options.device
        return folders.run(programs / "generate", folder, PROMPT, *flags)[0][0]

    def load(dtype: torch.dtype) -> Any:
        model: Any = AutoModelForCausalLM.from_pretrained(folder, dtype=dtype)
        model.generation_config.eos_token_id = None
        return model.to(options.device)

    def theirs(model: Any, **settings: Any) -> list[int]:
        return list(model.generate(prompt, max_new_tokens=TOKENS, do_sample=False, **settings)[0, -TOKENS:].tolist())

    def timed(model: Any, **settings: Any) -> float:
        times = []
        theirs(
            model,
            streamer=SimpleNamespace(put=lambda _: times.append(time.perf_counter()), end=lambda: None),
            **settings,
        )
        return (TOKENS - 1) / (times[-1] - times[-TOKENS])

    def llama_cpp(file: str) -> float:
        command = ["llama-bench", "-m", file, "-p", "0", "-n", str(TOKENS), "-r", "1", "-o", "json"]
        command += ["-d", str(prompt.shape[1]), "-t", str(torch.get_num_threads())]
        return float(json.loads(subprocess.run(command, capture_output=True, check=True).stdout)[0]["avg_ts"])

    exact, single, half = ours("float32"), load(torch.float32), load(torch.bfloat16)
    prompt = torch.tensor([exact["prompt"]], device=options.device)
    np.testing.assert_array_equal(exact["ids"], theirs(single))
    print(f"after a prompt of {prompt.shape[1]}, the same {TOKENS} tokens as Transformers in float32", flush=True)
    contenders: Contenders = {
        OURS: lambda: (TOKENS - 1) / float(ours("bfloat16")["rest_seconds"]),
        "Transformers, bfloat16": functools.partial(timed, half),
        "Transformers, float32": functools.partial(timed, single),
    }
    if options.compiled:
        contenders["Transformers, compiled"] = functools.partial(
            timed, load(torch.bfloat16), cache_implementation="static"
        )
    for file in options.gguf:
        contenders[f"llama.cpp, {Path(file).name}"] = functools.partial(llama_cpp, file)
    return contenders


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.examples", description=__doc__)
    parser.add_argument("example", choices=["embed", "generate"])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--texts", type=int, default=512)
    parser.add_argument("--random", action="store_true", help="seeded random weights, and no download")
    parser.add_argument("--compiled", action="store_true", help="add Transformers' compiled static cache, on a GPU")
    parser.add_argument("--gguf", nargs="*", default=[], help="the model's files for llama-bench, which is on the path")
    options = parser.parse_args()
    embeds = options.example == "embed"
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if not options.random:
            files = ["*.json", "model.safetensors"]
            folder = Path(snapshot_download(folders.ENCODER if embeds else folders.DECODER, allow_patterns=files))
        elif embeds:
            folder = folders.save_encoder(scratch / "model", **folders.MINILM)
        else:
            folder = folders.save_decoder(scratch / "model", **folders.SMOLLM2)
        contenders = (_embedders if embeds else _generators)(options, folders.build_examples(scratch), folder, scratch)
        rates: dict[str, list[float]] = {name: [] for name in contenders}
        for _ in range(options.rounds):
            for name, contender in contenders.items():
                time.sleep(0.2)  # lets the last one's threads stop spinning
                rates[name].append(contender())
    for name, samples in rates.items():
        ratio = max(rates[OURS]) / max(samples)
        print(f"{name:40} best {max(samples):8.1f}/s, median {np.median(samples):8.1f}/s; {OURS} is {ratio:.2f}×")


if __name__ == "__main__":
    main()
