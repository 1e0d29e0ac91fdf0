"""Run Whisper's graphs: encode a window, and decode several greedily in step."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from onnxruntime import OrtValue  # type: ignore[import-untyped, unused-ignore]

from demur.compute.sessions import best_device, open_session
from demur.signals.asr.mel import log_mel

# These share each pass of the decoder, which otherwise waits on its weights.
WINDOWS_AT_ONCE = 8
STEPS, STEP_SAMPLES = 1500, 320
# Whisper knows only 30 s, and loops if its sound stops short. But the silence that fills a window
# is all alike, so one step in eight stands for the rest, except at the silence's two ends.
SILENCE_STRIDE, FIRST_SILENT, LAST_SILENT = 8, 16, 4
# The share of the sound's pairs of steps that are not merged.
APART = 1 / 3


@dataclass(frozen=True)
class Encoding:
    """One window: the decoder's inputs, and which of their rows holds each step."""

    parts: dict[str, np.ndarray]
    rows: np.ndarray


@dataclass
class Reading:
    """What was decoded, and for each token and the end, where the timing heads looked."""

    tokens: list[int] = field(default_factory=list)
    looks: list[np.ndarray] = field(default_factory=list)
    log_probability: float = 0


def sampled_steps(samples: int) -> tuple[np.ndarray, np.ndarray]:
    """The steps of a window that are computed, and how many each stands for."""
    last = STEPS - LAST_SILENT
    silent = min(samples // (2 * STEP_SAMPLES) * 2 + FIRST_SILENT, last)
    sampled = np.linspace(silent, last, 2 * math.ceil((last - silent) / (2 * SILENCE_STRIDE)) + 1)
    edges = np.r_[:silent, sampled.round(), last + 1 : STEPS + 1].astype(np.int64)
    return (edges[:-1] + edges[1:]) // 2, np.diff(edges)


def _rows(order: np.ndarray, apart: int) -> np.ndarray:
    """Of the pairs in that order, the first `apart` keep two rows and the rest get one."""
    sizes = np.where(np.arange(len(order)) < apart, 2, 1)
    ends = sizes.cumsum()
    return np.c_[ends - sizes, ends - 1][order.argsort()].ravel()


class Network:
    def __init__(self, folder: Path, threads: int) -> None:
        self.settings = json.loads((folder / "settings.json").read_bytes())
        device = best_device()
        self.device = device.kind, device.number
        self._encoder = open_session(folder / "encoder.onnx", threads, device)
        self.decoder = open_session(folder / "decoder.onnx", threads, device)
        self.past = {one.name: one for one in self.decoder.get_inputs() if "past_" in one.name}
        self.outputs = {one.name for one in self.decoder.get_outputs()}

    def encode(self, sound: np.ndarray) -> Encoding:
        steps, counts = sampled_steps(len(sound))
        apart = max(1, int(APART * len(sound) / (2 * STEP_SAMPLES)))
        given = {
            "mel": log_mel(sound, self.settings["bands"], 2 * len(steps))[None],
            "positions": steps,
            "log_counts": np.log(counts, dtype=np.float32),
            "split": np.array([apart, len(steps) // 2 - apart], np.int64),
        }
        names = (output.name for output in self._encoder.get_outputs())
        parts = dict(zip(names, self._encoder.run(None, given), strict=True))
        return Encoding(parts, _rows(parts.pop("order"), apart))

    def past_after(self, prompt: Sequence[int], heard: Encoding) -> list[np.ndarray]:
        """The decoder's memory of a prompt. In int8, only a lone window can take several tokens."""
        counts, (_, heads, _, size) = heard.parts["counts"], self.past["past_k0"].shape
        past = dict.fromkeys(self.past, np.zeros((1, heads, 0, size), counts.dtype))
        if not prompt:
            return list(past.values())
        given = {
            "tokens": np.array([prompt], np.int64),
            "positions": np.arange(len(prompt), dtype=np.int64),
            "lengths": np.array([counts.size], np.int32),
        }
        present = [name.replace("past", "present") for name in past]
        return self.decoder.run(present, given | past | heard.parts)  # type: ignore[no-any-return]

    def decode(
        self, heard: Sequence[Encoding], prompt: list[int], end: int, budgets: Sequence[int]
    ) -> list[Reading]:
        decoding, readings = Decoding(self, heard, prompt[:-1]), [Reading() for _ in heard]
        logits, looks = decoding.step(prompt[-1:] * len(heard))
        logits[:, self.settings["never_first"]] = -np.inf
        writing, never = dict(enumerate(readings)), np.array(self.settings["never"], int)
        while True:
            logits[:, never] = -np.inf
            chosen = logits[:, : end + 1].argmax(axis=1).tolist()
            for window, reading in list(writing.items()):
                token = chosen[window]
                reading.looks.append(looks[window])
                reading.log_probability -= np.log(
                    np.exp(logits[window] - logits[window, token]).sum()
                )
                if token == end or len(reading.tokens) == budgets[window]:
                    decoding.finish(window)
                    del writing[window]
                else:
                    reading.tokens.append(token)
            if not writing:
                return readings
            logits, looks = decoding.step(chosen)


def _stacked(parts: list[np.ndarray], padding: float) -> np.ndarray:
    """Windows side by side, with the same number of rows."""
    shape = len(parts), *np.max([part.shape[1:] for part in parts], axis=0)
    whole = np.full(shape, padding, parts[0].dtype)
    for place, (part,) in zip(whole, parts, strict=True):
        place[..., : part.shape[-2], :] = part
    return whole


class Decoding:
    """The decoder's state for some windows. It stays on the device."""

    def __init__(
        self, network: Network, heard: Sequence[Encoding], prompt: Sequence[int] = ()
    ) -> None:
        self._network, self._binding, self._done = (
            network,
            network.decoder.io_binding(),
            len(prompt),
        )
        self._lengths = np.array([one.parts["counts"].size for one in heard], np.int32)
        pasts = zip(*(network.past_after(prompt, one) for one in heard), strict=True)
        self._carry_on(
            [OrtValue.ortvalue_from_numpy(np.concatenate(p), *network.device) for p in pasts]
        )
        self._heard = {
            name: OrtValue.ortvalue_from_numpy(
                _stacked([one.parts[name] for one in heard], -np.inf if name == "counts" else 0),
                *network.device,
            )
            for name in heard[0].parts
        }
        for name, value in self._heard.items():
            self._binding.bind_ortvalue_input(name, value)
            if f"kept_{name}" in network.outputs:
                self._binding.bind_ortvalue_output(f"kept_{name}", value)

    def finish(self, window: int) -> None:
        """Spend no more on attending to it."""
        self._lengths[window] = 1

    def step(self, tokens: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Given each window's new token, its logits for the next and where it looks."""
        binding = self._binding
        binding.bind_cpu_input("tokens", np.array(tokens, np.int64)[:, None])
        binding.bind_cpu_input("positions", np.array([self._done], np.int64))
        self._done += 1
        binding.bind_cpu_input("lengths", self._lengths)
        self._network.decoder.run_with_iobinding(binding)
        logits, looks, *rest = binding.get_outputs()
        read = logits.numpy(), looks.numpy()
        self._carry_on(rest[: len(self._network.past)])
        return read

    def _carry_on(self, past: Sequence[Any]) -> None:
        """Outputs come back in the order in which they were first bound."""
        for name in ("logits", "looks"):
            self._binding.bind_output(name)
        for name, value in zip(self._network.past, past, strict=True):
            self._binding.bind_ortvalue_input(name, value)
            self._binding.bind_output(name.replace("past", "present"), *self._network.device)
