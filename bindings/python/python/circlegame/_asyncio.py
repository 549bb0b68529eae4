"""The client for asyncio."""

import asyncio
import atexit
from collections.abc import Iterable
from contextlib import suppress
from typing import IO, Any

from ._base import BaseClient, Outcome, Source, hash_file, only
from ._core import Answer, Call, stop_callbacks
from ._dictionary import Dictionary, from_json

atexit.register(stop_callbacks)


class AsyncClient(BaseClient):
    """`Client`, for asyncio.

    Any number of calls can be under way at once, on any event loop, and each can be cancelled.
    """

    async def query(
        self, item: str | bytes, *, kind: str | None = None, region: str | None = None
    ) -> Answer:
        """As `Client.query`."""
        return only(await _run(self._look_up([item], kind, region)))

    async def query_many(
        self, items: Iterable[str | bytes], *, kind: str | None = None, region: str | None = None
    ) -> list[Answer]:
        """As `Client.query_many`."""
        answers: list[Answer] = await _run(self._look_up(items, kind, region, all_or_none=True))
        return answers

    async def query_each(
        self, items: Iterable[str | bytes], *, kind: str | None = None, region: str | None = None
    ) -> list[Outcome]:
        """As `Client.query_each`."""
        outcomes: list[Outcome] = await _run(self._look_up(items, kind, region))
        return outcomes

    async def password(self, password: str | bytes) -> Answer:
        """As `Client.password`."""
        return only(await _run(self._core.password(password)))

    async def file(self, file: Source | IO[bytes]) -> Answer:
        """As `Client.file`. Another thread reads it."""
        return only(await _run(self._core.file(await asyncio.to_thread(hash_file, file))))

    async def connect(self) -> Dictionary:
        """As `Client.connect`."""
        return from_json(await _run(self._core.ready()))

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()


async def _run(call: Call) -> Any:
    loop = asyncio.get_running_loop()
    future: asyncio.Future[Any] = loop.create_future()

    def settle(result: Any) -> None:
        if not future.done():
            future.set_result(result)

    def done(result: Any) -> None:
        # The loop may have closed meanwhile.
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(settle, result)

    call.start(done)
    try:
        result = await future
    finally:
        call.cancel()
    if isinstance(result, BaseException):
        raise result
    return result
