import shutil
from pathlib import Path
from typing import Any

import pytest
import torch
from common import TINY, awkward_texts, edit
from huggingface_hub import snapshot_download
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors, trainers
from transformers import AutoModelForCausalLM, AutoTokenizer

from bench import folders

SMALL = {**TINY, "num_key_value_heads": 2, "initializer_range": 0.15, "max_position_embeddings": 4096}
PROMPT = "A prompt that is longer than one chunk, so that the second part meets a cache. " * 4
LLAMA3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
LLAMA3_SCALING = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}


def _generate(programs: Path, model: object, prompt: str, *flags: object) -> Any:
    return folders.run(programs / "generate", "--json", *flags, "--", model, prompt)[0][0]


def _scores(folder: Path, reply: Any) -> torch.Tensor:
    """Give Transformers the reply's tokens, and return its float32 scores for each of them in turn."""
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    with torch.no_grad():
        return torch.as_tensor(
            model(torch.tensor([reply["prompt"] + reply["ids"][:-1]])).logits[0, -len(reply["ids"]) :]
        )


@pytest.fixture(scope="module")
def smollm2() -> Path:
    return Path(snapshot_download(folders.DECODER, allow_patterns=["*.json", "model.safetensors"]))


@pytest.mark.pretrained
def test_smollm2(programs: Path, device: str, smollm2: Path) -> None:
    question = "Why is the sky blue? Give 3 reasons."
    dtype = "stored" if device == "cpu" else "float32"  # the CPU always computes in float32
    flags = "--fetch", "--endless", "--tokens", 64, "--device", device, "--dtype", dtype
    reply = _generate(programs, folders.DECODER, question, *flags)
    tokenizer: Any = AutoTokenizer.from_pretrained(smollm2)
    chat = tokenizer.apply_chat_template([{"role": "user", "content": question}], add_generation_prompt=True)
    assert reply["prompt"] == chat["input_ids"]
    assert len(reply["ids"]) == 64
    assert reply["ids"] == _scores(smollm2, reply).argmax(1).tolist()
    assert reply["text"] == tokenizer.decode(reply["ids"])


def _assert_same_ids(programs: Path, folder: Path) -> None:
    text = "".join(awkward_texts(300, 12))
    reply = _generate(programs, folder, text, "--raw", "--tokens", 1)
    assert reply["prompt"] == Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text).ids


@pytest.mark.pretrained
def test_smollm2_tokenizer(programs: Path, smollm2: Path, tmp_path: Path) -> None:
    folders.save_decoder(tmp_path, **{**SMALL, "vocab_size": 49152, "max_position_embeddings": 20000})
    shutil.copyfile(smollm2 / "tokenizer.json", tmp_path / "tokenizer.json")
    _assert_same_ids(programs, tmp_path)


def test_tokenizer_with_lookahead(programs: Path, tmp_path: Path) -> None:
    """Go's regexp cannot compile the pattern of Llama 3 and Qwen."""
    folders.save_decoder(tmp_path, **{**SMALL, "vocab_size": 600, "max_position_embeddings": 20000})
    tokenizer = Tokenizer(models.BPE(ignore_merges=True))
    tokenizer.normalizer = normalizers.NFC()
    split = pre_tokenizers.Split(Regex(LLAMA3_PATTERN), "isolated")
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = to_bytes  # so that training finds merges across what the pattern splits
    trainer = trainers.BpeTrainer(vocab_size=600, special_tokens=["<|im_start|>"], show_progress=False)
    tokenizer.train_from_iterator(awkward_texts(300, 12), trainer)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, to_bytes])
    start = processors.TemplateProcessing(single="<|im_start|> $A", special_tokens=[("<|im_start|>", 0)])
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), start])
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    _assert_same_ids(programs, tmp_path)


