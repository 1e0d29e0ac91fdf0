"""Find ambivalence and hesitancy in recorded answers."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

# ONNX Runtime reports usage to Microsoft unless told not to before it loads.
# Hugging Face's client describes the machine in its requests.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

__version__ = "0.5.0"

if TYPE_CHECKING:
    from demur.api import SAMPLE, analyze, compare, download, load
    from demur.errors import DemurError
    from demur.records import Analysis, Answer, Cue, Moment, Results, Word
    from demur.research import ablate, evaluate, features, submit, train
    from demur.signals.clip import Clip, Sound

__all__ = [
    "SAMPLE",
    "Analysis",
    "Answer",
    "Clip",
    "Cue",
    "DemurError",
    "Moment",
    "Results",
    "Sound",
    "Word",
    "ablate",
    "analyze",
    "compare",
    "download",
    "evaluate",
    "features",
    "load",
    "submit",
    "train",
]

if not TYPE_CHECKING:  # a type checker would take every misspelt name for one of these

    def __getattr__(name: str) -> object:
        """Import on first use, so that `demur --help` loads nothing heavy."""
        if name not in __all__:
            raise AttributeError(f"module 'demur' has no attribute {name!r}")
        modules = ("errors", "records", "signals.clip", "api", "research")
        homes = (import_module(f"demur.{one}") for one in modules)
        return next(getattr(home, name) for home in homes if hasattr(home, name))
