"""The problems to time, and the ratios that the project holds itself to."""

import random
from dataclasses import dataclass, replace
from typing import NamedTuple


class Shape(NamedTuple):
    batch: int
    heads: int
    kv_heads: int
    queries: int
    keys: int
    size: int


@dataclass(frozen=True)
class Case:
    name: str  # of its class
    dtype: str
    shape: Shape
    must: float | None = None
    goal: float | None = None
    causal: bool = False
    window: int | None = None  # keys that a causal query sees, itself included
    softcap: float | None = None
    page_size: int | None = None  # FlashCore reads pages; its peers read the same keys from a plain cache
    lengths: tuple[int, ...] | None = None  # FlashCore takes them packed; its peers, padded and masked
    kernel: str | None = None
    peers: tuple[str, ...] | None = None  # None for all
    waited: bool = False  # time the call and a wait for it, not the kernel
    note: str = ""

    @property
    def label(self) -> str:
        options = {"window": self.window, "softcap": self.softcap, "pages of": self.page_size}
        words = [self.note, self.dtype, "causal" * self.causal, ",".join(map(str, self.shape))]
        return " ".join(filter(None, words + [f"{key} {value:g}" for key, value in options.items() if value]))

    @property
    def operations(self) -> float:
        batch, heads, _, queries, keys, size = self.shape
        if self.lengths:
            return 4.0 * heads * size * sum(length**2 for length in self.lengths)
        seen = keys / 2 if self.causal else keys
        if self.window and self.window < keys:
            seen = self.window * (1 - self.window / (2 * keys))
        return 4.0 * batch * heads * queries * seen * size


