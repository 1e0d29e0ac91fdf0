"""The BAH layout and its submission rules, on an invented release."""

import numpy as np
import pytest
import yaml

import demur
from demur.errors import InputError
from demur.inputs.transcripts import given_turns
from demur.learning.datasets import load_dataset
from demur.learning.metrics import official_ap
from demur.learning.submission import submitted_units

IDS = [
    "Videos/10001/Visite_1/10001_Question_4_2025-02-03 09-15-42_Video.mp4",
    "Videos/10002/Visite_1/10002_Question_1_2025-02-03_09-15-42_Video-DESKTOP-X1.mp4",
    "Videos/10003/Visite_1/10003_Question_7_2025-02-03_09-15-42_Video.mp4",
]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content, "utf-8")


@pytest.fixture
def release(tmp_path):
    root = tmp_path / "data"
    write(root / "split/train.txt", f"{IDS[0]},1,Chess, I suppose, but I should sleep.\n")
    write(root / "split/test.txt", f"{IDS[1]},0,I feed the hens.\n{IDS[2]},1,Not sure yet.\n")
    chunks = [
        {"text": " Chess, I suppose,", "timestamp": (0.0, 28.0)},
        {"text": " but", "timestamp": (0.0, None)},
    ]
    write(root / "transcription" / IDS[0] / "other.yml", yaml.dump({"chunks": chunks}))
    write(root / "transcription" / IDS[0] / "._other.yml", "debris")
    nothing = []  # shared, so that the file gets an anchor and an alias
    records = {
        IDS[0]: {
            "time_detailed_ah": [["00:00:01.500", 62.2]],
            "all_cues": [{"audio": None}, {"audio": None}],
            "frame_annotation": [[f"{IDS[0]}/frame-{n}.jpg", int(n > 1)] for n in range(4)],
            "transcript": {"chunks": chunks},
        },
        IDS[1]: {"time_detailed_ah": nothing, "frame_annotation": nothing, "certainty_ah": nothing},
        IDS[2]: {"time_detailed_ah": None},
    }
    write(root / "video_annotation_transcript.yaml", yaml.dump(records))
    write(
        root / "meta_data.yml",
        "'10001':\n  Age range: 25 - 34 years\n  Gender: 'Null'\n  Is student: Yes\n",
    )
    return tmp_path


def test_the_whole_layout(release):
    first, second, third = load_dataset(release)
    assert (first.participant, first.question, first.label, first.split) == (
        "10001",
        "bah:4",
        1,
        "train",
    )
    assert first.text == "Chess, I suppose, but I should sleep."
    assert [(t.start, t.end) for t in given_turns(first)] == [(0, 28), (28, None)]
    assert (first.segments, first.frame_labels) == (((1.5, 62.2),), "0011")
    assert first.metadata == {"age_range": "25 - 34 years", "is_student": "Yes"}
    assert (second.segments, third.segments) == ((), None)


def test_frame_splits_stand_in_for_the_annotation_file(release):
    (release / "data/video_annotation_transcript.yaml").unlink()
    lines = [f"{IDS[0]}/frame-{n}.jpg,{int(n >= 6)}\n" for n in range(12)]
    write(release / "data/split-frames/train.txt", "".join(sorted(lines)))
    assert load_dataset(release)[0].segments == ((0.25, 0.5),)


def test_yaml_cannot_run_code(release):
    write(release / "data/meta_data.yml", "a: !!python/object/apply:os.getcwd []")
    with pytest.raises(InputError, match="not valid YAML"):
        load_dataset(release)


def test_the_private_test_is_submitted_but_never_scored(tmp_path, cli):
    write(
        tmp_path / "split/test.txt",
        "".join(f"{name},0,I might, {n} days.\n" for n, name in enumerate(IDS)),
    )
    write(
        tmp_path / "video.csv", "video-path,label\n" + "".join(f"{name},0\n" for name in IDS[::-1])
    )
    with pytest.raises(InputError, match="placeholders"):
        demur.evaluate(tmp_path)
    assert cli("submit", tmp_path, "--out", tmp_path / "s")[0] == 0
    full, short = (
        [
            line.split(",")
            for line in (tmp_path / f"s/{form}-probabilities/trial-0.txt").read_text().splitlines()
        ]
        for form in ("with", "without")
    )
    assert [row[0] for row in full] == IDS[::-1]
    assert short == [[row[0], row[3]] for row in full]
    assert all(float(no) + float(yes) == 1.0 and label in "01" for _, no, yes, label in full)
    assert "exists" in cli("submit", tmp_path, "--out", tmp_path / "s")[2]
    write(tmp_path / "t.txt", f"{IDS[0]},0\n")
    assert (
        "lists 1 answers"
        in cli("submit", tmp_path, "--template", tmp_path / "t.txt", "--out", tmp_path / "u")[2]
    )


def test_overconfident_scores_keep_their_official_ap():
    random = np.random.default_rng(0)
    labels = random.integers(2, size=500)
    scores = 1 / (1 + np.exp(-8 * (labels - 0.5 + random.normal(0, 0.6, 500))))
    submitted, ones = submitted_units(scores) / 10_000, np.ones((1, 500))
    assert submitted.max() < 0.999
    assert (np.diff(submitted[np.argsort(scores)]) >= 0).all()
    assert official_ap(labels, submitted, ones) > official_ap(labels, scores, ones) + 0.15
