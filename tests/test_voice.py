import numpy as np
import parselmouth
import pytest
from parselmouth.praat import call

import demur
from demur.inputs.audio import audio_tracks
from demur.records import Answer
from demur.signals.asr.loops import before_loop, is_stuck
from demur.signals.asr.transcription import transcribe
from demur.signals.asr.whisper import Whisper
from demur.signals.loading import load
from demur.signals.voice.cues import voice_cues
from demur.signals.voice.jitter_shimmer import jitter_and_shimmer
from demur.signals.voice.tracks import Voice, measure_voice
from planted import RATE, hum, write_wav
from speech_quality import filler_matches, reference_words, word_error_rate


def recording_of(path):
    return next(audio_tracks(path, None, None))


def spoken(syllables):
    """Tracks of planted syllables, each (frames, dB, pitch at the start, at the end, wobble)."""
    level, pitch = [np.full(30, -70.0)], [np.full(30, np.nan)]
    for frames, decibels, first, last, wobble in syllables:
        level.append(decibels - 8 + 8 * np.hanning(frames))
        pitch.append(
            np.linspace(first, last, frames) * 2 ** (wobble * np.sin(np.arange(frames)) / 12)
        )
    level, pitch = (
        np.concatenate([*level, level[0], level[0]]),
        np.concatenate([*pitch, pitch[0], pitch[0]]),
    )
    return Voice(10 ** (level / 20), pitch, (level > -60).astype(float), np.ones(len(level), bool))


STEADY = [(20, -20, 120, 120, 0.1)] * 20


@pytest.mark.parametrize(
    ("odd", "kind"),
    [
        ([], None),
        ([(45, -20, 120, 120, 0.1)] * 6, "slowing"),
        ([(20, -20, 120, 120, 1.5)] * 6, "pitch_instability"),
        ([(20, -12, 120, 120, 0.1), (20, -26, 120, 120, 0.1)] * 4, "loudness_instability"),
    ],
)
def test_a_planted_change_is_found_where_it_is(odd, kind):
    cues = voice_cues(spoken(STEADY + odd + STEADY), [])
    assert [cue.kind for cue in cues] == [kind] * bool(kind)
    assert all(3 < cue.start < 4.8 and cue.end < 8.2 for cue in cues)


def test_a_rise_is_a_cue_unless_it_ends_a_question():
    voice = spoken([*STEADY, (30, -20, 120, 170, 0)])
    assert [cue.kind for cue in voice_cues(voice, [])] == ["rising_end"]
    assert voice_cues(voice, [demur.Word("really?", 4.3, 4.6)]) == []
    assert voice_cues(spoken([*STEADY, (30, -20, 120, 90, 0)]), []) == []


def test_the_samples_planted_silences(sample_result):
    lengths = [
        (c.kind, c.end - c.start)
        for c in sample_result.cues
        if c.kind in {"onset_latency", "pause"}
    ]
    assert [kind for kind, _ in lengths] == ["onset_latency", "pause", "pause"]
    assert [length for _, length in lengths] == pytest.approx([1.2, 0.9, 0.8], abs=0.2)


def test_pitch_jitter_and_shimmer_agree_with_praat():
    recording = recording_of(demur.SAMPLE)
    voice = measure_voice(recording)
    sound = parselmouth.Sound(recording.read_raw(0, recording.samples), RATE)
    pitch = sound.to_pitch(0.01, 65, 500)
    theirs = np.array([pitch.get_value_at_time((i + 0.5) / 100) for i in range(len(voice.pitch))])
    assert np.nanmedian(np.abs(voice.pitch / theirs - 1)) < 0.01
    pulses = call(sound, "To PointProcess (periodic, cc)", 65, 500)
    expected = [
        call(pulses, "Get jitter (local)", 5, 10, 0.0001, 0.02, 1.3),
        call([sound, pulses], "Get shimmer (local)", 5, 10, 0.0001, 0.02, 1.3, 1.6),
    ]
    ours = jitter_and_shimmer(recording, voice, np.array([[2.5, 7.5], [5, 10]]))[1]
    assert ours == pytest.approx(expected, rel=0.15)


def test_rumble_does_not_hide_the_voice(tmp_path, sample_result):
    samples = recording_of(demur.SAMPLE).read(0, 20) * 0.05
    rumble = 0.8 * np.sin(2 * np.pi * 12 * np.arange(len(samples)) / RATE)
    result = demur.analyze(write_wav(tmp_path / "a.wav", samples + rumble))
    assert result.probability == pytest.approx(sample_result.probability, abs=0.05)


def test_tracks_are_whole_across_block_boundaries(tmp_path):
    voice = measure_voice(recording_of(write_wav(tmp_path / "a.wav", hum(62, 150))))
    assert voice.pitch[10:-10] == pytest.approx(150, rel=0.01)


def test_loops_are_cut_and_human_repeats_are_not():
    assert before_loop([1, 2, 3] + [7, 8] * 40) == [1, 2, 3, 7, 8]
    assert before_loop([1, 2, 3] + [7, 8] * 4) == [1, 2, 3] + [7, 8] * 4


@pytest.mark.parametrize("period", [1, 2, 7, 9, 40])
def test_decoding_stops_just_when_a_loop_would_be_cut(period):
    tokens = [101, 102, *list(range(period)) * 30]
    stop = next(at for at in range(len(tokens)) if is_stuck(tokens[:at]))
    assert before_loop(tokens[:stop]) == before_loop(tokens) == tokens[: 2 + period]
    assert before_loop(tokens[: stop - 1]) == tokens[: stop - 1]


def test_speech_that_whisper_skips_is_recovered(sample_result, monkeypatch):
    words = Whisper.words

    def skipping(self, windows):
        return [found[7 * windows[0].disfluent :] for found in words(self, windows)]

    monkeypatch.setattr(Whisper, "words", skipping)
    recording = recording_of(demur.SAMPLE)
    speech = transcribe(recording, measure_voice(recording), "openai/whisper-base")
    assert word_error_rate(*([[w.text for w in one.words]] for one in (sample_result, speech))) == 0
    assert speech.unclear == ()


def test_untimed_text_borrows_its_times_from_the_recording(sample_result):
    text = sample_result.transcript.replace("Um, ", "").replace("late", "very late")
    words = load(Answer("a", media=demur.SAMPLE, text=text), "openai/whisper-base")[0].words
    assert " ".join(word.text for word in words) == text
    assert words[-1] == sample_result.words[-1]
    assert [word.start for word in words] == sorted(word.start for word in words)


def test_fillers_in_the_two_monologues(real_data):
    totals = np.zeros(3)
    for path in sorted((real_data / "speech").glob("mfa_*_corpus.wav")):
        result = demur.analyze(path)
        totals += filler_matches(reference_words(path), result.words)
        said = path.with_suffix(".txt").read_text().split()
        assert word_error_rate([said], [[word.text for word in result.words]]) < 0.15
    matched, present, found = totals
    assert matched >= 0.8 * present
    assert found - matched <= 0.2 * found
