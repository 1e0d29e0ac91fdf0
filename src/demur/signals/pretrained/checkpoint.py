"""Read a Hugging Face checkpoint without PyTorch."""

import json
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
import numpy as np
from safetensors import safe_open

from demur.signals.pretrained.hub import weight_files


class Checkpoint:
    """The tensors of one checkpoint, read one at a time."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.changed: dict[str, np.ndarray] = {}
        self.config: dict[str, Any] = json.loads((folder / "config.json").read_bytes())
        paths = weight_files(folder)
        if not paths[0].is_file() and any(folder.glob("pytorch_model*.bin")):
            raise ValueError(
                "its weights are only in PyTorch's .bin format. Load it with transformers, write "
                "it and its tokenizer to a folder with save_pretrained, and name that folder"
            )
        for path in (*paths, folder / "tokenizer.json"):
            if not path.is_file():
                raise FileNotFoundError(f"it has no {path.name}")
        files: list[Any] = [safe_open(path, "numpy") for path in paths]
        self._file_of = {key: file for file in files for key in file.keys()}  # noqa: SIM118
        # Task heads wrap the base model under its type's name; old BERTs say gamma and beta.
        self._keys = {
            key.removeprefix("model.")
            .removeprefix("roberta.")
            .removeprefix("bert.")
            .replace(".gamma", ".weight")
            .replace(".beta", ".bias"): key
            for key in self._file_of
        }

    def __getitem__(self, name: str) -> np.ndarray:
        if name in self.changed:
            return self.changed[name]
        key = self._keys[name]
        return np.asarray(self._file_of[key].get_tensor(key), np.float32)

    def __contains__(self, name: str) -> bool:
        return name in self._keys
