"""A fine-tuning of the text encoder: a low-rank change to its layers, and a score for words."""

from functools import cache
from pathlib import Path

from demur.errors import ModelError
from demur.signals.cache import file_digest

ADAPTER = "adapter.safetensors"
BUNDLED = Path(__file__).parents[2] / "data" / "default" / ADAPTER


def adapter_file(name: str) -> Path:
    """`name` is "default" or a file."""
    path = BUNDLED if name == "default" else Path(name)
    if not path.is_file():
        raise ModelError(f"the text_adapter {path} is missing; it belongs with its model")
    return path


def adapter_identity(name: str | None) -> str | None:
    """The same for every copy of an adapter, so that models built on one share its encoder."""
    if name is None:
        return None
    path = adapter_file(name)
    return _digest(path, path.stat().st_mtime_ns)


@cache
def _digest(path: Path, _changed: int) -> str:
    return file_digest(path)
