"""Checkpoints as they are published, and a hub cache as other programs leave it."""

import json
import shutil
from dataclasses import replace
from functools import partial

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers as hf
from safetensors.torch import load_file

from demur.errors import ModelError
from demur.signals.asr.whisper import Whisper
from demur.signals.pretrained.encoders import TextEncoder
from demur.signals.pretrained.hub import fetch, whisper_folder

WHISPER = "openai/whisper-base"


def save_whisper(folder, dtype=torch.float32, **options):
    """Two layers of two heads, with weights that bfloat16 holds exactly."""
    torch.manual_seed(0)
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 16}
    keys = {f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in sizes.items()}
    model = hf.WhisperForConditionalGeneration(hf.WhisperConfig(d_model=16, **keys))
    model.bfloat16().to(dtype).save_pretrained(folder, **options)
    for name in ("tokenizer.json", "preprocessor_config.json", "generation_config.json"):
        shutil.copyfile(fetch(WHISPER, "transcriber") / name, folder / name)
    return folder


def to_bin(folder):
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()


def test_shards_and_bfloat16_convert_to_the_same_model(tmp_path):
    plain = save_whisper(tmp_path / "plain")
    other = save_whisper(tmp_path / "other", torch.bfloat16, max_shard_size="40KB")
    shards = sorted(other.glob("*.safetensors"))
    assert len(shards) > 2
    first, second = (whisper_folder(str(one)) / "decoder.weights" for one in (plain, other))
    assert first.read_bytes() == second.read_bytes()
    shards[1].unlink()
    with pytest.raises(ModelError, match=f"no {shards[1].name}"):
        whisper_folder(str(other))


@pytest.mark.parametrize(
    ("listed", "used"),
    [
        ([[0, 1]], [[0, 1]]),
        ([[0, 1], [5, 1]], [[1, 0], [1, 1]]),
        ([[1, 7]], [[1, 0], [1, 1]]),
        (None, [[1, 0], [1, 1]]),
    ],
)
def test_words_are_timed_whatever_heads_are_listed(listed, used, tmp_path):
    settings = save_whisper(tmp_path) / "generation_config.json"
    settings.unlink()
    if listed:
        settings.write_text(json.dumps({"alignment_heads": listed}))
    folder = whisper_folder(str(tmp_path))
    assert json.loads((folder / "settings.json").read_bytes())["timing_heads"] == used
    whisper = Whisper(folder, 1)
    (heard,) = whisper.hear([np.zeros(16_000, np.float32)])
    (reading,) = whisper._network.decode([heard.encoding], [0], whisper._vocabulary.end, [2])
    words = whisper._timed_words(replace(reading, tokens=[286, 1792], log_probability=0), heard)
    assert [(word.text, 0 <= word.end <= 1) for word in words] == [("I", True), ("walk", True)]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (to_bin, r"\.bin format"),
        (lambda folder: (folder / "tokenizer.json").unlink(), r"no tokenizer\.json"),
        (lambda folder: (folder / "model.safetensors").write_text("a pointer"), "header"),
    ],
)
def test_a_transcriber_that_cannot_be_used_is_refused_by_name(spoil, cause, tmp_path):
    spoil(save_whisper(tmp_path / "mine"))
    with pytest.raises(ModelError, match=f'transcriber ".*mine" cannot be used: .*{cause}'):
        whisper_folder(str(tmp_path / "mine"))


def test_the_papers_encoders_load_from_bin_and_name_a_damaged_one(tiny, tmp_path):
    to_bin(shutil.copytree(tiny["mpnet"], tmp_path / "m"))
    ours, theirs = (
        TextEncoder(str(name), "text_encoder", False)(["I walk."])[0]
        for name in (tmp_path / "m", tiny["mpnet"])
    )
    assert (ours == theirs).all()
    (tmp_path / "m/pytorch_model.bin").write_text("version 1 of a pointer")
    with pytest.raises(ModelError, match=r"text_encoder .* cannot be used"):
        TextEncoder(str(tmp_path / "m"), "text_encoder", False)


def test_what_another_program_left_out_of_the_hubs_cache_is_fetched_once(tmp_path, monkeypatch):
    whole = fetch(WHISPER, "transcriber")
    repository = tmp_path / whole.parents[1].name
    shutil.copytree(whole.parents[1] / "refs", repository / "refs")
    snapshot = repository / "snapshots" / whole.name
    snapshot.mkdir(parents=True)
    for name in ("config.json", "generation_config.json", "model.safetensors"):
        (snapshot / name).symlink_to(whole / name)
    download, offline = partial(huggingface_hub.snapshot_download, cache_dir=tmp_path), []
    monkeypatch.setattr(
        huggingface_hub,
        "snapshot_download",
        lambda *name, **keys: offline.append(keys["local_files_only"]) or download(*name, **keys),
    )
    for _ in range(2):
        assert (fetch(WHISPER, "transcriber") / "tokenizer.json").is_file()
    assert offline == [True, False, True]
