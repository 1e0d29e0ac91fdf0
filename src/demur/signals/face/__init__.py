"""The face channel: follow one face through a video, and name what it does."""

from demur.signals.face.crops import stored_crops
from demur.signals.face.cues import face_cues
from demur.signals.face.models import face_models
from demur.signals.face.tracks import Face, measure_face

__all__ = ["Face", "face_cues", "face_models", "measure_face", "stored_crops"]
