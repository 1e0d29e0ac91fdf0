"""BAH's segment and frame labels. They give away the answer's label, so they are only targets."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from demur.errors import InputError
from demur.inputs.bah import FRAME_RATE
from demur.inputs.bah_yaml import load_yaml
from demur.inputs.files import read_text
from demur.inputs.segments import parse_span
from demur.records import SPLITS, Answer

_NAMES = ("video_annotation_transcript.yaml", "video_annotation.yaml", "annotation.yml")
_FRAME_LINE = re.compile(r"(.+)/frame-(\d+)\.jpg,([01])\s*")


def annotation_files(root: Path) -> list[Path]:
    """The annotation file or, failing that, the frame-level splits."""
    whole = [root / name for name in _NAMES if (root / name).is_file()]
    by_frame = [root / "split-frames" / f"{split}.txt" for split in SPLITS]
    return whole[:1] or [path for path in by_frame if path.is_file()]


def read_annotations(files: list[Path]) -> dict[str, dict[str, Any]]:
    """For each video, "segments" in seconds and "frames" as a string of 0 and 1."""
    if files[0].suffix == ".txt":
        return _from_frame_splits(files)
    coded = {}
    for video, record in load_yaml(files[0]).items():
        try:
            segments = [parse_span(*times) for times in record.get("time_detailed_ah") or []]
        except (InputError, TypeError, AttributeError) as error:
            raise InputError(f"{files[0].name}, {video}, time_detailed_ah: {error}") from error
        frames = record.get("frame_annotation") or ""
        if frames.strip("01"):
            raise InputError(f"{files[0].name}, {video}, frame_annotation: a label is not 0 or 1")
        coded[video] = {"segments": segments, "frames": frames}
    return coded


def _from_frame_splits(files: list[Path]) -> dict[str, dict[str, Any]]:
    frames: dict[str, dict[int, str]] = defaultdict(dict)
    for path in files:
        for number, line in enumerate(read_text(path).splitlines(), 1):
            if match := _FRAME_LINE.fullmatch(line):
                frames[match[1]][int(match[2])] = match[3]
            elif line.strip():
                raise InputError(
                    f"split-frames/{path.name}, line {number}: expected frame id,label"
                )
    return {
        video: {"frames": "".join(label for _, label in sorted(labels.items()))}
        for video, labels in frames.items()
    }


def with_annotation(answer: Answer, coded: dict[str, Any]) -> Answer:
    frames = coded.get("frames") or None
    segments = tuple(map(tuple, coded.get("segments", ()))) or tuple(
        (run.start() / FRAME_RATE, run.end() / FRAME_RATE)
        for run in re.finditer("1+", frames or "")
    )
    # A positive answer without segments was not coded in time; it is not free of A/H.
    return replace(answer, segments=segments or (None if answer.label else ()), frame_labels=frames)
