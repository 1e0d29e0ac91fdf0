"""The model, loaded once, and the threads that do the work away from the event loop."""

import asyncio
import re
import shutil
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar
from uuid import uuid4

from fastapi import Depends, HTTPException, Request, Response
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection

from demur.analysis import analyze_answer
from demur.api import SAMPLE
from demur.batch import analyze_one
from demur.compute.hardware import MAX_WORKERS, one_blas_thread, workers_for
from demur.compute.pools import DECODERS
from demur.compute.runtime import Runtime
from demur.errors import ModelError
from demur.inputs.media import lasts_longer
from demur.models.base import Model
from demur.records import Analysis, Answer
from demur.server.settings import Settings
from demur.server.uploads import Submission, scratch_folder, to_answer

Result = TypeVar("Result")

# Two, so that a short answer can pass an hour-long one. The other workers are for live sessions.
RECORDINGS_AT_ONCE = 2
CLIENT_LEFT = 499
# A message's last clause, if it names an option. What users wrote is in quotation marks.
_ABOUT_OPTIONS = re.compile(r'[.;](?=[^.;"]* --[a-z])[^.;"]*$')


class Engine:
    def __init__(self, model: Model, settings: Settings, scratch: Path) -> None:
        self.model, self.settings, self.scratch = model, settings, scratch
        self._text_runtime = Runtime(workers_for(MAX_WORKERS))
        # Twice the workers, so that the next text is ready whenever the encoder comes free.
        self._texts = ThreadPoolExecutor(2 * self._text_runtime.workers)
        self._recordings = ThreadPoolExecutor(RECORDINGS_AT_ONCE)
        self._recording_turn = asyncio.Semaphore(RECORDINGS_AT_ONCE)
        self.live = ThreadPoolExecutor(settings.max_live)
        self.live_sessions = 0

    def warm_up(self) -> None:
        """Load every engine now, so that no request waits for one, or finds one missing."""
        DECODERS.call(lasts_longer, SAMPLE, self.settings.max_seconds)
        (heard,) = analyze_one(Answer("sample", media=SAMPLE), self.model)
        if heard.status == "error":
            raise ModelError(f"the model failed on the bundled sample: {heard.reason}")
        self._text_runtime.run(analyze_answer, Answer("sample", text=heard.transcript), self.model)

    def close(self) -> None:
        for pool in (self._texts, self._recordings, self.live):
            pool.shutdown(cancel_futures=True)

    @asynccontextmanager
    async def folder(self) -> AsyncIterator[Path]:
        """A place for one request's files. Whoever writes there first makes it."""
        folder = self.scratch / uuid4().hex
        try:
            yield folder
        finally:
            if folder.exists():
                await run_in_threadpool(shutil.rmtree, folder)

    async def receive(self, form: Submission, folder: Path) -> Answer:
        arguments = (form, folder, self.settings.max_seconds)
        if form.file or form.transcript:
            return await run_in_threadpool(to_answer, *arguments)
        return to_answer(*arguments)

    async def analyze(self, answer: Answer, request: Request) -> list[Analysis]:
        if answer.media is None:
            work = partial(self._text_runtime.run, analyze_answer, answer, self.model)
            found = await on(self._texts, work)
        else:
            found = await self.on_recording(partial(analyze_one, answer, self.model), request)
        return [_for_a_client(analysis, answer) for analysis in found]

    async def on_recording(self, work: Callable[[], Result], request: Request) -> Result:
        async with self._recording_turn:
            if await request.is_disconnected():
                raise HTTPException(CLIENT_LEFT, "the client left")
            return await on(self._recordings, work)


def _for_a_client(analysis: Analysis, answer: Answer) -> Analysis:
    """A temporary file's path means nothing there, and neither do the command's options."""
    reason = analysis.reason and _ABOUT_OPTIONS.sub("", analysis.reason)
    if analysis.cause == "speaker":
        reason = f"{reason}. Choose a {'speaker' if analysis.speakers else 'channel'}"
    warnings = tuple(_ABOUT_OPTIONS.sub("", warning) for warning in analysis.warnings)
    return replace(analysis, media=None, reason=reason, warnings=warnings, columns=answer.columns)


async def on(pool: Executor, work: Callable[[], Result]) -> Result:
    return await asyncio.get_running_loop().run_in_executor(pool, work)


@contextmanager
def running_engine(model: Model, settings: Settings) -> Iterator[Engine]:
    with scratch_folder() as scratch, one_blas_thread():
        engine = Engine(model, settings, scratch)
        try:
            engine.warm_up()
            yield engine
        finally:
            engine.close()


async def _engine(connection: HTTPConnection) -> Engine:
    return connection.app.state.engine  # type: ignore[no-any-return]


TheEngine = Annotated[Engine, Depends(_engine)]


def json_response(content: Any, status: int = 200) -> Response:
    """Skips FastAPI's encoder, which takes longer over a result than analysing a text does."""
    return Response(to_json(content, inf_nan_mode="null"), status, media_type="application/json")
