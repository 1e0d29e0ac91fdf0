"""Files as users really bring them. The face's side of these is in the face tests."""

import shutil
import subprocess

import numpy as np
import pytest

import demur
from demur.inputs.audio import audio_tracks
from demur.signals.language.tokens import plain
from planted import RATE, write_wav


@pytest.fixture(scope="module")
def ordinary(run_ffmpeg, tmp_path_factory):
    path = tmp_path_factory.mktemp("awkward") / "in.mp4"
    picture = ("-f", "lavfi", "-i", "color=gray:s=160x120:r=10")
    run_ffmpeg(
        *picture, "-i", demur.SAMPLE, "-shortest", "-ar", 44100, "-movflags", "+faststart", path
    )
    return path, demur.analyze(path)


def timed_cues(result, shift=0.0):
    kinds = {"pause", "filler", "hedge", "contrast"}
    return [
        time - shift for cue in result.cues if cue.kind in kinds for time in (cue.start, cue.end)
    ]


def assert_same(result, expected, shift=0.0):
    assert plain(result.transcript) == plain(expected.transcript)
    assert timed_cues(result, shift) == pytest.approx(timed_cues(expected), abs=0.1)
    assert result.probability == pytest.approx(expected.probability, abs=0.05)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        (
            "no-duration.webm",
            ["-c:v", "libvpx", "-deadline", "realtime", "-c:a", "libopus", "-live", 1],
        ),
        (
            "variable.mp4",
            ["-vf", "select='lt(t,2)+not(mod(n,5))'", "-fps_mode", "vfr", "-c:a", "copy"],
        ),
        ("tags.mkv", ["-c", "copy", "-metadata", "title=caf\udce9"]),
        ("caf\u00e9 \u4f60 #&<a:b>.mp4", ["-c", "copy"]),
        ("opposed.mp4", ["-af", "pan=stereo|c0=c0|c1=-1*c0"]),
        ("right.mp4", ["-af", "pan=stereo|c0=0*c0|c1=c0"]),
        ("quiet.mp4", ["-af", "volume=-25dB"]),
        (
            "second-track.mkv",
            ["-map", "0:a", "-map", "0:a", "-filter:a:0", "volume=0", "-c:a", "flac"],
        ),
    ],
)
def test_the_same_result(name, options, ordinary, run_ffmpeg, tmp_path):
    assert_same(
        demur.analyze(run_ffmpeg("-i", ordinary[0], *options, tmp_path / name)), ordinary[1]
    )


def test_telephone_sound_gives_the_same_verdict(ordinary, run_ffmpeg, tmp_path):
    assert demur.analyze(run_ffmpeg("-i", ordinary[0], "-ar", 8000, tmp_path / "a.wav")).label == 1


def test_late_sound_is_on_the_containers_clock(ordinary, run_ffmpeg, tmp_path):
    path, expected = ordinary
    late = ("-itsoffset", 1.5, "-i", path, "-map", "0:v", "-map", "1:a", "-c", "copy")
    result = demur.analyze(run_ffmpeg("-i", path, *late, tmp_path / "a.mkv"))
    assert_same(result, expected, shift=1.5)
    assert result.cues[0].end - result.cues[0].start == pytest.approx(1.2, abs=0.2)


def test_a_dropout_is_missing_and_not_a_pause(ordinary, run_ffmpeg, tmp_path):
    cut = ("-c:v", "copy", "-af", "aselect='not(between(t,3.2,4.1))'", "-c:a", "pcm_s16le")
    result = demur.analyze(run_ffmpeg("-i", ordinary[0], *cut, tmp_path / "a.mkv"))
    assert [round(cue.start) for cue in result.cues if cue.kind == "pause"] == [7]
    assert result.words[-1].start == pytest.approx(ordinary[1].words[-1].start, abs=0.1)
    assert "0.9 s of sound is missing" in result.warnings[0]


