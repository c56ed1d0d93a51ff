"""The tuning file, as Python sees it."""

import json

import pytest
from oracle import assert_attends, make_qkv

import flashcore


def test_a_tuning_file_is_followed_until_another_is_named(tmp_path):
    inputs, path = make_qkv(heads=2, queries=32, keys=128), tmp_path / "tuning.json"
    shapes = {"operation": "attention", "type": "float32", "options": 0, "sizes": [4, 1, 32, 128, 32, 32, 0]}
    entry = {"device": f"cpu {flashcore.devices()[0].hardware}", "kernels": 1, "settings": {"block_keys": 64}}
    path.write_text(json.dumps({"flashcore_tuning": 1, "entries": [entry | {"class": shapes}]}))
    flashcore.use_tuning_file(path)
    assert "by 64 keys" in flashcore.describe_attention(*inputs).detail
    assert_attends(flashcore.attention(*inputs), *inputs)

    path.write_text("{")
    with pytest.raises(ValueError, match="is damaged"):
        flashcore.use_tuning_file(path)
    assert "by 64 keys" not in flashcore.describe_attention(*inputs).detail
    flashcore.use_tuning_file(None)
