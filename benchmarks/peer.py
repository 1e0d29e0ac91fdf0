"""faster-whisper, for the benchmarks to compare with."""

import sys
from functools import cache, partial
from pathlib import Path

import tuned_peer
from demur.compute.hardware import cores
from demur.signals.pretrained.hub import fetch
from demur.storage import cache_folder


@cache
def folder(size):
    """Converted by CTranslate2's own converter."""
    target = cache_folder() / "benchmarks" / f"whisper-{size}"
    if not (target / "tokenizer.json").exists():
        from ctranslate2.converters import TransformersConverter

        source = fetch(f"openai/whisper-{size}", "transcriber")
        converter = TransformersConverter(str(source), copy_files=["tokenizer.json"])
        converter.convert(str(target), quantization="int8", force=True)
    return str(target)


def command(paths):
    return [sys.executable, Path(tuned_peer.__file__), folder("base"), *paths]


def words(paths, size="base"):
    transcribe = partial(tuned_peer.transcribe, folder(size), cores())
    return [transcribe(str(path)).split() for path in paths]