HEADLINE = Shape(1, 8, 8, 512, 512, 64)
DECODE = Shape(1, 32, 8, 1, 4096, 128)
LONG = {size: Shape(2, 2048 // size, 2048 // size, 8192, 8192, size) for size in (64, 128, 256)}


def _square(batch: int, heads: int, kv_heads: int, length: int, size: int) -> Shape:
    return Shape(batch, heads, kv_heads, length, length, size)


def _gpu_targets() -> list[Case]:
    window = Case("window", "bfloat16", _square(1, 16, 16, 8192, 128), 1.5, 2, causal=True, window=1024)
    large = [DECODE._replace(keys=32768), DECODE._replace(batch=64)]
    return [
        Case("headline", "float16", HEADLINE, 1.8, 2.5),
        Case("call-and-wait", "float16", HEADLINE, 1.1, 1.6, waited=True),
        Case("small", "float16", HEADLINE, 1.5, 2.2, causal=True),
        Case("small", "bfloat16", _square(2, 12, 12, 256, 64), 1.5, 2.2),
        Case("small", "bfloat16", _square(1, 12, 4, 384, 128), 1.5, 2.2, causal=True),
        Case("encoder", "float16", _square(32, 12, 12, 128, 32), 1.05, 1.5),
        Case("encoder", "float16", _square(64, 12, 12, 197, 64), 1.05, 1.5),
        Case("encoder", "float16", _square(32, 12, 12, 512, 64), 1.05, 1.5),
        Case("prefill", "bfloat16", _square(1, 32, 8, 2048, 128), 1.05, 1.35, causal=True),
        *(Case("long", "bfloat16", shape, 0.95, 1.1, causal) for shape in LONG.values() for causal in (False, True)),
        Case("decode", "bfloat16", DECODE, 1.15, 1.6),
        Case("decode", "bfloat16", Shape(1, 9, 3, 1, 2048, 64), 1.15, 1.6),
        *(Case("decode-large", "bfloat16", shape, 0.95, page_size=page) for shape in large for page in (None, 16)),
        Case("float32", "float32", _square(4, 16, 16, 2048, 64), 1.1, 2),
        Case("float64", "float64", _square(4, 16, 16, 2048, 64), 2, 4),
        Case("mma", "float16", HEADLINE, 1.3, 2, kernel="mma", peers=("flash",)),
        Case("mma", "bfloat16", LONG[128], 0.9, 1.1, kernel="mma", peers=("flash",)),
        window,
        replace(window, name="softcap", must=2, goal=3, softcap=50),
    ]


def _cpu_targets(many_cores: bool) -> list[Case]:
    prefill = _square(1, 8, 2, 2048, 128)
    tiny = Case("tiny", "float32", _square(2, 2, 2, 8, 8), 2, 5, peers=("flash", "math"))
    if many_cores:
        return [
            *(Case("headline", dtype, HEADLINE, 1.3, 2) for dtype in ("float32", "float16")),
            *(Case("prefill", dtype, prefill, 1.3, 2, causal=True) for dtype in ("float32", "bfloat16")),
            *(Case("decode", dtype, DECODE, 1.3, 3) for dtype in ("float32", "float16", "bfloat16")),
            tiny,
        ]
    headline_musts = {"float32": 1.1, "float16": 1.9, "bfloat16": 1.2, "float64": 1.3}
    decode_musts = {"float32": 1.4, "float16": 15, "bfloat16": 6}
    return [
        *(Case("headline", dtype, HEADLINE, must) for dtype, must in headline_musts.items()),
        Case("causal", "float32", HEADLINE, 1.3, causal=True),
        Case("encoder", "float32", _square(8, 12, 12, 128, 32), 1.2),
        Case("prefill", "float32", prefill, 1.2, causal=True),
        *(Case("decode", dtype, DECODE, must) for dtype, must in decode_musts.items()),
        tiny,
    ]


# Query heads, KV heads and head size, from each model's published configuration; then an encoder's usual lengths.
ENCODERS = {
    "MiniLM-L6": (12, 12, 32, (64, 128, 256)),
    "BERT-large": (16, 16, 64, (128, 384, 512)),
    "ViT-B/16": (12, 12, 64, (197, 577)),
    "ViT-H/14": (16, 16, 80, (257,)),
    "SigLIP-so400m": (16, 16, 72, (729,)),
    "Whisper-small": (12, 12, 64, (1500,)),
}
DECODERS = {
    "GPT-2": (12, 12, 64),
    "SmolLM2-135M": (9, 3, 64),
    "TinyLlama-1.1B": (32, 4, 64),
    "Llama-3.2-3B": (24, 8, 128),
    "Llama-3.1-70B": (64, 8, 128),
    "Qwen2.5-0.5B": (14, 2, 64),
    "Qwen2.5-7B": (28, 4, 128),
    "Phi-3-mini": (32, 32, 96),
    "Gemma-2B": (8, 1, 256),
    "Falcon-7B": (71, 1, 64),
}


def _models(gpu: bool, draw: random.Random) -> list[Case]:
    """Four encoders, four prefills and four decoding steps that nobody has tuned for."""
    dtypes, scale = (("float16", "bfloat16"), 8) if gpu else (("float32", "float32", "bfloat16"), 1)
    cases = []
    for model in draw.sample(list(ENCODERS), 4):
        heads, kv_heads, size, lengths = ENCODERS[model]
        length = draw.choice(lengths)
        shape = _square(draw.randint(1, scale * max(1, 1024 // length)), heads, kv_heads, length, size)
        cases.append(Case("models", draw.choice(dtypes), shape, note=model))
    for index, model in enumerate(draw.sample(list(DECODERS), 8)):
        heads, kv_heads, size = DECODERS[model]
        if index < 4:
            shape = _square(1, heads, kv_heads, draw.randint(100, 700 * scale), size)
        else:
            shape = Shape(draw.randint(1, 3 * scale), heads, kv_heads, 1, draw.randint(300, 6000), size)
        cases.append(Case("models", draw.choice(dtypes), shape, causal=index < 4, note=model))
    return cases


def _options(gpu: bool, draw: random.Random) -> list[Case]:
    dtype, batch, heads, size = ("bfloat16", 64, 16, 128) if gpu else ("float32", 8, 2, 64)
    lengths = (16, 512, *(draw.randint(16, 512) for _ in range(batch - 2)))
    windows = [_square(1, heads, heads, length, size) for length in (8192, 81920)]
    return [
        Case("packed", dtype, _square(batch, 12, 12, 512, 64), 1.5, lengths=lengths, note="lengths 16 to 512 in"),
        *(Case("linearity", dtype, shape, causal=True, window=1024, peers=()) for shape in windows),
    ]


def all_cases(gpu: bool, cores: int, seed: int) -> list[Case]:
    targets = _gpu_targets() if gpu else _cpu_targets(cores >= 16)
    return targets + _options(gpu, random.Random(seed)) + _models(gpu, random.Random(seed))