@pytest.mark.parametrize(
    ("settings", "older_config"),
    [
        ({"tie_word_embeddings": True}, {}),
        ({"shard": "40KB", "dtype": torch.float32, "attention_bias": True, "mlp_bias": True, "head_dim": 24}, {}),
        ({"model_type": "qwen2", "dtype": torch.float16, "hidden_act": "gelu"}, {}),
        ({"rope_parameters": {**LLAMA3_SCALING, "rope_theta": 500.0, "original_max_position_embeddings": 64}}, {}),
        ({}, {"rope_parameters": None, "rope_theta": 500.0, "rope_scaling": {"type": "linear", "factor": 4.0}}),
        ({}, {"rope_parameters": None, "rope_scaling": {"type": "yarn", "factor": 4.0}}),
        ({}, {"rope_parameters": None, "rope_scaling": {"type": "dynamic", "factor": 4.0}}),
    ],
    ids=["tied", "sharded with biases", "qwen2", "llama3", "linear", "yarn", "dynamic"],
)
def test_folders(
    programs: Path, device: str, tmp_path: Path, settings: dict[str, Any], older_config: dict[str, Any]
) -> None:
    folders.save_decoder(tmp_path, **{**SMALL, **settings})
    edit(tmp_path / "config.json", **older_config)
    reply = _generate(programs, tmp_path, PROMPT, "--endless", "--tokens", 64, "--device", device, "--dtype", "float32")
    assert len(reply["ids"]) == 64
    assert reply["ids"] == _scores(tmp_path, reply).argmax(1).tolist()


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_half_precision(programs: Path, device: str, tmp_path: Path, dtype: str) -> None:
    """Rounding may change a close choice. The scores spread by about 1, and the best is some 3 above the mean."""
    folders.save_decoder(tmp_path, **SMALL)
    reply = _generate(programs, tmp_path, PROMPT, "--endless", "--tokens", 64, "--device", device, "--dtype", dtype)
    scores = _scores(tmp_path, reply)
    assert (scores.amax(1) - scores[range(64), reply["ids"]]).max() < 0.1


def test_generation_settings(programs: Path, tmp_path: Path) -> None:
    folders.save_decoder(tmp_path, **SMALL)
    plain = _generate(programs, tmp_path, PROMPT, "--endless", "--tokens", 40)
    edit(tmp_path / "generation_config.json", repetition_penalty=3.0, eos_token_id=None, suppress_tokens=[])
    reply = _generate(programs, tmp_path, PROMPT, "--endless", "--tokens", 40)
    model: Any = AutoModelForCausalLM.from_pretrained(tmp_path)
    wanted = model.generate(torch.tensor([reply["prompt"]]), max_new_tokens=40, do_sample=False, eos_token_id=None)
    assert reply["ids"] == wanted[0, -40:].tolist() != plain["ids"]
    edit(tmp_path / "generation_config.json", no_repeat_ngram_size=2)
    with pytest.raises(RuntimeError, match="no_repeat_ngram_size is 2"):
        _generate(programs, tmp_path, PROMPT)


def test_ends(programs: Path, tmp_path: Path) -> None:
    folders.save_decoder(tmp_path, **{**SMALL, "max_position_embeddings": 20})
    ids = _generate(programs, tmp_path, "Hello", "--endless")["ids"]
    assert len(ids) == 15
    edit(tmp_path / "generation_config.json", eos_token_id=[1000, ids[3]])
    assert _generate(programs, tmp_path, "Hello")["ids"] == ids[: ids.index(ids[3]) + 1]


@pytest.mark.parametrize(
    ("changes", "prompt", "message"),
    [
        ({"model_type": "gemma2"}, "Hello", "model_type is gemma2"),
        ({"use_sliding_window": True}, "Hello", "use_sliding_window is true"),
        ({"quantization_config": {"bits": 4}}, "Hello", "quantization_config"),
        ({"rope_parameters": {"rope_type": "longrope"}}, "Hello", "rope_type is longrope"),
        ({"rope_parameters": {"rope_type": "unheard"}}, "Hello", 'rope_type "unheard"'),
        ({"num_key_value_heads": -2}, "Hello", "k_proj.weight has shape"),
        ({"max_position_embeddings": 5}, "Hello", "the prompt has 5 tokens; 1 to 4"),
        ({}, "", "the prompt has 0 tokens"),
    ],
)
def test_refusals(programs: Path, tmp_path: Path, changes: dict[str, Any], prompt: str, message: str) -> None:
    edit(folders.save_decoder(tmp_path, **SMALL) / "config.json", **changes)
    with pytest.raises(RuntimeError, match=message):
        _generate(programs, tmp_path, prompt)
