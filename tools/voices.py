"""Synthetic speech from Piper's public-domain voices."""

import os
from functools import cache
from pathlib import Path

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import av
import numpy as np
from huggingface_hub import hf_hub_download
from piper import PiperVoice, SynthesisConfig

RATE = 22_050
VOICES = ("ljspeech", "john")


@cache
def load_voice(name: str) -> PiperVoice:
    stem = f"en/en_US/{name}/medium/en_US-{name}-medium.onnx"
    model, config = (hf_hub_download("rhasspy/piper-voices", stem + end) for end in ("", ".json"))
    return PiperVoice.load(model, config)


def speak(text: str, voice: str = "ljspeech", slowness: float = 1.0) -> np.ndarray:
    """Without Piper's random variation, so the same text gives the same sound."""
    config = SynthesisConfig(length_scale=slowness, noise_scale=0, noise_w_scale=0, volume=0.5)
    parts = [chunk.audio_float_array for chunk in load_voice(voice).synthesize(text, config)]
    return np.concatenate([silence(0.01), *parts])


def silence(seconds: float) -> np.ndarray:
    return np.zeros(round(seconds * RATE), np.float32)


def write_sound(path: Path, samples: np.ndarray, codec: str, rate: int = 16_000) -> None:
    frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
    frame.sample_rate, frame.pts = RATE, 0
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=rate, layout="mono")
        container.mux(stream.encode(frame) + stream.encode(None))
