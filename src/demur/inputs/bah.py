"""Read a BAH release. Only `split/` has to be there."""

import re
from dataclasses import replace
from pathlib import Path

from demur.errors import InputError
from demur.inputs.bah_yaml import load_yaml
from demur.inputs.files import is_hidden, read_text
from demur.inputs.questions import BAH
from demur.inputs.tables import column_name
from demur.records import SPLITS, Answer

FRAME_RATE = 24
_NAME = re.compile(r"(\d+)_Question_(\d+)_")


def find_root(folder: Path) -> Path | None:
    for root in (folder, folder / "data"):
        if any((root / "split" / f"{split}.txt").is_file() for split in SPLITS):
            return root
    return None


def read_bah(root: Path) -> list[Answer]:
    answers = [
        _answer(root, split, number, line)
        for split in SPLITS
        if (path := root / "split" / f"{split}.txt").is_file() and path.stat().st_size
        for number, line in enumerate(read_text(path).split("\n"), 1)
        if line.strip()
    ]
    people = _participants(root / "meta_data.yml")
    answers = [replace(a, metadata=people.get(a.participant or "", {})) for a in answers]
    # The private test's labels are placeholders.
    if all(answer.split == "test" and answer.label == 0 for answer in answers):
        return [replace(answer, label=None) for answer in answers]
    return answers


def _participants(path: Path) -> dict[str, dict[str, str]]:
    if not path.is_file():
        return {}
    return {
        str(person): {
            column_name(key): {True: "Yes", False: "No"}[value]
            if isinstance(value, bool)
            else str(value)
            for key, value in (record or {}).items()
            if value not in (None, "Null")
        }
        for person, record in load_yaml(path).items()
    }


def _answer(root: Path, split: str, number: int, line: str) -> Answer:
    # Not CSV: the transcript holds bare commas.
    video, label, text = [*line.split(",", 2), "", ""][:3]
    if label.strip() not in {"0", "1"}:
        raise InputError(f"split/{split}.txt, line {number}: expected video id,label,transcript")
    crops = root / "cropped-aligned-faces" / video
    name = _NAME.match(Path(video).name)
    return Answer(
        video,
        media=root / video if (root / video).is_file() else None,
        transcript=_transcript(root / "transcription" / video),
        text=text if text.strip() or not (root / video).is_file() else None,
        crops=crops if crops.is_dir() else None,
        question=BAH + name[2] if name else None,
        participant=name[1] if name else None,
        label=int(label),
        split=split,
        speakers=1,
    )


def _transcript(folder: Path) -> Path | None:
    named = folder / f"{folder.stem}.yml"
    if named.is_file():
        return named
    others = [path for path in folder.glob("*.yml") if not is_hidden(Path(path.name))]
    return others[0] if len(others) == 1 else None