def test_a_change_of_sample_rate_is_decoded_whole(ordinary, run_ffmpeg, tmp_path):
    parts = [
        run_ffmpeg("-i", ordinary[0], "-ar", rate, tmp_path / f"{rate}.mp3")
        for rate in (44100, 48000)
    ]
    (tmp_path / "both.mp3").write_bytes(b"".join(path.read_bytes() for path in parts))
    result = demur.analyze(tmp_path / "both.mp3")
    assert result.duration == pytest.approx(2 * ordinary[1].duration, abs=0.3)
    assert plain(result.transcript).count("snacks") == 2


def test_an_interrupted_upload_says_how_much_is_there(ordinary, tmp_path):
    content = ordinary[0].read_bytes()
    (tmp_path / "half.mp4").write_bytes(content[: len(content) // 2])
    result = demur.analyze(tmp_path / "half.mp4")
    assert result.transcript.startswith("I walk to work")
    assert f"only {result.duration:.1f} s of the stated 12" in result.warnings[0]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["-af", "volume=0"], "no speech"),
        (["-af", "aeval=0.01*random(0):c=same"], "no speech"),
        (["-an"], "no audio track"),
        (["-t", 0.04], "too short"),
    ],
)
def test_abstentions(options, reason, ordinary, run_ffmpeg, tmp_path):
    result = demur.analyze(run_ffmpeg("-i", ordinary[0], *options, tmp_path / "a.mp4"))
    assert (result.status, result.probability, result.label, result.words) == (
        "abstained",
        None,
        None,
        (),
    )
    assert reason in result.reason


@pytest.mark.parametrize("name", ["webcam_dark_silent.mov", "webcam_face_no_speech.mp4"])
def test_real_room_noise_gets_no_words(name, real_data):
    result = demur.analyze(real_data / "edge" / name)
    assert (result.status, result.transcript) == ("abstained", "")


def test_french_speech_is_reported_and_not_scored(tmp_path):
    if not shutil.which("espeak-ng"):
        pytest.skip("espeak-ng is needed to speak French")
    text = "Je voudrais arrêter de fumer, mais c'est vraiment très difficile pour moi en ce moment."
    subprocess.run(
        ["espeak-ng", "-v", "fr", "-s", "140", "-w", tmp_path / "a.wav", text], check=True
    )
    result = demur.analyze(tmp_path / "a.wav")
    assert (result.status, result.language) == ("abstained", "fr")


def test_broken_files_get_rows_and_the_batch_goes_on(ordinary, tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "paper.mp4").write_bytes(b"%PDF-1.4\n" + bytes(range(256)) * 20)
    results = demur.analyze(
        [tmp_path / "empty.mp4", tmp_path / "paper.mp4", tmp_path / "gone.wav", ordinary[0]]
    )
    for result, cause in zip(results, ["is empty", "not a readable", "no such file"], strict=False):
        assert result.status == "error"
        assert cause in result.reason
    assert results[3] == ordinary[1]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("list.mp4", "ffconcat version 1.0\nfile secret.flac\n"),
        (
            "list.m3u8",
            "#EXTM3U\n#EXT-X-TARGETDURATION:13\n#EXTINF:13,\nsecret.flac\n#EXT-X-ENDLIST\n",
        ),
    ],
)
def test_a_playlist_cannot_reach_other_files(name, content, tmp_path):
    shutil.copy(demur.SAMPLE, tmp_path / "secret.flac")
    (tmp_path / name).write_text(content)
    assert demur.analyze(tmp_path / name).status == "error"


def test_two_microphones_are_two_people(tmp_path):
    sample = next(audio_tracks(demur.SAMPLE, None, None)).read(0, 20) * 0.5
    first = np.where(np.arange(len(sample)) < 3.7 * RATE, sample, 0)
    second = sample - first
    path = write_wav(tmp_path / "a.wav", [first + 0.1 * second, second + 0.1 * first])
    assert "--channel" in demur.analyze(path).reason
    assert plain(demur.analyze(path, channel=1).transcript) == plain("I walk to work on most days")
    assert "walk" not in demur.analyze(path, channel=2).transcript
    assert "no channel 3" in demur.analyze(path, channel=3).reason
