"""Conversations on one channel in which it is known who says each word.

They are cut from real single voices, or spoken by Piper from AnnoMI's text.
"""

import csv
import hashlib
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
from scipy.signal import fftconvolve, resample_poly

from demur.inputs.audio import audio_tracks
from demur.inputs.recording import RATE, Recording
from demur.inputs.runs import FRAME_RATE, mask_of, runs
from demur.inputs.turns import Turn
from demur.records import Word

WORD_SECONDS = 0.3  # where only turns are known, they are cut into words of this length
# Each voice's files and, in a meeting, its label there.
REAL_VOICES = {
    "mfa": (["speech/mfa_acoustic_corpus.wav"], None),
    "MEO069": (["speech/ami_trn03.wav"], "MÉO069"),
    "FEE078": (["speech/ami_trn05.wav"], "FEE078"),
    "FEE083": (["speech/ami_trn06.flac"], "FEE083"),
    "MEE009": (["speech/ami_dev00.wav", "speech/ami_dev01.wav"], "MEE009"),
    "cold": (["speech/mfa_cold_corpus.wav"], None),
}
ONE_PERSON = {"mfa", "cold"}


@dataclass(frozen=True)
class Scene:
    name: str
    samples: np.ndarray
    words: tuple[Word, ...] = ()
    speakers: tuple[str, ...] = ()  # of each word

    def recording(self) -> Recording:
        recording = Recording(1)
        recording.append(self.samples.astype(np.float32))
        recording.settle_mix(None)
        return recording


def sound(path: Path) -> np.ndarray:
    recording = next(audio_tracks(path, None, None))
    return recording.read(0, recording.duration)


def alone(rttm: Path, frames: int) -> dict[str, np.ndarray]:
    """The frames in which each speaker of a meeting is the only one."""
    rows = [line.split() for line in rttm.read_text("utf-8").splitlines()]
    masks = {
        name: mask_of(
            [(float(row[3]), float(row[3]) + float(row[4])) for row in rows if row[7] == name],
            frames,
        )
        for name in sorted({row[7] for row in rows})
    }
    return {name: mask & (sum(masks.values()) == 1) for name, mask in masks.items()}


def _spread(start: float, end: float, count: int | None = None) -> list[Word]:
    edges = np.linspace(start, end, 1 + (count or max(1, round((end - start) / WORD_SECONDS))))
    return [Word("word", first, last) for first, last in pairwise(edges)]


