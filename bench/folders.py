"""Model folders with seeded random weights, saved as Transformers saves them, and the examples that read them."""

import json
import os
import string
import subprocess
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM

ENCODER, DECODER = "sentence-transformers/all-MiniLM-L6-v2", "HuggingFaceTB/SmolLM2-135M-Instruct"
# The architectures of those two, for a host that cannot download them.
MINILM: dict[str, Any] = {
    "hidden_size": 384,
    "intermediate_size": 1536,
    "num_hidden_layers": 6,
    "num_attention_heads": 12,
}
SMOLLM2: dict[str, Any] = {
    "vocab_size": 49152,
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "rms_norm_eps": 1e-5,
    "rope_theta": 100000.0,
    "tie_word_embeddings": True,
    "initializer_range": 1 / 24,
}


def build_examples(folder: Path) -> Path:
    """Return the folder of the two programs: FLASHCORE_EXAMPLES on a host without Go, or else this one."""
    if built := os.environ.get("FLASHCORE_EXAMPLES"):
        return Path(built)
    source = Path(__file__).parent.parent / "examples"
    command = ["go", "build", "-tags", "cuda", "-o", f"{folder}/", "./embed", "./generate"]
    subprocess.run(command, cwd=source, check=True)
    return folder


def run(*command: object, lines: list[str] | None = None) -> tuple[list[Any], str]:
    """Return the JSON lines that an example prints, and its log."""
    text = "".join(line + "\n" for line in lines or [])
    done = subprocess.run([str(word) for word in command], input=text, capture_output=True, encoding="utf-8")
    if done.returncode:
        raise RuntimeError(done.stderr)
    return [json.loads(line) for line in done.stdout.split("\n") if line], done.stderr


def _save(kind: Any, folder: Path, tokenizer: Tokenizer, shard: str, dtype: torch.dtype, **settings: Any) -> Path:
    torch.manual_seed(0)
    model = kind.from_config(AutoConfig.for_model(**settings))
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.ndim == 1:  # biases start at 0 and norms at 1, which would hide their absence
                parameter += 0.1 * torch.randn_like(parameter)
    model.to(dtype).save_pretrained(folder, max_shard_size=shard)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def save_encoder(folder: Path, kind: Any = AutoModel, shard: str = "9GB", **settings: Any) -> Path:
    """Save a BERT whose tokens are letters and digits."""
    characters = string.ascii_lowercase + string.digits
    tokens = ["[UNK]", "[CLS]", "[SEP]", *characters, *("##" + character for character in characters)]
    tokenizer = Tokenizer(models.WordPiece({token: i for i, token in enumerate(tokens)}, unk_token="[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    ends = [("[CLS]", 1), ("[SEP]", 2)]
    tokenizer.post_processor = processors.TemplateProcessing(single="[CLS] $A [SEP]", special_tokens=ends)
    return _save(kind, folder, tokenizer, shard, torch.float32, model_type="bert", **settings)


def save_decoder(folder: Path, shard: str = "9GB", dtype: torch.dtype = torch.bfloat16, **settings: Any) -> Path:
    """Save a Llama, or the model_type given, whose first 256 tokens are bytes."""
    tokenizer = Tokenizer(
        models.BPE({byte: i for i, byte in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}, [])
    )
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    return _save(AutoModelForCausalLM, folder, tokenizer, shard, dtype, **{"model_type": "llama", **settings})
