"""The audio-text paper's features, the way its text reads: everything again for each window.

The acoustic code here shares nothing with Demur's, so it also serves as a reference.
"""

import librosa
import numpy as np
import parselmouth
import torch
import transformers
from parselmouth.praat import call
from scipy.signal import find_peaks

RATE = 16_000


def literal_audio(y, *, pitch=True):
    feature = librosa.feature
    mfcc = feature.mfcc(y=y, sr=RATE, n_mfcc=20)
    series = np.vstack(
        [
            mfcc,
            feature.delta(mfcc),
            feature.delta(mfcc, order=2),
            feature.spectral_centroid(y=y, sr=RATE),
            feature.spectral_bandwidth(y=y, sr=RATE),
            feature.spectral_rolloff(y=y, sr=RATE),
            feature.spectral_flatness(y=y),
            feature.spectral_contrast(y=y, sr=RATE).mean(axis=0),
            feature.chroma_stft(y=y, sr=RATE),
            feature.zero_crossing_rate(y),
            feature.rms(y=y),
        ]
    )
    summaries = np.r_[series.mean(1), series.std(1), series.min(1), series.max(1)]
    if not pitch:
        return summaries
    f0, voiced, _ = librosa.pyin(y, fmin=65, fmax=2093, sr=RATE)
    level = (f0[voiced].mean(), f0[voiced].std()) if voiced.any() else (np.nan, np.nan)
    return np.r_[summaries, level, voiced.mean(), feature.tempo(y=y, sr=RATE)]


def literal_prosody(y):
    seconds = len(y) / RATE
    rms = librosa.feature.rms(y=y, frame_length=480, hop_length=160)[0]
    silent = rms < 0.1 * rms.max()
    edges = np.flatnonzero(np.diff(np.r_[0, silent, 0]))
    pauses = np.array([gap for gap in (edges[1::2] - edges[::2]) / 100 if gap >= 0.15])
    latency, long_share = silent.argmin() / 100, pauses[pauses > 0.5].sum() / seconds

    sound = parselmouth.Sound(y, RATE)
    pitch = sound.to_pitch(0.01, 65, 500)
    decibels = 20 * np.log10(rms + 1e-9)
    peaks, _ = find_peaks(decibels, height=decibels.max() - 25, prominence=2)
    nuclei = sum(np.isfinite(pitch.get_value_at_time(peak / 100)) for peak in peaks)
    speaking = (decibels > decibels.max() - 25).mean()
    articulation = nuclei / (speaking * seconds)

    hertz = pitch.selected_array["frequency"]
    times, hertz = pitch.xs()[hertz > 0], hertz[hertz > 0]
    shape = [np.nan] * 4
    if len(hertz) >= 3:
        tones, last = 12 * np.log2(hertz), max(3, round(0.3 * len(hertz)))
        slopes = [np.polyfit(times[at:], tones[at:], 1)[0] for at in (0, -last)]
        shape = [hertz.std() / hertz.mean(), np.ptp(tones), *slopes]
    pulses = call(sound, "To PointProcess (periodic, cc)", 65, 500)
    jitter = call(pulses, "Get jitter (local)", 0, 0, 0.0001, 0.02, 1.3)
    shimmer = call([sound, pulses], "Get shimmer (local)", 0, 0, 0.0001, 0.02, 1.3, 1.6)
    variation = rms.std() / rms.mean()
    terms = np.nan_to_num(
        [latency, long_share, shape[3] / 4, shape[0] / 0.3, variation, 1 - articulation / 6]
    ).clip(0, 1)
    return np.r_[
        *(latency, silent.mean(), len(pauses) / seconds, pauses.mean() if len(pauses) else 0),
        *(long_share, 1 - silent.mean(), nuclei / seconds, articulation, speaking),
        *(
            shape,
            rms.mean(),
            variation,
            jitter,
            shimmer,
            0.2 * terms[:2].sum() + 0.15 * terms[2:].sum(),
        ),
    ]


class LiteralText:
    """In float32, once for the embeddings and once more for the emotions."""

    def __init__(self, folder):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.encoder = transformers.AutoModel.from_pretrained(folder, dtype=torch.float32)

    def embed(self, texts):
        inputs = self.tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
        with torch.inference_mode():
            states = self.encoder(**inputs).last_hidden_state
        mask = inputs["attention_mask"][..., None]
        return torch.nn.functional.normalize((states * mask).sum(1) / mask.sum(1)).numpy()

    def __call__(self, texts):
        self.embed(texts)
        return self.embed(texts)


def literal_features(samples, spans, texts, encode):
    windows = [samples[round(start * RATE) : round(end * RATE)] for start, end in spans]
    return {
        "audio": np.array([literal_audio(y) for y in windows]),
        "prosody": np.array([literal_prosody(y) for y in windows]),
        "text": encode(texts),
    }
