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
from typing import Annotated, Any
from uuid import uuid4

from fastapi import Depends, Request, Response
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool
from starlette.requests import HTTPConnection

from demur.api import SAMPLE
from demur.batch import analyze_parcel
from demur.compute.hardware import MAX_WORKERS, one_blas_thread, workers_for
from demur.compute.pools import ANALYSTS, DECODERS
from demur.compute.workers import RECORDINGS_AT_ONCE, TEXTS_AT_ONCE, trim_heap
from demur.errors import ModelError
from demur.inputs.media import lasts_longer
from demur.models.base import Model
from demur.records import Analysis, Answer
from demur.server.queues import ALONE, ClientLeftError, ParcelQueue
from demur.server.settings import Settings
from demur.server.uploads import Submission, scratch_folder, to_answer

# Two, so that a short answer can pass an hour-long one. Each holds the models, which take
# most of the server's memory, so live sessions share the two with uploads.
WORKERS = 2
PATIENCE_SECONDS = 20  # longer than a parcel of short recordings takes
# A parcel's results arrive together, so longer answers than these do not share one with others.
SHORT_SECONDS, SHORT_CHARACTERS = 60, 4000
PARCEL_CHARACTERS = 200_000  # the vectors of all its words are in memory together
# A message's last clause, if it names an option. What users wrote is in quotation marks.
_ABOUT_OPTIONS = re.compile(r'[.;](?=[^.;"]* --[a-z])[^.;"]*$')


class Engine:
    def __init__(self, model: Model, settings: Settings, scratch: Path) -> None:
        self.model, self.settings, self.scratch = model, settings, scratch
        lanes = workers_for(MAX_WORKERS)
        self._readers = ThreadPoolExecutor(2 * lanes)
        self._read = partial(analyze_parcel, model, lanes)
        # Two queues, so that a short text never waits behind a long one.
        self._short_texts = _queue(self._readers, self._read, lanes)
        self._long_texts = _queue(self._readers, self._read_long, lanes)
        self._listeners = ThreadPoolExecutor(WORKERS)
        self._recordings = _queue(self._listeners, self._listen, WORKERS)
        self._recording_turn = asyncio.Semaphore(WORKERS)
        self.live = ThreadPoolExecutor(settings.max_live)
        self.live_sessions = 0

    def warm_up(self) -> None:
        """Load every engine now, so that no request waits for one, or finds one missing."""
        DECODERS.call(lasts_longer, SAMPLE, self.settings.max_seconds)
        ((heard,),) = self._listen([Answer("sample", media=SAMPLE)])
        if heard.status == "error":
            raise ModelError(f"the model failed on the bundled sample: {heard.reason}")
        ANALYSTS.call(trim_heap)  # on a first run, the worker has just converted the models
        self._read([Answer("sample", text=heard.transcript)])

    def _read_long(self, parcel: list[Answer]) -> list[list[Analysis]]:
        """A lone text is spread over the lanes that are free."""
        return self._read(parcel, 1 + self._long_texts.free_lanes * (len(parcel) == 1))

    def _listen(self, parcel: list[Answer]) -> list[list[Analysis]]:
        """A lone parcel gets all the cores, unless a live session will want its share."""
        return analyze_parcel(self.model, WORKERS if self.live_sessions else 1, parcel)

    def count_live_sessions(self, change: int) -> None:
        """While there are any, uploads leave them a worker."""
        self.live_sessions += change
        self._recordings.set_lanes(WORKERS - bool(self.live_sessions))

    def close(self) -> None:
        for pool in (self._readers, self._listeners, self.live):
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
        if answer.media:
            queue, room = self._recordings, await self._room_for_recording(answer.media)
        elif answer.text and len(answer.text) <= SHORT_CHARACTERS:
            queue, room = self._short_texts, self._room_for_text(answer.text)
        else:
            queue, room = self._long_texts, ALONE
        found = await queue.add(answer, room, request.is_disconnected)
        return [_for_a_client(analysis, answer) for analysis in found]

    async def analyze_texts(self, answers: list[Answer], request: Request) -> list[Analysis]:
        queued = (
            self._long_texts.add(one, self._room_for_text(one.text or ""), request.is_disconnected)
            for one in answers
        )
        found = await asyncio.gather(*queued)
        return [_for_a_client(its[0], answer) for its, answer in zip(found, answers, strict=True)]

    def _room_for_text(self, text: str) -> float:
        if self.model.config.recipe.reasoner:  # it is asked about one answer at a time
            return ALONE
        return max(len(text) / PARCEL_CHARACTERS, 1 / TEXTS_AT_ONCE)

    async def _room_for_recording(self, media: Path) -> float:
        if self._recordings.free_lanes:  # it will not wait, so its length need not be found
            return ALONE
        long = await run_in_threadpool(DECODERS.call, lasts_longer, media, SHORT_SECONDS)
        return ALONE if long else 1 / RECORDINGS_AT_ONCE

    async def on_recording[Result](self, work: Callable[[], Result], request: Request) -> Result:
        async with self._recording_turn:
            if await request.is_disconnected():
                raise ClientLeftError
            return await on(self._listeners, work)


def _queue(
    pool: Executor, analyze: Callable[[list[Answer]], list[list[Analysis]]], lanes: int
) -> ParcelQueue[Answer, list[Analysis]]:
    return ParcelQueue(lambda parcel: on(pool, partial(analyze, parcel)), lanes)


def _for_a_client(analysis: Analysis, answer: Answer) -> Analysis:
    """A temporary file's path means nothing there, and neither do the command's options."""
    reason = analysis.reason and _ABOUT_OPTIONS.sub("", analysis.reason)
    if analysis.cause == "speaker":
        reason = f"{reason}. Choose a {'speaker' if analysis.speakers else 'channel'}"
    warnings = tuple(_ABOUT_OPTIONS.sub("", warning) for warning in analysis.warnings)
    return replace(analysis, media=None, reason=reason, warnings=warnings, columns=answer.columns)


async def on[Result](pool: Executor, work: Callable[[], Result]) -> Result:
    return await asyncio.get_running_loop().run_in_executor(pool, work)


@contextmanager
def running_engine(model: Model, settings: Settings) -> Iterator[Engine]:
    with (
        scratch_folder() as scratch,
        one_blas_thread(),
        ANALYSTS.limited(WORKERS, PATIENCE_SECONDS),
    ):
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
