"""Frozen Hugging Face encoders, for the papers' recipes."""

import json
from collections.abc import Sequence
from pickle import UnpicklingError
from threading import Lock
from typing import Any

import numpy as np
import torch
import transformers
from safetensors import SafetensorError

from demur.compute.batching import together
from demur.compute.runtime import load_once, runtime
from demur.compute.torch_device import device, fast_dtype
from demur.errors import ModelError
from demur.inputs.recording import RATE
from demur.signals.pretrained.hub import fetch

MOST_TOKENS = 512
TOKENS_AT_ONCE = 4096
PADDING_ALLOWED = 1.3


def load_pretrained(kind: Any, name: str, key: str, **options: Any) -> Any:
    folder = fetch(name, key)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return kind.from_pretrained(folder, **options)
    except (
        OSError,
        ValueError,
        ImportError,
        RuntimeError,
        SafetensorError,
        UnpicklingError,
    ) as error:
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(f'the {key} "{name}" cannot be used: {cause}') from error


def load_network(kind: Any, name: str, key: str) -> Any:
    where = device()
    network, report = load_pretrained(
        kind, name, key, dtype=fast_dtype(where), weights_only=True, output_loading_info=True
    )
    # transformers fills missing weights with noise, which would pass for features.
    unused = ("pooler", "masked_spec_embed")
    if missing := [k for k in report["missing_keys"] if not any(part in k for part in unused)]:
        raise ModelError(f'the {key} "{name}" lacks trained weights, such as {min(missing)}')
    return network.to(where).eval()


def _run(network: Any, inputs: Any, **options: Any) -> Any:
    moved = {
        name: value.to(network.device, network.dtype if value.is_floating_point() else None)
        for name, value in inputs.items()
    }
    with torch.inference_mode():
        return network(**moved, **options)


def _array(tensor: torch.Tensor) -> np.ndarray:
    return tensor.float().cpu().numpy()