def meeting(path: Path) -> Scene:
    samples = sound(path)
    masks = alone(path.with_suffix(".rttm"), len(samples) * FRAME_RATE // RATE)
    said = [
        (word, name)
        for name, mask in masks.items()
        for first, stop in runs(mask)
        for word in _spread(first / FRAME_RATE, stop / FRAME_RATE)
    ]
    said.sort(key=lambda pair: pair[0].start)
    return Scene(path.stem, samples, *zip(*said, strict=True))


def real_voice(data: Path, name: str) -> np.ndarray:
    files, label = REAL_VOICES[name]
    parts = []
    for file in files:
        samples, hop = sound(data / file), RATE // FRAME_RATE
        if label is None:
            parts.append(samples[RATE:-RATE])
            continue
        mask = alone((data / file).with_suffix(".rttm"), len(samples) // hop)[label]
        parts += [samples[a * hop : b * hop] for a, b in runs(mask) if b - a > FRAME_RATE]
    return np.concatenate(parts)


def joined(name: str, turns: list[tuple[str, np.ndarray, int | None]], seed: int) -> Scene:
    """Turns of (speaker, sound, number of words), 0.05 to 0.6 s apart."""
    random = np.random.default_rng(seed)
    parts, words, speakers, at = [], [], [], 0
    for speaker, samples, count in turns:
        said = _spread(at / RATE, (at + len(samples)) / RATE, count)
        words += said
        speakers += [speaker] * len(said)
        parts.append(np.pad(samples, (0, round(random.uniform(0.05, 0.6) * RATE))))
        at += len(parts[-1])
    return Scene(name, np.concatenate(parts), tuple(words), tuple(speakers))


def interview(voices: dict[str, np.ndarray], seed: int, seconds: float | None = None) -> Scene:
    """Turns of 1.5 to 8 s until a voice runs out or, with `seconds`, reusing its sound."""
    random = np.random.default_rng(seed)
    turns, used = [], dict.fromkeys(voices, 0)
    while sum(used.values()) < (seconds or np.inf) * RATE:
        name = list(voices)[len(turns) % len(voices)]
        length = round(random.uniform(1.5, 8) * RATE)
        mode = "wrap" if seconds else "raise"
        length = length if seconds else min(length, len(voices[name]) - used[name])
        if length < RATE:
            break
        turns.append((name, voices[name].take(used[name] + np.arange(length), mode=mode), None))
        used[name] += length
    return joined("+".join(voices), turns, seed)


def annomi(data: Path) -> dict[int, list[Turn]]:
    with (data / "annomi/dialogues.csv").open(encoding="utf-8", newline="") as file:
        return {
            int(number): [Turn(row["utterance_text"], speaker=row["interlocutor"]) for row in rows]
            for number, rows in groupby(csv.DictReader(file), lambda row: row["transcript_id"])
        }


def spoken(text: str, voice: str, cache: Path) -> np.ndarray:
    path = cache / f"{voice}-{hashlib.sha256(text.encode()).hexdigest()[:16]}.npy"
    if not path.exists():
        import voices

        cache.mkdir(parents=True, exist_ok=True)
        np.save(path, resample_poly(voices.speak(text, voice), RATE, voices.RATE))
    samples = np.load(path)
    loud = np.flatnonzero(np.abs(samples) > 0.02 * np.abs(samples).max())
    return samples[loud[0] : loud[-1] + 1] if loud.size else samples


def voiced(name: str, turns: list[Turn], cast: dict[str, str], seconds: int, cache: Path) -> Scene:
    said, length = [], 0
    for turn in turns:
        if length < seconds * RATE:
            samples = spoken(turn.text, cast[turn.speaker], cache)
            said.append((turn.speaker, samples, len(turn.text.split())))
            length += len(samples) + 0.3 * RATE
    return joined(name, said, 0)


def _added(scene: Scene, extra: np.ndarray, decibels_below: float, what: str) -> Scene:
    gain = scene.samples.std() / extra[extra != 0].std() * 10 ** (-decibels_below / 20)
    return replace(scene, name=f"{scene.name}, {what}", samples=scene.samples + gain * extra)


def _latter_half(scene: Scene) -> np.ndarray:
    return np.arange(len(scene.samples)) > len(scene.samples) / 2


def with_echo(scene: Scene, seed: int = 0) -> Scene:
    """A room with a reverberation time of 0.5 s, its echo 3 dB below the direct sound."""
    random = np.random.default_rng(seed)
    tail = random.normal(size=RATE // 2) * 10 ** (-3 * np.arange(RATE // 2) / (RATE // 2))
    echo = fftconvolve(scene.samples, tail.astype(np.float32))[: len(scene.samples)]
    room = _added(scene, echo, 3, "echo")
    return replace(_added(room, random.normal(size=len(echo)), 30, "hiss"), name=room.name)


def with_noise(scene: Scene, seed: int = 0) -> Scene:
    """A fan that starts half-way, 10 dB below the voice."""
    white = np.random.default_rng(seed).normal(size=len(scene.samples))
    fan = fftconvolve(white, 0.9 ** np.arange(64), "same")
    return _added(scene, fan * _latter_half(scene), 10, "noise")


def with_music(scene: Scene, seed: int = 0) -> Scene:
    """Plucked chords that start half-way, 10 dB below the voice."""
    random = np.random.default_rng(seed)
    time = np.arange(RATE // 2) / RATE
    chords = [
        np.exp(-3 * time)
        * sum(
            np.sin(2 * np.pi * 131 * 2 ** ((root + step) / 12) * harmonic * time) / harmonic
            for step in (0, 4, 7)
            for harmonic in range(1, 6)
        )
        for root in random.integers(0, 18, 32)
    ]
    music = np.resize(np.concatenate(chords), len(scene.samples))
    return _added(scene, music * _latter_half(scene), 10, "music")


def with_loudness_change(scene: Scene) -> Scene:
    """18 dB quieter from half-way."""
    gain = np.where(_latter_half(scene), 10 ** (-18 / 20), 1)
    return replace(scene, name=f"{scene.name}, quieter", samples=scene.samples * gain)
