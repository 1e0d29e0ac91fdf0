"""The two papers' features, side by side with their plain recipes, and how closely they agree.

python benchmarks/papers.py DATA [audio_text|prism]
"""

import json
import math
import os
import re
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import torch
import transformers
from scipy.stats import spearmanr

import demur
from demur.learning.examples import measure_examples
from demur.learning.recipes import load_recipe
from demur.models.audio_text.acoustic import AUDIO_NAMES, PROSODY_NAMES
from demur.models.pipeline import measure
from demur.models.windows import window_words, windows
from demur.signals.face import measure_face
from demur.signals.loading import load
from demur.signals.pretrained.hub import fetch
from literal_features import RATE, LiteralText, literal_features, literal_prosody
from speech_quality import decode_audio
from timing import compare, forget_features, median_seconds, recordings, timed


def transcribed(paths, scratch):
    """Both sides are given the transcript, and take all of it for one speaker."""
    answers = []
    for result, path in zip(demur.analyze(paths, speakers=1), paths, strict=True):
        segments = [{"start": m.start, "end": m.end, "text": m.text} for m in result.curve]
        (scratch / f"{path.stem}.json").write_text(json.dumps({"segments": segments}))
        answers.append(
            demur.Answer(
                path.name, media=path, transcript=scratch / f"{path.stem}.json", speakers=1
            )
        )
    return answers


def layout(answer, recipe):
    clip = load(answer, recipe.transcriber)[0]
    texts = [" ".join(word.text for word in words) for words in window_words(clip, recipe.grid)]
    return windows(clip, recipe.grid).spans, texts


def correlations(ours, theirs):
    """Spearman's, of each column over windows."""
    both = np.isfinite(ours) & np.isfinite(theirs)
    return np.array(
        [spearmanr(a[k], b[k]).statistic for a, b, k in zip(ours.T, theirs.T, both.T, strict=True)]
    )


def report_cosines(name, ours, theirs):
    both = np.isfinite(ours[:, 0]) & np.isfinite(theirs[:, 0])
    found = []
    for centred in (False, True):
        a, b = (side[both] - centred * side[both].mean(axis=0) for side in (ours, theirs))
        found.append(
            np.median((a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1))
        )
    print(f"  {name}: median cosine {found[0]:.3f}, and {found[1]:.3f} once centred")


def audio_text(data, scratch):
    recipe = load_recipe(
        "audio-text-mil", {"text_encoder": "FacebookAI/roberta-base", "emotion_model": None}
    )
    answers = transcribed([p for p in recordings(data / "speech") if p.suffix != ".mp3"], scratch)
    encode, layouts = (
        LiteralText(fetch(recipe.text_encoder, "")),
        [layout(a, recipe) for a in answers],
    )

    def literal(row):
        return literal_features(decode_audio(answers[row].media), *layouts[row], encode)

    literal(-1)
    examples = measure_examples(answers, recipe)
    theirs, expected = timed(lambda: [literal(row) for row in range(len(answers))])
    ours = median_seconds(lambda: (forget_features(), measure_examples(answers, recipe)))
    compare(f"the audio-text features of {len(answers)} recordings", theirs, ours)

    def stacked(name):
        return np.vstack([e.features.arrays[name] for e in examples]), np.vstack(
            [e[name] for e in expected]
        )

    audio = correlations(*stacked("audio"))
    for block in (
        "mfcc_[0-9]",
        "mfcc_delta",
        "centroid|bandwidth|rolloff|flatness|contrast",
        "chroma",
        "zero|rms",
    ):
        chosen = audio[[bool(re.match(block, name)) for name in AUDIO_NAMES]]
        print(f"  {block}: median r {np.nanmedian(chosen):.3f}, lowest {np.nanmin(chosen):.2f}")
    singles = [
        *zip(AUDIO_NAMES[-4:], audio[-4:], strict=True),
        *zip(PROSODY_NAMES, correlations(*stacked("prosody")), strict=True),
    ]
    print(" ", ", ".join(f"{name} {value:.2f}" for name, value in singles))
    report_cosines("text", *stacked("text"))

    # The literal recipe measures any rumble as if it were voice. Give it the filtered sound too.
    filtered = [load(answer, recipe.transcriber)[0].sound.recording for answer in answers]
    again = [
        literal_prosody(sound.read(start, end) / sound.gain)
        for sound, (spans, _) in zip(filtered, layouts, strict=True)
        for start, end in spans
    ]
    values = zip(PROSODY_NAMES, correlations(stacked("prosody")[0], np.array(again)), strict=True)
    print("  without rumble:", ", ".join(f"{name} {value:.2f}" for name, value in values))


def prism(data, scratch):
    keys = {
        "vision_encoder": "facebook/dinov2-small",
        "speech_encoder": "facebook/wav2vec2-base-960h",
    }
    recipe = load_recipe("prism-ah", keys)
    answers = transcribed(sorted((data / "video").glob("*.mp4")), scratch)
    vision, speech = (
        transformers.AutoModel.from_pretrained(fetch(name, "")) for name in keys.values()
    )
    text, layouts = (
        LiteralText(fetch(recipe.text_encoder, "")),
        [layout(a, recipe) for a in answers],
    )
    settings = json.loads(
        (fetch(recipe.vision_encoder, "") / "preprocessor_config.json").read_bytes()
    )

    @torch.inference_mode()
    def plain(answer, spans, texts):
        crops, samples = [], decode_audio(answer.media)
        measure_face(
            answer.media,
            lambda time, crop: crops.append((time, cv2.resize(crop, (224, 224)))),
            math.inf,
        )
        rows = {"vision": [], "speech": [], "text": []}
        for (start, end), words in zip(spans, texts, strict=True):
            faces = np.array([crop for time, crop in crops if start <= time < end]).reshape(
                -1, 224, 224, 3
            )
            pixels = torch.tensor(
                (faces / 255 - settings["image_mean"]) / settings["image_std"]
            ).float()
            seen = (
                vision(pixels.permute(0, 3, 1, 2)).pooler_output.mean(0)
                if len(faces)
                else torch.full((384,), np.nan)
            )
            sound = torch.tensor(samples[round(start * RATE) : round(end * RATE)])
            rows["vision"].append(seen.numpy())
            rows["speech"].append(
                speech(((sound - sound.mean()) / (sound.std() + 1e-7))[None])
                .last_hidden_state[0]
                .mean(0)
                .numpy()
            )
            rows["text"].append(text.embed([words])[0])
        return rows

    def fast(answer):
        clip = load(answer, recipe.transcriber, recipe.encoders.get("vision_encoder"))[0]
        return measure(clip, answer, recipe).arrays

    fast(answers[0])
    theirs, expected = timed(
        lambda: [plain(a, *at) for a, at in zip(answers, layouts, strict=True)]
    )
    ours, found = timed(lambda: list(map(fast, answers)))
    compare("PRISM-AH's three encoders", theirs, ours)
    for name in ("vision", "speech", "text"):
        report_cosines(
            name, *(np.vstack([one[name] for one in side]) for side in (found, expected))
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        os.environ["DEMUR_CACHE"] = work  # so that nothing is found already measured
        for case in (audio_text, prism):
            if case.__name__ in sys.argv[2:] or not sys.argv[2:]:
                case(Path(sys.argv[1]), Path(work))