class TextEncoder:
    """A classifier gives its embedding and its logits in the same pass."""

    def __init__(self, name: str, key: str, classifies: bool) -> None:
        auto = (
            transformers.AutoModelForSequenceClassification
            if classifies
            else transformers.AutoModel
        )
        self._network = load_network(auto, name, key)
        self._tokenizer = load_pretrained(transformers.AutoTokenizer, name, key)
        self._tokenizer.pad_token = self._tokenizer.pad_token or self._tokenizer.eos_token
        self._tokenizing = Lock()
        config = self._network.config
        self._limit = min(MOST_TOKENS, getattr(config, "max_position_embeddings", MOST_TOKENS) - 2)
        self.width: int = config.hidden_size
        self.labels: list[str] = (
            [config.id2label[i] for i in range(config.num_labels)] if classifies else []
        )

    def __call__(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Masked-mean, L2-normalised embeddings, and logits. An empty text gives NaN.

        Overlapping windows often hold the same words, which are encoded once. A text past the
        encoder's limit goes in parts, and counts whole.
        """
        distinct = list(dict.fromkeys(text for text in texts if text))
        sums = np.zeros((len(distinct) + 1, self.width + len(self.labels)), np.float32)
        sizes = np.zeros(len(distinct) + 1, np.float32)
        if distinct:
            with self._tokenizing:
                encoded = self._tokenizer(
                    distinct,
                    truncation=True,
                    max_length=self._limit,
                    return_overflowing_tokens=True,
                )
            parts, owners = encoded["input_ids"], np.array(encoded["overflow_to_sample_mapping"])
            lengths = np.array([len(part) for part in parts], np.float32)
            torch.set_num_threads(runtime().threads)
            # One answer's windows keep a processor busy. A GPU takes several answers' at once.
            on_cpu = self._network.device.type == "cpu"
            values = self._encode_all(parts) if on_cpu else together(self._encode_all, parts)
            np.add.at(sums, owners, np.array(values) * lengths[:, None])
            np.add.at(sizes, owners, lengths)
        sizes[-1] = np.nan
        row_of = {text: row for row, text in enumerate(distinct)}
        means = (sums / sizes[:, None])[[row_of.get(text, -1) for text in texts]]
        embeddings, logits = means[:, : self.width], means[:, self.width :]
        return embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True), logits

    def _encode_all(self, parts: list[list[int]]) -> list[np.ndarray]:
        rows: dict[int, np.ndarray] = {}
        for batch in _batches([len(part) for part in parts]):
            rows.update(zip(batch, self._encode([parts[index] for index in batch]), strict=True))
        return [rows[index] for index in range(len(parts))]

    def _encode(self, parts: list[list[int]]) -> np.ndarray:
        longest = max(map(len, parts))
        padding = self._tokenizer.pad_token_id
        ids = torch.tensor([part + [padding] * (longest - len(part)) for part in parts])
        mask = torch.arange(longest) < torch.tensor([len(part) for part in parts])[:, None]
        inputs = {"input_ids": ids, "attention_mask": mask.long()}
        output = _run(self._network, inputs, output_hidden_states=bool(self.labels))
        states = output.hidden_states[-1] if self.labels else output.last_hidden_state
        kept = mask.numpy()[..., None]
        means = (_array(states) * kept).sum(axis=1) / kept.sum(axis=1)
        return np.hstack([means, _array(output.logits)]) if self.labels else means


def _batches(lengths: Sequence[int]) -> list[list[int]]:
    """Group texts of like length, so that little work goes into padding."""
    batches: list[list[int]] = []
    for index in np.argsort(lengths).tolist():
        last = batches[-1] if batches else []
        padded = lengths[index] * (len(last) + 1)
        real = lengths[index] + sum(lengths[other] for other in last)
        if last and padded <= min(TOKENS_AT_ONCE, max(PADDING_ALLOWED * real, real + 64)):
            last.append(index)
        else:
            batches.append([index])
    return batches


class SpeechEncoder:
    """wav2vec2, HuBERT, WavLM and their kin, or the encoder of a Whisper."""

    def __init__(self, name: str) -> None:
        network = load_network(transformers.AutoModel, name, "speech_encoder")
        self._network = network.get_encoder() if network.config.is_encoder_decoder else network
        self._extractor = load_pretrained(transformers.AutoFeatureExtractor, name, "speech_encoder")
        self.width: int = network.config.hidden_size

    def __call__(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The time and the state of each frame."""
        padded = np.pad(samples, (0, max(0, RATE // 10 - len(samples))))
        inputs = self._extractor(padded, sampling_rate=RATE, return_tensors="pt")
        torch.set_num_threads(runtime().threads)
        states = _array(_run(self._network, inputs).last_hidden_state[0])
        seconds = getattr(self._extractor, "n_samples", len(padded)) / RATE  # Whisper pads to 30 s
        return (np.arange(len(states)) + 0.5) * seconds / len(states), states


@load_once
def load_text_encoder(name: str, key: str, classifies: bool) -> TextEncoder:
    return TextEncoder(name, key, classifies)


@load_once
def load_speech_encoder(name: str) -> SpeechEncoder:
    return SpeechEncoder(name)


class VisionEncoder:
    """A ViT, the image half of a CLIP, or a convolutional network."""

    def __init__(self, name: str) -> None:
        network = load_network(transformers.AutoModel, name, "vision_encoder")
        self._network = getattr(network, "vision_model", network)
        # transformers' image processors need torchvision, for what is only a resize and a scale.
        path = fetch(name, "vision_encoder") / "preprocessor_config.json"
        settings = json.loads(path.read_bytes()) if path.is_file() else {}
        size = (
            settings.get("crop_size")
            or settings.get("size")
            or getattr(self._network.config, "image_size", 224)
        )
        self._size: int = min(size.values()) if isinstance(size, dict) else size
        self._mean, self._spread = (
            torch.tensor(settings.get(key, [0.5] * 3))[:, None, None]
            for key in ("image_mean", "image_std")
        )
        try:
            self.width: int = self([np.zeros((self._size, self._size, 3), np.uint8)]).shape[1]
        except (TypeError, ValueError) as error:
            raise ModelError(f'the vision_encoder "{name}" does not take images') from error

    def __call__(self, images: Sequence[np.ndarray]) -> np.ndarray:
        """A vector for each RGB image."""
        pixels = torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2) / 255
        pixels = torch.nn.functional.interpolate(pixels, self._size, mode="bicubic", antialias=True)
        inputs = {"pixel_values": (pixels.clamp(0, 1) - self._mean) / self._spread}
        torch.set_num_threads(runtime().threads)
        output = _run(self._network, inputs)
        # A plain ViT's pooler is a task layer that most checkpoints lack.
        plain = self._network.config.model_type in {"vit", "deit"}
        pooled = None if plain else getattr(output, "pooler_output", None)
        return _array(output.last_hidden_state[:, 0] if pooled is None else pooled.flatten(1))


@load_once
def load_vision_encoder(name: str) -> VisionEncoder:
    return VisionEncoder(name)
