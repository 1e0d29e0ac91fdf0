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

# How many windows share a pass of the decoder, which otherwise waits on its weights.
SLOTS = 8
LONGEST_PROMPT = 48  # int8 attention wants no fewer steps than it is given tokens
STEPS, STEP_SAMPLES = 1500, 320
# Whisper knows only 30 s, and loops if its sound stops short. But the silence that fills a window
# is all alike, so one step in eight stands for the rest, except at the silence's two ends.
SILENCE_STRIDE, FIRST_SILENT, LAST_SILENT = 8, 16, 4
# The share of the sound's pairs of steps that are not merged.
APART = 1 / 3


@dataclass(frozen=True)
class Encoding:
    """One window: the decoder's inputs, on the device, and which of their rows holds each step."""

    parts: dict[str, Any]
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
    """From the order of the pairs, of which the first `apart` keep two rows and the rest get one."""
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
        # For the slots that are not in use.
        steps = np.arange(2 * LONGEST_PROMPT, dtype=np.int64)
        self.nothing = self._encode(np.zeros(0, np.float32), steps, np.ones(len(steps)))

    def encode(self, sound: np.ndarray) -> Encoding:
        return self._encode(sound, *sampled_steps(len(sound)))

    def _encode(self, sound: np.ndarray, steps: np.ndarray, counts: np.ndarray) -> Encoding:
        mel = log_mel(sound, self.settings["bands"], 2 * len(steps))
        binding = self._encoder.io_binding()
        binding.bind_cpu_input("mel", mel[None])
        binding.bind_cpu_input("positions", steps)
        binding.bind_cpu_input("log_counts", np.log(counts, dtype=np.float32))
        apart = max(1, int(APART * len(sound) / (2 * STEP_SAMPLES)))
        binding.bind_cpu_input("split", np.array([apart, len(steps) // 2 - apart], np.int64))
        binding.bind_output("order")
        _, *parts = (output.name for output in self._encoder.get_outputs())
        for part in parts:
            binding.bind_output(part, *self.device)
        self._encoder.run_with_iobinding(binding)
        order, *values = binding.get_outputs()
        return Encoding(dict(zip(parts, values, strict=True)), _rows(order.numpy(), apart))

    def decode(
        self, heard: Sequence[Encoding], prompt: list[int], end: int, budgets: Sequence[int]
    ) -> list[Reading]:
        decoding, readings = Decoding(self, heard), [Reading() for _ in heard]
        logits, looks = decoding.step([prompt] * len(heard))
        logits[:, self.settings["never_first"]] = -np.inf
        writing, never = dict(enumerate(readings)), np.array(self.settings["never"], int)
        while True:
            logits[:, never] = -np.inf
            chosen = logits[:, : end + 1].argmax(axis=1).tolist()
            for slot, reading in list(writing.items()):
                token = chosen[slot]
                reading.looks.append(looks[slot][0])
                reading.log_probability -= np.log(np.exp(logits[slot] - logits[slot, token]).sum())
                if token == end or len(reading.tokens) == budgets[slot]:
                    decoding.listen(slot, self.nothing)
                    del writing[slot]
                else:
                    reading.tokens.append(token)
            if not writing:
                return readings
            logits, looks = decoding.step([[token] for token in chosen])


class Decoding:
    """The decoder's state for some windows. It stays on the device."""

    def __init__(self, network: Network, heard: Sequence[Encoding]) -> None:
        self._network, self._binding, self._done = network, network.decoder.io_binding(), 0
        self._read = ["logits", *(f"looks_{slot}" for slot in range(len(heard)))]
        _, heads, _, size = network.past["past_k0"].shape
        kind = np.float16 if "float16" in network.past["past_k0"].type else np.float32
        empty = np.zeros((len(heard), heads, 0, size), kind)
        self._carry_on([OrtValue.ortvalue_from_numpy(empty, *network.device)] * len(network.past))
        self._binding.bind_cpu_input("rows", np.arange(SLOTS, dtype=np.int64) % len(heard))
        for slot in range(SLOTS):
            self.listen(slot, heard[slot] if slot < len(heard) else network.nothing)

    def listen(self, slot: int, heard: Encoding) -> None:
        for part, value in heard.parts.items():
            self._binding.bind_ortvalue_input(f"{part}_{slot}", value)
            if (kept := f"kept_{part}_{slot}") in self._network.outputs:
                self._binding.bind_ortvalue_output(kept, value)

    def step(self, written: list[list[int]]) -> tuple[np.ndarray, list[np.ndarray]]:
        """Given each window's new tokens, its logits for the next and where it looks."""
        binding, tokens = self._binding, np.array(written, np.int64)
        positions = np.arange(self._done, self._done + tokens.shape[1], dtype=np.int64)
        self._done += tokens.shape[1]
        binding.bind_cpu_input("tokens", tokens)
        binding.bind_cpu_input("positions", positions)
        self._network.decoder.run_with_iobinding(binding)
        outputs, read = binding.get_outputs(), len(self._read)
        logits, *looks = (one.numpy() for one in outputs[:read])
        self._carry_on(outputs[read : read + len(self._network.past)])
        return logits, looks

    def _carry_on(self, past: Sequence[Any]) -> None:
        """Outputs come back in the order in which they were first bound."""
        for name in self._read:
            self._binding.bind_output(name)
        for name, value in zip(self._network.past, past, strict=True):
            self._binding.bind_ortvalue_input(name, value)
            self._binding.bind_output(name.replace("past", "present"), *self._network.device)
