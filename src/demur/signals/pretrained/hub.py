"""Fetch pretrained models, and keep their converted form in the cache."""

import hashlib
import json
import logging
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from safetensors import SafetensorError

from demur.compute.sessions import best_device
from demur.errors import ModelError
from demur.signals.cache import file_digest
from demur.signals.pretrained.adapters import adapter_file, adapter_identity
from demur.storage import cache_folder

log = logging.getLogger(__name__)

CONVERSION_VERSION = 6
SOURCE = "converted-from.json"
_SMALL_FILES = ["*.json", "*.jinja", "merges.txt", "vocab.txt", "*.model"]
# The papers' encoders predate safetensors. transformers reads their tensors without running code.
_WEIGHTS = (
    ["model.safetensors", "model-*.safetensors", "model.safetensors-*"],
    ["pytorch_model.bin", "pytorch_model-*.bin"],
)
# What each kind of model needs besides its config and weights: one file of each list.
_PREPROCESSOR = ["preprocessor_config.json"]
_COMPANIONS = {
    "transcriber": [["tokenizer.json"], ["generation_config.json"], _PREPROCESSOR],
    "speech_encoder": [_PREPROCESSOR],
    "vision_encoder": [_PREPROCESSOR],
}
_TEXT_COMPANIONS = [["tokenizer.json", "vocab.json", "vocab.txt", "*.model"]]


def weight_files(folder: Path, whole: str = "model.safetensors") -> list[Path]:
    """The one file, or the shards that its index lists. They need not be there."""
    index = folder / f"{whole}.index.json"
    if (folder / whole).is_file() or not index.is_file():
        return [folder / whole]
    shards = json.loads(index.read_bytes())["weight_map"].values()
    return [folder / name for name in sorted(set(shards))]


def _has_any(folder: Path, patterns: list[str]) -> bool:
    return any(any(folder.glob(pattern)) for pattern in patterns)


def _is_whole(folder: Path, key: str) -> bool:
    """Other programs share the hub's cache, and fetch only the files that they need."""
    needed = [["config.json"], *_COMPANIONS.get(key, _TEXT_COMPANIONS)]
    return all(_has_any(folder, patterns) for patterns in needed) and any(
        all(path.is_file() for path in weight_files(folder, whole)) for whole, *_ in _WEIGHTS
    )


def fetch(name: str, key: str, *, reads_bin: bool = True) -> Path:
    """The folder of a Hugging Face model. `key` is the recipe key that names it."""
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import snapshot_download

    formats = _WEIGHTS if reads_bin else _WEIGHTS[:1]

    def snapshot(*, offline: bool) -> Path | None:
        for weights in formats:
            files = _SMALL_FILES + weights
            folder = Path(snapshot_download(name, allow_patterns=files, local_files_only=offline))
            if _has_any(folder, weights):
                return folder
        return None

    advice = f"name another model or a local folder with --set {key}=..."
    with from_the_hub(f'the {key} "{name}"', advice):
        # Once a model is here, nothing asks the network about it again.
        with suppress(FileNotFoundError):
            if (folder := snapshot(offline=True)) and _is_whole(folder, key):
                return folder
        log.info("Downloading %s (once).", name)
        if folder := snapshot(offline=False):
            return folder
        raise FileNotFoundError(f"it has no {' or '.join(whole for whole, *_ in formats)}")


@contextmanager
def from_the_hub(what: str, advice: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub client raises its HTTP library's errors as well as its own
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(
            f"cannot get {what} ({cause}). Run `demur download` while online, or {advice}"
        ) from error


def identity(name: str) -> str:
    """A model's name or, for a local file or folder, something that changes when it does."""
    place = Path(name).resolve()
    if not place.exists():
        return name
    files = sorted(filter(Path.is_file, place.iterdir())) if place.is_dir() else [place]
    return str([(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files])


def revision(folder: Path) -> dict[str, str]:
    """The SHA-256 of a model's weights and, if it came from the hub, its commit."""
    if (folder / SOURCE).is_file():
        return json.loads((folder / SOURCE).read_bytes())  # type: ignore[no-any-return]
    formats = (weight_files(folder, whole) for whole, *_ in _WEIGHTS)
    files = [path.resolve() for path in next((f for f in formats if f[0].is_file()), [])]
    # The hub's cache names a large file by that digest.
    digests = [p.name if re.fullmatch("[0-9a-f]{64}", p.name) else file_digest(p) for p in files]
    commit = {"commit": folder.name} if folder.parent.name == "snapshots" else {}
    return {"sha256": " ".join(digests)} | commit


def converted(
    name: str, key: str, convert: Callable[[Path, Path, str], None], variant: str = ""
) -> Path:
    """The model as ONNX graphs for the device in use, converting it on first use."""
    number_format = best_device().number_format
    stamp = f"{identity(name)} {variant} {number_format} {CONVERSION_VERSION}"
    label = re.sub(r"[^\w.-]", "-", Path(name).name)
    target = (
        cache_folder() / "weights" / f"{label}-{hashlib.sha256(stamp.encode()).hexdigest()[:12]}"
    )
    if target.is_dir():
        return target
    from filelock import FileLock

    source = fetch(name, key, reads_bin=False)
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{target}.lock"):
        if not target.is_dir():
            log.info("Preparing %s for fast use (once).", name)
            # Always the same name, so that what a killed conversion left is cleared away.
            draft = target.with_name(f".{target.name}")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            try:
                convert(source, draft, number_format)
            except (FileNotFoundError, KeyError, TypeError, ValueError, SafetensorError) as error:
                cause = f"it lacks {error}" if isinstance(error, KeyError) else error
                raise ModelError(f'the {key} "{name}" cannot be used: {cause}') from error
            (draft / SOURCE).write_text(json.dumps(revision(source)))
            draft.rename(target)
    return target


def whisper_folder(name: str) -> Path:
    def convert(source: Path, target: Path, number_format: str) -> None:
        from demur.signals.asr.graphs import convert_whisper

        convert_whisper(source, target, number_format)

    return converted(name, "transcriber", convert)


def word_encoder_folder(name: str, layers: int | None, centred: bool, adapter: str | None) -> Path:
    def convert(source: Path, target: Path, number_format: str) -> None:
        from demur.signals.pretrained.conversion import convert_text_encoder

        file = adapter_file(adapter) if adapter else None
        convert_text_encoder(source, target, number_format, layers, centred, file)

    variant = f"layers={layers}" + " centred" * centred + (adapter_identity(adapter) or "")
    return converted(name, "text_encoder", convert, variant)
