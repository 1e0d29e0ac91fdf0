"""Fetch pretrained models, and keep their converted form in the cache."""

import hashlib
import logging
import re
from collections.abc import Callable
from pathlib import Path

from demur.errors import ModelError
from demur.storage import atomically, cache_folder

log = logging.getLogger(__name__)

CONVERSION_VERSION = 1
_FILES = [
    "*.json",
    "merges.txt",
    "vocab.txt",
    "*.model",
    "model.safetensors",
    "model-*.safetensors",
]


def fetch(name: str, key: str) -> Path:
    """The folder of a Hugging Face model. `key` is the recipe key that names it."""
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        # Once a model is here, nothing asks the network about it again.
        held = [try_to_load_from_cache(name, file) for file in ("config.json", "model.safetensors")]
        if not all(isinstance(path, str) for path in held):
            log.info("Downloading %s (once).", name)
            return Path(snapshot_download(name, allow_patterns=_FILES))
        try:
            return Path(snapshot_download(name, allow_patterns=_FILES, local_files_only=True))
        except FileNotFoundError:  # an interrupted download
            return Path(snapshot_download(name, allow_patterns=_FILES))
    except Exception as error:  # the hub client raises its HTTP library's errors as well as its own
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(
            f'cannot get the {key} "{name}" ({cause}). Run `demur download` while online, or '
            f"name another model or a local folder with --set {key}=..."
        ) from error


def identity(name: str) -> str:
    """A model's name or, for a local folder, something that changes when its files do."""
    if not Path(name).is_dir():
        return name
    files = sorted(path for path in Path(name).resolve().iterdir() if path.is_file())
    return str([(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files])


def converted(
    name: str, key: str, convert: Callable[[Path, Path], None], variant: str = ""
) -> Path:
    """The model in CTranslate2's format, converting it on first use."""
    stamp = f"{identity(name)} {variant} {CONVERSION_VERSION}"
    label = re.sub(r"[^\w.-]", "-", Path(name).name)
    target = (
        cache_folder() / "weights" / f"{label}-{hashlib.sha256(stamp.encode()).hexdigest()[:12]}"
    )
    if target.is_dir():
        return target
    from filelock import FileLock

    source = fetch(name, key)
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{target}.lock"):
        if not target.is_dir():
            log.info("Preparing %s for fast use (once).", name)
            with atomically(target) as draft:
                draft.mkdir()
                try:
                    convert(source, draft)
                except (FileNotFoundError, KeyError, TypeError) as error:
                    raise ModelError(f'the {key} "{name}" cannot be used: {error}') from error
    return target
