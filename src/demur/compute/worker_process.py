"""A worker process that keeps its models loaded.

The standard library's pools re-run the user's script to start a worker, and give up on every
job when one worker dies. This one is a fresh interpreter on a pipe, and it ends with its parent.
"""

import gc
import logging
import os
import pickle
import signal
import subprocess
import sys
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from logging.handlers import QueueHandler
from queue import SimpleQueue
from threading import Lock, Thread
from typing import IO, Any, cast

from demur.compute import watchdog
from demur.errors import CrashError

# glibc gives each large buffer back to the system, which must then zero it again for the next
# layer. Other allocators ignore these.
TUNING = {
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**29),
    "OPENBLAS_NUM_THREADS": "1",
}
_SETTINGS = ("DEMUR_", "HF_", "PIP_", "CUDA_")


class WorkerProcess:
    def __init__(self, imports: Sequence[str] = ()) -> None:
        """It imports those modules while it waits for its first call."""
        self._settings = _settings()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve({list(imports)})"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ
            | TUNING
            | {"PYTHONPATH": os.pathsep.join(map(str, filter(None, sys.path)))},
        )
        self.close = weakref.finalize(self, _stop, self._process, os.getpid())

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """In this process's working folder. What the worker logs is logged here."""
        request = pickle.dumps(pickle.dumps((_working_folder(), function, arguments)))
        try:
            result, error = self._exchange(request)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError) as cause:
            self.close()
            raise CrashError from cause
        except BaseException:
            self.close()  # its reply would be taken for the next call's
            raise
        if error:
            raise error
        return result

    def _exchange(self, request: bytes) -> Any:
        requests = cast("IO[bytes]", self._process.stdin)
        replies = cast("IO[bytes]", self._process.stdout)
        requests.write(request)
        requests.flush()
        while isinstance(reply := pickle.load(replies), logging.LogRecord):
            if (log := logging.getLogger(reply.name)).isEnabledFor(reply.levelno):
                log.handle(reply)
        return reply

    def kill(self) -> None:
        """From any thread. The call under way ends as a crash."""
        self._process.kill()

    @property
    def usable(self) -> bool:
        return self._process.poll() is None and self._settings == _settings()


def _working_folder() -> str:
    with suppress(FileNotFoundError):  # it may have been deleted
        return os.getcwd()
    return os.sep


def _settings() -> dict[str, str]:
    """What a process takes from its parent as it starts."""
    return {name: value for name, value in os.environ.items() if name.startswith(_SETTINGS)}


def _stop(process: subprocess.Popen[bytes], owner: int) -> None:
    if os.getpid() == owner:  # and not a fork of it
        process.kill()
        with suppress(OSError), process:
            pass  # closes the pipes and waits


class _Replies:
    def __init__(self) -> None:
        self._pipe, self._writing = os.fdopen(os.dup(1), "wb"), Lock()
        os.dup2(2, 1)  # whatever a library prints must not reach the pipe

    def put_nowait(self, reply: object) -> None:
        with self._writing:
            self._pipe.write(pickle.dumps(reply))
            self._pipe.flush()


def _listen(pipe: IO[bytes], requests: SimpleQueue[bytes]) -> None:
    """On a thread of its own, so that even a busy worker ends when its parent does."""
    try:
        while True:
            requests.put(pickle.load(pipe))
    finally:
        os._exit(0)


def serve(imports: Sequence[str]) -> None:
    # A signal to the whole group is the parent's to act on; a server finishes its requests first.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    watchdog.enable()
    requests: SimpleQueue[bytes] = SimpleQueue()
    Thread(target=_listen, args=(os.fdopen(os.dup(0), "rb"), requests), daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    replies, log = _Replies(), logging.getLogger("demur")
    log.addHandler(QueueHandler(replies))  # type: ignore[arg-type]
    log.setLevel(logging.DEBUG)
    gc.disable()  # imports make many objects and no rubbish
    for name in imports:
        with suppress(ImportError):  # the call that needs it will say so
            import_module(name)
    gc.freeze()
    gc.enable()
    with suppress(BrokenPipeError):
        while True:
            reply: tuple[Any, Exception | None]
            try:
                folder, function, arguments = pickle.loads(requests.get())
                os.chdir(folder)
                reply = function(*arguments), None
            except Exception as error:
                reply = None, error
            replies.put_nowait(reply)
    os._exit(0)
