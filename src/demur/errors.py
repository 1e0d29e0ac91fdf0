"""Errors whose message is written for the user."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from demur.records import Speaker


class DemurError(Exception):
    """A problem that the user can act on. The command line prints it without a traceback."""


class InputError(DemurError):
    """A file, table or option that cannot be read as asked."""


class ModelError(DemurError):
    """A model or encoder that cannot be fetched, opened or used."""


class WrongTypeError(InputError, TypeError):
    """A Python argument of a type that Demur does not take."""


class NotOursError(InputError):
    """A file in an output's place that Demur did not write, or that has changed since."""


class NoAudioTrackError(InputError):
    """The file opens, but has no sound in it."""


class LimitError(InputError):
    """An input that is larger or longer than Demur takes."""


class SpeakerError(InputError):
    """Several people speak, and it is not known whose words are wanted."""

    def __init__(self, message: str, speakers: tuple[Speaker, ...] = ()) -> None:
        super().__init__(message)
        self.speakers = speakers


class ColumnError(InputError):
    """A table lacks a column that is needed. `titles` are those that it has."""

    def __init__(self, message: str, titles: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.titles = titles


class CrashError(InputError):
    """A worker process died while it was at this input."""

    def __str__(self) -> str:
        return "the decoder crashed or stopped responding on this file, or ran out of memory"
