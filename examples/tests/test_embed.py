import json
from pathlib import Path
from typing import Any

import pytest
import torch
from common import TINY, awkward_texts, edit
from huggingface_hub import snapshot_download
from safetensors.torch import load, save_file
from tokenizers import Tokenizer
from transformers import AutoModel, AutoModelForMaskedLM

from bench import folders

TEXTS = ["A packed batch", "", "of texts with 3 lengths, of which this one is cut short " * 12, "and the last"]


def _states(folder: Path, results: list[Any]) -> list[torch.Tensor]:
    model = AutoModel.from_pretrained(folder, dtype=torch.float32)
    with torch.no_grad():
        return [model(torch.tensor([result["ids"]])).last_hidden_state[0] for result in results]


def _assert_embeddings(results: list[Any], want: list[torch.Tensor], tolerance: float = 1e-4) -> None:
    got = torch.tensor([result["embedding"] for result in results])
    torch.testing.assert_close(got, torch.stack(want), rtol=0, atol=tolerance)


def _add_modules(folder: Path, *names: str) -> None:
    modules = [{"path": f"{i}_{name}", "type": f"sentence_transformers.models.{name}"} for i, name in enumerate(names)]
    (folder / "modules.json").write_text(json.dumps(modules))


@pytest.mark.pretrained
def test_minilm(programs: Path, device: str) -> None:
    texts = [text.replace("\n", " ") for text in awkward_texts(300, 12)] + TEXTS + ["word " * 300]
    results, log = folders.run(programs / "embed", "--fetch", folders.ENCODER, "--device", device, lines=texts)
    folder = Path(snapshot_download(folders.ENCODER, allow_patterns=["*.json", "model.safetensors"]))
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)
    for text, result in zip(texts, results, strict=True):
        assert result["ids"] == tokenizer.encode(text).ids, ascii(text)
    assert "cut to the model's 256 tokens" in log
    means = [states.mean(0) for states in _states(folder, results[-30:])]
    _assert_embeddings(results[-30:], [mean / mean.norm() for mean in means])


@pytest.mark.parametrize(
    ("settings", "flags"),
    [
        ({}, []),
        ({"shard": "40KB", "hidden_act": "silu", "layer_norm_eps": 0.1}, ["--batch", 16]),
        ({"kind": AutoModelForMaskedLM, "hidden_size": 36, "max_position_embeddings": 40}, []),
        (folders.MINILM, []),
    ],
    ids=["plain", "sharded", "with a head", "minilm"],
)
def test_folders(programs: Path, device: str, tmp_path: Path, settings: dict[str, Any], flags: list[Any]) -> None:
    folders.save_encoder(tmp_path, **{**TINY, "initializer_range": 0.05, **settings})
    results, _ = folders.run(programs / "embed", tmp_path, *TEXTS, "--device", device, *flags)
    assert len(results) == len(TEXTS)
    _assert_embeddings(results, [states.mean(0) for states in _states(tmp_path, results)])


def test_older_files(programs: Path, tmp_path: Path) -> None:
    """Those of the first BERT name a norm's tensors otherwise, and give the tokenizer no type."""
    want, _ = folders.run(programs / "embed", folders.save_encoder(tmp_path, **TINY), *TEXTS)
    weights = tmp_path / "model.safetensors"
    tensors = load(weights.read_bytes()).items()
    save_file(
        {n.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): t for n, t in tensors}, weights
    )
    model = json.loads((tmp_path / "tokenizer.json").read_text())["model"]
    del model["type"]
    edit(tmp_path / "tokenizer.json", model=model)
    assert folders.run(programs / "embed", tmp_path, *TEXTS)[0] == want


@pytest.mark.parametrize("pooling", [{"pooling_mode_cls_token": True}, {"pooling_mode": "max"}], ids=["cls", "max"])
def test_pooling(programs: Path, tmp_path: Path, pooling: dict[str, Any]) -> None:
    _add_modules(folders.save_encoder(tmp_path, **TINY), "Transformer", "Pooling")
    edit(tmp_path / "1_Pooling/config.json", **pooling)
    edit(tmp_path / "tokenizer_config.json", model_max_length=20)
    results, _ = folders.run(programs / "embed", tmp_path, lines=TEXTS)
    assert max(len(result["ids"]) for result in results) == 20
    states = _states(tmp_path, results)
    _assert_embeddings(results, [rows.amax(0) if "pooling_mode" in pooling else rows[0] for rows in states])


@pytest.mark.parametrize(
    ("file", "changes", "message"),
    [
        ("config.json", {"model_type": "roberta"}, "model_type is roberta"),
        ("config.json", {"hidden_act": "gelu_new"}, "hidden_act is gelu_new"),
        ("config.json", {"position_embedding_type": "relative_key"}, "position_embedding_type is relative_key"),
        ("config.json", {"num_attention_heads": 0}, "num_attention_heads is 0"),
        ("config.json", {"num_hidden_layers": 3}, "no tensor named encoder.layer.2"),
        ("config.json", {"intermediate_size": 8}, r"has shape \[104 64\]"),
        ("1_Pooling/config.json", {"pooling_mode": "lasttoken"}, "is lasttoken"),
        ("config_sentence_transformers.json", {"default_prompt_name": "query"}, "default_prompt_name is query"),
        ("tokenizer.json", {"normalizer": {"type": "Precompiled"}}, "normalizer is Precompiled"),
        ("tokenizer.json", {"pre_tokenizer": {"type": "Metaspace"}}, "pre_tokenizer is Metaspace"),
    ],
)
def test_refusals(programs: Path, tmp_path: Path, file: str, changes: dict[str, Any], message: str) -> None:
    _add_modules(folders.save_encoder(tmp_path, **TINY), "Transformer", "Pooling")
    edit(tmp_path / "1_Pooling/config.json", pooling_mode="mean")
    edit(tmp_path / file, **changes)
    with pytest.raises(RuntimeError, match=message):
        folders.run(programs / "embed", tmp_path, "text")


def test_other_modules_and_missing_files(programs: Path, tmp_path: Path) -> None:
    with pytest.raises(RuntimeError, match="has no config.json"):
        folders.run(programs / "embed", tmp_path, "text")
    _add_modules(folders.save_encoder(tmp_path, **TINY), "Transformer", "Dense")
    with pytest.raises(RuntimeError, match="module is sentence_transformers.models.Dense"):
        folders.run(programs / "embed", tmp_path, "text")
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(RuntimeError, match="neither model.safetensors nor"):
        folders.run(programs / "embed", tmp_path, "text")
