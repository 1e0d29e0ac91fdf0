"""Errors whose message is written for the user."""


class DemurError(Exception):
    """A problem that the user can act on. The command line prints it without a traceback."""


class InputError(DemurError):
    """A file, table or option that cannot be read as asked."""


class ModelError(DemurError):
    """A model or encoder that cannot be fetched, opened or used."""


class NoAudioTrackError(InputError):
    """The file opens, but has no sound in it."""
