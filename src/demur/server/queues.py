"""Answers wait for a lane, and those that have waited together go as one parcel.

Nothing is held back to fill a parcel, so a lone request starts at once.
"""

import asyncio
import math
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from fastapi import HTTPException

ALONE = 1.0


class ClientLeftError(HTTPException):
    def __init__(self) -> None:
        super().__init__(499, "the client left")


@dataclass(frozen=True)
class _Waiting[Item, Result]:
    item: Item
    room: float
    has_left: Callable[[], Awaitable[bool]]
    result: asyncio.Future[Result]


class ParcelQueue[Item, Result]:
    """`run` takes a parcel, and gives a result for each item. Use it on the event loop only."""

    def __init__(self, run: Callable[[list[Item]], Awaitable[list[Result]]], lanes: int) -> None:
        self._run, self._lanes = run, lanes
        self._waiting: deque[_Waiting[Item, Result]] = deque()
        self._running: set[asyncio.Task[None]] = set()

    @property
    def free_lanes(self) -> int:
        return max(0, self._lanes - len(self._running))

    def set_lanes(self, lanes: int) -> None:
        """Parcels that are under way go on."""
        self._lanes = lanes
        self._fill_lanes()

    def add(
        self, item: Item, room: float, has_left: Callable[[], Awaitable[bool]]
    ) -> asyncio.Future[Result]:
        """`room` is the share of a parcel that the item fills."""
        loop = asyncio.get_running_loop()
        result: asyncio.Future[Result] = loop.create_future()
        self._waiting.append(_Waiting(item, room, has_left, result))
        loop.call_soon(self._fill_lanes)  # once the request's other items are in
        return result

    def _fill_lanes(self) -> None:
        while self._waiting and self.free_lanes:
            task = asyncio.create_task(self._deliver(self._next_parcel()))
            self._running.add(task)
            task.add_done_callback(self._free_lane)

    def _free_lane(self, task: asyncio.Task[None]) -> None:
        self._running.remove(task)
        self._fill_lanes()

    def _next_parcel(self) -> list[_Waiting[Item, Result]]:
        most = math.ceil(len(self._waiting) / self.free_lanes)
        parcel = [self._waiting.popleft()]
        filled = parcel[0].room
        while len(parcel) < most and (filled := filled + self._waiting[0].room) <= ALONE:
            parcel.append(self._waiting.popleft())
        return parcel

    async def _deliver(self, parcel: list[_Waiting[Item, Result]]) -> None:
        for one in parcel:
            if await one.has_left():
                _fail(one.result, ClientLeftError())
        if not (wanted := [one for one in parcel if not one.result.done()]):
            return
        try:
            results = await self._run([one.item for one in wanted])
        except Exception as error:
            if len(wanted) == 1:
                _fail(wanted[0].result, error)
                return
            for one in wanted:  # only the request that causes a failure should get it
                await self._deliver([one])
        else:
            for one, result in zip(wanted, results, strict=True):
                if not one.result.done():
                    one.result.set_result(result)


def _fail[Result](result: asyncio.Future[Result], error: Exception) -> None:
    if not result.done():
        result.set_exception(error)
