"""Tell voices apart on one channel. docs/speakers.md has the method."""

from demur.signals.speakers.diarisation import find_voices
from demur.signals.speakers.segmentation import download

__all__ = ["download", "find_voices"]
