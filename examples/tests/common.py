import json
import random
from pathlib import Path
from typing import Any

TINY = {
    "vocab_size": 264,
    "hidden_size": 64,
    "intermediate_size": 104,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}

_WORDS = """the The world unaffable tokenization don't I'LL we've 2024 3.14159 ½ ٣٤ Ⅷ x² e.g. snake_case a+b=c $5 (ok)
naïve CAFÉ e\u0301 İstanbul ΟΔΟΣ Straße ﬁn 你好，世界 日本語 한국어 नमस्ते 😀 👩\u200d💻 «quote» — … ¿qué?
[SEP] [MASK] <|im_end|> <|im_start|> <|im \u200b \u00ad \ufeff \ue000 \ufffd \x04 \x7f"""
_SPACES = ["\x1c", "\x85", "\u00a0", "\u2028", "\u3000", "\t", "\n", "\n\n", "\r\n", "  ", "    ", *[" "] * 30]
_PIECES = [*_WORDS.split(), "я" * 60, "a" * 101, *_SPACES]


def awkward_texts(count: int, pieces: int) -> list[str]:
    """Mix what tokenizers disagree on."""
    draw = random.Random(0)
    return ["".join(draw.choices(_PIECES, k=draw.randint(1, pieces))) for _ in range(count)]


def edit(path: Path, **changes: Any) -> None:
    """Set keys of a JSON file, and make it if need be."""
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({**(json.loads(path.read_text()) if path.exists() else {}), **changes}))
