"""Find ambivalence and hesitancy in recorded answers."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

# ONNX Runtime, which runs the voice detector, reports usage to Microsoft unless told not to
# before it loads. Hugging Face's client describes the machine in its requests.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

__version__ = "0.3.0"

if TYPE_CHECKING:
    from demur.api import SAMPLE, analyze, download, evaluate, load, train
    from demur.errors import DemurError
    from demur.records import Analysis, Answer, Cue, Moment, Results, Word

__all__ = [
    "SAMPLE",
    "Analysis",
    "Answer",
    "Cue",
    "DemurError",
    "Moment",
    "Results",
    "Word",
    "analyze",
    "download",
    "evaluate",
    "load",
    "train",
]


def __getattr__(name: str) -> object:
    """Import on first use, so that `demur --help` loads nothing heavy."""
    if name not in __all__:
        raise AttributeError(f"module 'demur' has no attribute {name!r}")
    return getattr(import_module("demur.api"), name)
