"""Run Whisper's graphs: encode a window, and decode several greedily in step."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from onnxruntime import OrtValue  # type: ignore[import-untyped, unused-ignore]

from demur.compute.sessions import best_device, open_session
from demur.signals.asr.loops import is_stuck
from demur.signals.asr.mel import log_mel

# These share each pass of the decoder, which otherwise waits on its weights.
WINDOWS_AT_ONCE = 8
STEPS, STEP_SAMPLES = 1500, 320
# Whisper knows only 30 s, and loops if its sound stops short. But the silence that fills a window
# is all alike, so one step in eight stands for the rest, except at the silence's two ends.
SILENCE_STRIDE, FIRST_SILENT, LAST_SILENT = 8, 16, 4
# The share of the sound's pairs of steps that are not merged. With fewer, real talk loses words.
APART = 0.5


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
    return np.c_[ends - sizes, ends - 1][order.argsort()].ravel()  # type: ignore[no-any-return]


class Network:
    def __init__(self, folder: Path, threads: int) -> None:
        self.settings = json.loads((folder / "settings.json").read_bytes())
        device = best_device()
        self.device = device.kind, device.number
        self._encoder = open_session(folder / "encoder.onnx", threads, device)
        self.decoder = open_session(folder / "decoder.onnx", threads, device)
        self._past = [one for one in self.decoder.get_inputs() if one.name.startswith("past_")]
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

    def prompted(self, heard: Encoding, prompt: Sequence[int]) -> dict[str, np.ndarray]:
        """With its memory of a prompt. In int8, only a lone window can take several tokens."""
        counts, (_, heads, _, size) = heard.parts["counts"], self._past[0].shape
        past = {one.name: np.zeros((1, heads, 0, size), counts.dtype) for one in self._past}
        if prompt:
            lengths = {"lengths": np.array([counts.size], np.int32)}
            given = _written([prompt], 0) | lengths | past | heard.parts
            past = dict(
                zip(past, self.decoder.run([f"kept_{n}" for n in past], given), strict=True)
            )
        return past | heard.parts

    def decode(
        self, heard: Sequence[Encoding], prompt: list[int], end: int, budgets: Sequence[int]
    ) -> list[Reading]:
        decoding = Decoding(self, heard, prompt[:-1], max(budgets) + 1)
        readings = [Reading() for _ in heard]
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
                if (
                    token == end
                    or len(reading.tokens) == budgets[window]
                    or is_stuck(reading.tokens)
                ):
                    decoding.finish(window)
                    del writing[window]
                else:
                    reading.tokens.append(token)
            if not writing:
                return readings
            logits, looks = decoding.step(chosen)


def _written(tokens: Sequence[Sequence[int]], before: int) -> dict[str, np.ndarray]:
    total = before + len(tokens[0])
    return {
        "tokens": np.array(tokens, np.int64),
        "positions": np.arange(before, total, dtype=np.int64),
        "total": np.array([total], np.int32),
    }


def _stacked(parts: list[np.ndarray], padding: float, spare_rows: int) -> np.ndarray:
    """Windows side by side, with the same number of rows."""
    *outer, rows, width = np.max([part.shape[1:] for part in parts], axis=0)
    whole = np.full((len(parts), *outer, rows + spare_rows, width), padding, parts[0].dtype)
    for place, (part,) in zip(whole, parts, strict=True):
        place[..., : part.shape[-2], :] = part
    return whole


class Decoding:
    """The decoder's state for some windows, with room for `steps`. It stays on the device."""

    def __init__(
        self, network: Network, heard: Sequence[Encoding], prompt: Sequence[int], steps: int
    ) -> None:
        self._decoder, self._done = network.decoder, len(prompt)
        self._lengths = np.array([one.parts["counts"].size for one in heard], np.int32)
        self._binding, self._state = network.decoder.io_binding(), []
        self._bind_results()
        windows = [network.prompted(one, prompt) for one in heard]
        for name in windows[0]:
            padding, spare = -np.inf if name == "counts" else 0, steps * name.startswith("past_")
            whole = _stacked([window[name] for window in windows], padding, spare)
            self._state.append(OrtValue.ortvalue_from_numpy(whole, *network.device))
            self._binding.bind_ortvalue_input(name, self._state[-1])
            if f"kept_{name}" in network.outputs:
                self._binding.bind_ortvalue_output(f"kept_{name}", self._state[-1])

    def finish(self, window: int) -> None:
        """Spend no more on attending to it."""
        self._lengths[window] = 1

    def step(self, tokens: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Given each window's new token, its logits for the next and where it looks."""
        given = _written([[token] for token in tokens], self._done) | {"lengths": self._lengths}
        for name, value in given.items():
            self._binding.bind_cpu_input(name, value)
        self._done += 1
        self._decoder.run_with_iobinding(self._binding)
        logits, looks = (one.numpy() for one in self._binding.get_outputs()[:2])
        self._bind_results()
        return logits, looks

    def _bind_results(self) -> None:
        """Anew, or the next step would overwrite them. They come first, being first bound."""
        for name in ("logits", "looks"):
            self._binding.bind_output(name)
