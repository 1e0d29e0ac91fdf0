"""How well voices are told apart, what that costs, and how often the participant is picked.

    PYTHONPATH=tools python benchmarks/speakers.py DATA CACHE [CASE...]

CACHE is a folder for synthesised speech. The cases are the functions in CASES.
"""

import sys
import time
import tracemalloc
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix

import voice_dialogues as made
from demur.inputs.participant import pick_participant
from demur.inputs.recording import RATE
from demur.inputs.turns import Turn
from demur.inputs.voices import voice_numbers
from demur.signals.speakers import find_voices
from demur.signals.voice.tracks import measure_voice

CHANGES = (made.with_music, made.with_noise, made.with_loudness_change, made.with_echo)


def voices_of(scene, count=None):
    recording = scene.recording()
    return find_voices(recording, measure_voice(recording).detected, count)


def words_right(scene, voices):
    """Under the best one-to-one match of found voices to real ones."""
    table = contingency_matrix(scene.speakers, voice_numbers(scene.words, voices))
    return table[linear_sum_assignment(-table)].sum() / table.sum()


def report(title, scenes, count=None):
    shares = []
    for scene in scenes:
        voices = voices_of(scene, count)
        shares.append(words_right(scene, voices))
        print(
            f"  {scene.name}: {shares[-1]:.1%}, {len(voices.speakers)} speakers and "
            f"{len(voices.bystanders)} bystanders of {len(set(scene.speakers))} people"
        )
    print(f"{title}: {np.mean(shares):.1%} of words on average, {min(shares):.1%} at worst")


def cut_interviews(data, first_seed=0):
    """The thresholds were chosen on seeds from 0."""
    real = {name: made.real_voice(data, name) for name in made.REAL_VOICES}
    pairs = [pair for pair in combinations(real, 2) if set(pair) != made.ONE_PERSON]
    for seed, pair in enumerate(pairs, first_seed):
        yield made.interview({name: real[name] for name in pair}, seed)


def voiced_dialogues(data, cache):
    dialogues = made.annomi(data)
    for number, voices in ((18, ("ljspeech", "john")), (34, ("john", "ljspeech"))):
        cast = dict(zip(("therapist", "client"), voices, strict=True))
        yield made.with_echo(made.voiced(f"dialogue {number}", dialogues[number], cast, 600, cache))


def ami_excerpts(data):
    return [
        made.meeting(path) for path in sorted(data.glob("speech/ami_*")) if path.suffix != ".rttm"
    ]


def single_voices(data):
    clips = [*data.glob("video/*"), *data.glob("speech/mfa_*.wav"), *data.glob("speech/mfa_*.flac")]
    scenes = [made.Scene(path.stem, made.sound(path)) for path in sorted(clips)]
    for name, (_, label) in made.REAL_VOICES.items():
        if label:
            scenes.append(made.Scene(name, made.real_voice(data, name)))
    return [changed for one in scenes for changed in (one, *(change(one) for change in CHANGES))]


def interviews(data, cache):
    report("Interviews cut from two real voices", cut_interviews(data, 100))
    report("The same, told that there are two", cut_interviews(data, 100), 2)


def dialogues(data, cache):
    report("Synthetic ten-minute dialogues with echo", voiced_dialogues(data, cache))


def meetings(data, cache):
    report("AMI excerpts", ami_excerpts(data))


def monologues(data, cache):
    found = {scene.name: voices_of(scene) for scene in single_voices(data)}
    split = [name for name, voices in found.items() if len(voices.speakers) > 1]
    masked = [name for name, voices in found.items() if voices.bystanders]
    print(f"Of {len(found)} single voices, split: {split}; with a false bystander: {masked}")


def one_answer(data, cache):
    for name in sorted(made.ONE_PERSON):
        recording = made.Scene(name, made.sound(data / made.REAL_VOICES[name][0][0])).recording()
        speech, seconds = measure_voice(recording).detected, []
        for _ in range(6):
            start = time.process_time()
            find_voices(recording, speech)
            seconds.append(time.process_time() - start)
        print(
            f"One person, {recording.duration:.0f} s: {np.median(seconds[1:]):.3f} CPU seconds, "
            f"{seconds[0]:.3f} the first time"
        )


def hour(data, cache):
    real = {name: made.real_voice(data, name) for name in ("MEO069", "MEE009")}
    for minutes in (6, 60):
        scene = made.interview(real, 0, 60 * minutes)
        recording = scene.recording()
        speech = measure_voice(recording).detected
        tracemalloc.start()
        start = time.process_time()
        voices = find_voices(recording, speech)
        seconds, megabytes = time.process_time() - start, tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(
            f"{len(scene.samples) / RATE / 60:.0f} minutes: {words_right(scene, voices):.1%} of "
            f"words, voices of {[round(one.seconds) for one in voices.everyone]} s, "
            f"{seconds:.1f} CPU seconds, "
            f"{megabytes:.0f} MB of arrays"
        )


def participant(data, cache):
    """The rule was chosen on the dialogues with even places in the file."""
    forms = {
        "whole": lambda turns: turns,
        "without punctuation or case": lambda turns: [
            replace(turn, text=" ".join(word.strip(".,?!") for word in turn.text.lower().split()))
            for turn in turns
        ],
        "first ten turns": lambda turns: turns[:10],
        "first four turns": lambda turns: turns[:4],
    }
    hidden = [
        [Turn(turn.text, speaker={"client": "B"}.get(turn.speaker, "A")) for turn in turns]
        for turns in made.annomi(data).values()
    ]
    for part, chosen in (("chosen on", hidden[::2]), ("held out", hidden[1::2])):
        for form, change in forms.items():
            picks = [pick_participant(change(turns)) for turns in chosen]
            print(
                f"AnnoMI, {part}, {form}: {picks.count('B')} right, {picks.count(None)} unclear, "
                f"{picks.count('A')} wrong"
            )


CASES = (one_answer, interviews, dialogues, meetings, monologues, hour, participant)

if __name__ == "__main__":
    for case in CASES:
        if case.__name__ in sys.argv[3:] or not sys.argv[3:]:
            case(Path(sys.argv[1]), Path(sys.argv[2]))
