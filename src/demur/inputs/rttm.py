"""Read who speaks when from RTTM, the format that diarisation tools write."""

import math
from collections import defaultdict
from pathlib import Path

from demur.errors import InputError
from demur.inputs.files import read_text
from demur.inputs.voices import Voices
from demur.records import Span

LISTED_RECORDINGS = 5


def read_rttm(path: Path, media: Path | None = None, count: int | None = None) -> Voices:
    """Where the file covers several recordings, `media` picks one by its name."""
    recordings: dict[str, dict[str, list[Span]]] = defaultdict(lambda: defaultdict(list))
    for number, line in enumerate(read_text(path).splitlines(), 1):
        fields = line.split()
        if fields and fields[0].upper() == "SPEAKER":
            try:
                recording, speaker, span = _turn(fields)
            except ValueError, IndexError:
                raise InputError(
                    f"line {number} of {path.name} is not an RTTM turn, which reads "
                    '"SPEAKER recording 1 start duration <NA> <NA> name", in seconds'
                ) from None
            recordings[recording][speaker].append(span)
    if len(recordings) > 1:
        stems = (media.stem, media.name, media.stem.replace(" ", "_")) if media else ()
        if not (found := [stem for stem in stems if stem in recordings]):
            raise InputError(
                f"{path.name} covers {len(recordings)} recordings "
                f"({', '.join(list(recordings)[:LISTED_RECORDINGS])}), "
                "and none has the name of this one"
            )
        recordings = {found[0]: recordings[found[0]]}
    voices = Voices.of(next(iter(recordings.values()), {}), count, named=True)
    if not voices.speakers:
        raise InputError(f"{path.name} has no SPEAKER lines with any talk in them")
    if count and len(voices.speakers) < count:
        raise InputError(f"{path.name} has {len(voices.speakers)} speaker(s), not {count}")
    return voices


def _turn(fields: list[str]) -> tuple[str, str, Span]:
    """Tools write names with spaces in them, so fields are counted from the first <NA>."""
    blank = fields.index("<NA>") if "<NA>" in fields[5:] else 5
    start, length = (float(field.replace(",", ".")) for field in fields[blank - 2 : blank])
    name = fields[blank + 2 :]
    # A confidence and a look-ahead time may follow.
    name = name[:-2] if len(name) > 2 else name[:1]
    if blank < 5 or not name or not (start >= 0 and length >= 0 and math.isfinite(start + length)):
        raise ValueError
    return " ".join(fields[1 : blank - 3]), " ".join(name), (start, round(start + length, 6))
