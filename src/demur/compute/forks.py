"""A forked process inherits its parent's models without their threads.

Using one would wait for those threads for ever, and so would freeing it when the process ends. So
the fork never touches them, and hands its work to worker processes, which are no forks.
"""

import ctypes
import os

from demur.compute.ctranslate import _loaded


class _State:
    used = False
    inherited = False


def note_models_in_use() -> None:
    _State.used = True


def has_inherited_models() -> bool:
    return _State.inherited


def _after_fork() -> None:
    _State.inherited = _State.used or bool(_loaded)
    # A reference that is never given back, which alone outlasts the interpreter's shutdown.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(list(_loaded.values())))
    _loaded.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
