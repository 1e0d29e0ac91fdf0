"""A saved model is a folder: config.json, model.safetensors, a model card and any adapter."""

import hashlib
import json
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path

from safetensors import SafetensorError
from safetensors.numpy import load_file

from demur.errors import InputError, ModelError
from demur.models.base import FORMAT_VERSION, Model, ModelConfig
from demur.models.extensions import check_allowed
from demur.models.migrations import migrate
from demur.models.recipe import KINDS, Recipe
from demur.signals.cache import FEATURE_VERSION, OLDEST_USABLE_FEATURES, Arrays, serialise
from demur.signals.pretrained.adapters import ADAPTER, adapter_file, adapter_identity
from demur.storage import OutputFolder, write_whole

DATA = Path(__file__).parents[1] / "data"
CONFIG, WEIGHTS, CARD = "config.json", "model.safetensors", "README.md"
METRICS_LOG = "metrics.jsonl"
# What a card from before the ledger holds besides its title, version and facts, as a digest.
_CARD_FACTS = re.compile(r"\A# .*|Demur 0\.[12]\.0|^\| [a-z_ ]+ \| `.*` \|\n", re.MULTILINE)
_EARLIER_CARD = "bd07ded7c083fed9"


@contextmanager
def needs_extra(purpose: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModelError(
            f"{purpose} needs {error.name}; install Demur with its [papers] extra"
        ) from error


def model_class(recipe: Recipe) -> type[Model]:
    module, name = recipe.model_class.split(":")
    with needs_extra(f"the recipe {recipe.name}"):
        return getattr(import_module(module), name)  # type: ignore[no-any-return]


def load_model(name: str | Path, allow_code: Collection[str] = ()) -> Model:
    config, weights = read_model(name)
    check_allowed(str(name), config.recipe.imports, allow_code)
    return model_class(config.recipe)(config, weights)


def read_model(name: str | Path) -> tuple[ModelConfig, Arrays]:
    folder = DATA / "default" if name == "default" else Path(name)
    if not (folder / CONFIG).is_file():
        raise ModelError(
            f'no model at "{name}": give "default" or a folder that `demur train` wrote'
        )
    try:
        fields = json.loads((folder / CONFIG).read_bytes())
        if fields["format_version"] > FORMAT_VERSION or fields["feature_version"] > FEATURE_VERSION:
            raise ModelError(f"{name} was saved by a newer Demur; upgrade to open it")
        if fields["feature_version"] < OLDEST_USABLE_FEATURES:
            raise ModelError(f"{name} learnt from measurements that have changed; train it again")
        if fields["recipe"].get("text_adapter"):
            fields["recipe"]["text_adapter"] = _own_adapter(folder)
        config, weights = ModelConfig.model_validate(migrate(fields)), load_file(folder / WEIGHTS)
    except (ValueError, KeyError, TypeError, OSError, SafetensorError, InputError) as error:
        raise ModelError(f"{name} is not a whole Demur model: {error}") from error
    return config, weights


def _own_adapter(folder: Path) -> str:
    """By the name "default" while it is the bundled one, which every worker has."""
    path = str((folder / ADAPTER).resolve())
    return "default" if adapter_identity(path) == adapter_identity("default") else path


def model_folder(path: Path, *, overwrite: bool) -> OutputFolder:
    """A place to save in. Even with `overwrite`, the user's own files are never replaced."""
    folder, names = OutputFolder(path), (CONFIG, WEIGHTS, CARD, ADAPTER, METRICS_LOG)
    if overwrite:
        _adopt_earlier_model(folder)
    elif (path / CONFIG).exists() and (path / WEIGHTS).exists():
        raise InputError(f"{path} already holds a model; choose another --out, or pass --overwrite")
    folder.check(names)
    return folder


def _adopt_earlier_model(folder: OutputFolder) -> None:
    """Demur 0.1 and 0.2 kept no ledger of what they wrote."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        fields = json.loads((folder.path / CONFIG).read_bytes())
        network = fields["recipe"]["network"] if fields["format_version"] == 1 else None
        if network in KINDS and CONFIG not in folder.written:
            for name in (WEIGHTS, *[METRICS_LOG] * (network != "linear"), CONFIG):
                folder.adopt(name)
        card = _CARD_FACTS.sub("", (folder.path / CARD).read_text("utf-8"))
        if hashlib.sha256(card.encode()).hexdigest().startswith(_EARLIER_CARD):
            folder.adopt(CARD)


def save_model(model: Model, folder: Path, card: str) -> None:
    """The config goes last: a folder that has one holds a whole model."""
    config, files = model.config, {WEIGHTS: serialise(model.weights), CARD: card.encode()}
    if config.recipe.adapter:
        files[ADAPTER] = adapter_file(config.recipe.adapter).read_bytes()
        recipe = config.recipe.model_copy(update={"text_adapter": ADAPTER})
        config = config.model_copy(update={"recipe": recipe})
    files[CONFIG] = config.model_dump_json(indent=1).encode() + b"\n"
    for name, content in files.items():
        write_whole(folder / name, content)
