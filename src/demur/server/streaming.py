"""The WebSocket of live analysis: sound comes in, and updates go out."""

import asyncio
import json
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Query, WebSocket, WebSocketDisconnect
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool

from demur.errors import DemurError, InputError
from demur.inputs.recording import RATE
from demur.outputs.report.pages import render_view
from demur.records import ALL, Analysis
from demur.server.engine import Engine, TheEngine, on
from demur.server.live import LiveSession

router = APIRouter()

LOOK_EVERY_SECONDS = 0.1
# The WebSocket's counterparts of HTTP's 422, 413 and 429.
BAD_INPUT, TOO_LONG, BUSY = 1008, 1009, 1013


@router.websocket("/v1/live")
async def live(
    socket: WebSocket,
    engine: TheEngine,
    rate: Annotated[int, Query(ge=8000, le=192_000)] = RATE,
    question: Annotated[str | None, Query(max_length=2000)] = None,
    speaker: Annotated[str | None, Query(max_length=200)] = None,
    view: bool = False,
) -> None:
    await socket.accept()
    with suppress(WebSocketDisconnect):
        if engine.live_sessions >= engine.settings.max_live:
            reason = f"{engine.settings.max_live} live sessions are running; try again shortly"
            return await _fail(socket, BUSY, reason)
        engine.count_live_sessions(+1)
        try:
            if (speaker or "").strip().casefold() == ALL:
                raise InputError("a live session follows one speaker; name them in place of all")
            session = LiveSession(engine.model, rate, question or None, speaker)
            code = await _Stream(socket, engine, session, view).run()
        except DemurError as error:
            return await _fail(socket, BAD_INPUT, str(error))
        finally:
            engine.count_live_sessions(-1)
        await socket.close(code)
    return None


async def _fail(socket: WebSocket, code: int, reason: str) -> None:
    await socket.send_json({"type": "error", "status": "error", "reason": reason})
    await socket.close(code)


class _Stream:
    def __init__(self, socket: WebSocket, engine: Engine, session: LiveSession, view: bool) -> None:
        self.socket, self.engine, self.session, self.view = socket, engine, session, view
        self.listening = True

    async def run(self) -> int:
        """Returns the code to close with."""
        await self.socket.send_json({"type": "ready"})
        updates = asyncio.create_task(self._send_updates())
        try:
            asked_to_end = await self._listen(updates)
        finally:
            # Not cancelled: its thread would go on, and keep its place in the pool.
            self.listening = False
            await updates
        if not self.session.samples:
            raise InputError("no sound was sent")
        final = await on(self.engine.live, self.session.finish)
        if not asked_to_end:
            note = f"stopped at the limit of {self.engine.settings.max_minutes:g} minutes"
            final = replace(final, warnings=(*final.warnings, note))
        await self._send("final", final)
        return 1000 if asked_to_end else TOO_LONG

    async def _listen(self, updates: asyncio.Task[None]) -> bool:
        settings = self.engine.settings
        while self.session.samples < settings.max_seconds * RATE and not updates.done():
            try:
                message = await asyncio.wait_for(self.socket.receive(), settings.idle_seconds)
            except TimeoutError:
                raise InputError(f"nothing was sent for {settings.idle_seconds:g} s") from None
            if message["type"] == "websocket.disconnect":
                raise WebSocketDisconnect
            if message.get("bytes") is not None:
                await run_in_threadpool(self.session.add, message["bytes"])
                continue
            with suppress(ValueError, RecursionError):
                if json.loads(message["text"]) == {"type": "end"}:
                    return True
            raise InputError('send 16-bit mono samples as binary messages, then {"type": "end"}')
        return False

    async def _send_updates(self) -> None:
        """Phrases that end during one update are all taken by the next, so no backlog builds."""
        while self.listening:
            analysis = await on(self.engine.live, self.session.update)
            if analysis is None:
                await asyncio.sleep(LOOK_EVERY_SECONDS)
            elif self.listening:
                await self._send("update", analysis)

    async def _send(self, kind: str, analysis: Analysis) -> None:
        def encode() -> str:
            message: dict[str, Any] = {"type": kind} | analysis.to_dict()
            if self.view:
                title = "Live: the answer so far" if kind == "update" else analysis.id
                message["view"] = render_view(replace(analysis, id=title))
            return to_json(message, inf_nan_mode="null").decode()

        text = await run_in_threadpool(encode)
        try:
            await self.socket.send_text(text)
        except RuntimeError as error:  # it closed while the message was being made
            raise WebSocketDisconnect from error
