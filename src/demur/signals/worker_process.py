"""A worker process that keeps its models loaded, and is replaced when it dies.

The standard library's pools re-run the user's script to start a worker, and give up on every
job when one worker dies. This one is a fresh interpreter on a pipe, and it ends with its parent.
"""

import os
import pickle
import signal
import subprocess
import sys
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, cast


class WorkerDiedError(Exception):
    pass


class WorkerProcess:
    def __init__(self) -> None:
        # What a process takes from its parent as it starts.
        self.surroundings = surroundings()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        )
        self.close = weakref.finalize(self, _stop, self._process)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        requests, replies = (
            cast("IO[bytes]", p) for p in (self._process.stdin, self._process.stdout)
        )
        try:
            requests.write(pickle.dumps((function, arguments)))
            requests.flush()
            result, error = pickle.load(replies)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError) as cause:
            self.close()
            raise WorkerDiedError from cause
        if error:
            raise error
        return result

    @property
    def usable(self) -> bool:
        return self._process.poll() is None and self.surroundings == surroundings()


def surroundings() -> tuple[str, dict[str, str]]:
    return os.getcwd(), {k: v for k, v in os.environ.items() if k.startswith(("DEMUR_", "HF_"))}


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    with suppress(OSError), process:
        pass  # closes the pipes and waits


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not reach the pipe
    with suppress(EOFError, BrokenPipeError):
        while True:
            function, arguments = pickle.load(sys.stdin.buffer)
            reply: tuple[Any, Exception | None]
            try:
                reply = function(*arguments), None
            except Exception as error:
                reply = None, error
            replies.write(pickle.dumps(reply))
            replies.flush()
    os._exit(0)
