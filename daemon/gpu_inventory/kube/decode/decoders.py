"""From the bytes of a list page or a watch to raw objects, one at a time.

Both decoders give the event loop a turn between chunks.
"""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import ijson
import msgspec

from gpu_inventory.config.settings import DecoderName
from gpu_inventory.core.resources.spec import Resource
from gpu_inventory.kube.connection import Body
from gpu_inventory.kube.decode.json_limits import JsonLimits, without_bulk
from gpu_inventory.kube.decode.wire_fields import decoders
from gpu_inventory.kube.errors import ClusterError

MAX_OBJECT_BYTES = 16 << 20
IJSON_BACKEND: str = ijson.backend

Sink: TypeAlias = Callable[[Any], None]

_CHUNK_BYTES = 1 << 16
# A list keeps the loop busy for seconds, and an answer needs about ten turns of it meanwhile.
_LIST_BYTES_PER_TURN = 1 << 14
_FAST_CHUNK_BYTES = 1 << 19
_MOST_PAGE_BYTES = 16 << 20
_ITEMS_PER_TURN = 100
_UNUSUAL = (msgspec.DecodeError, UnicodeError, RecursionError)


def _ignore(value: Any) -> None:
    pass


def _too_large() -> ClusterError:
    detail = (
        f"the server sent an object of over {MAX_OBJECT_BYTES >> 20} MiB, which no cluster stores"
    )
    return ClusterError("protocol", detail)


@contextmanager
def _json_errors() -> Iterator[None]:
    try:
        yield
    except (ijson.JSONError, ArithmeticError, ValueError) as error:
        detail = "the answer was cut short or is not JSON; is a proxy in the way?"
        raise ClusterError("protocol", detail) from error


class _Feed:
    """What ijson reads from: bytes already received, then the rest of a body."""

    def __init__(self, body: Body | None, received: bytes | bytearray | memoryview) -> None:
        self._body = body
        self._received = memoryview(received)
        self._limits = JsonLimits()
        self._filtered = b""
        self.object_bytes = 0
        self.is_blank = True
        self.tap: Callable[[bytes], None] | None = None

    async def read(self, size: int) -> bytes:
        await asyncio.sleep(0)
        if size and not self._filtered:
            self._filtered = await self._next_chunk()
        piece, self._filtered = self._filtered[:size], self._filtered[size:]
        return piece

    async def _next_chunk(self) -> bytes:
        while True:
            if self._received:
                chunk = bytes(self._received[:_CHUNK_BYTES])
                self._received = self._received[_CHUNK_BYTES:]
            elif not (self._body and (chunk := await self._body.read(_CHUNK_BYTES))):
                return b""
            self.object_bytes += len(chunk)
            if self.object_bytes > MAX_OBJECT_BYTES:
                raise _too_large()
            if chunk := self._limits.filter(without_bulk(chunk)):
                self.is_blank = self.is_blank and chunk.isspace()
                if self.tap:
                    self.tap(chunk)
                return chunk
            await asyncio.sleep(0)


class IjsonDecoder:
    async def page(self, body: Body, on_item: Sink, on_metadata: Sink = _ignore) -> Any:
        """Pass on a list's items, and its `metadata` as soon as that is known. Returns it too."""
        return await self._page(_Feed(body, b""), on_item, on_metadata)

    async def watch(self, body: Body, on_event: Sink) -> None:
        await self._events(_Feed(body, b""), on_event)

    async def _page(self, feed: _Feed, on_item: Sink, on_metadata: Sink) -> Any:
        found = ijson.sendable_list()
        parser = ijson.items_coro(found, "metadata")

        def tap(chunk: bytes) -> None:
            # A second parser doubles the cost, so it goes once it has yielded, usually at once.
            for start in range(0, len(chunk), 1024):
                parser.send(chunk[start : start + 1024])
                if found:
                    feed.tap = None
                    on_metadata(found[0])
                    return

        feed.tap = tap
        with _json_errors():
            async for item in ijson.items(feed, "items.item", buf_size=_LIST_BYTES_PER_TURN):
                feed.object_bytes = 0
                on_item(item)
        return found[0] if found else None

    async def _events(self, feed: _Feed, on_event: Sink) -> None:
        with _json_errors():
            try:
                async for event in ijson.items(
                    feed, "", multiple_values=True, buf_size=_CHUNK_BYTES
                ):
                    feed.object_bytes = 0
                    on_event(event)
            except ijson.IncompleteJSONError:
                if not feed.is_blank:  # A watch without events is no error.
                    raise


class MsgspecDecoder(IjsonDecoder):
    """Decodes a page or a batch of events at once. Anything large or unusual goes through ijson."""

    def __init__(self, resource: Resource[Any]) -> None:
        self._pages, self._lines = decoders(resource)

    async def page(self, body: Body, on_item: Sink, on_metadata: Sink = _ignore) -> Any:
        received = bytearray()
        while chunk := await body.read(_FAST_CHUNK_BYTES):
            received += chunk
            if len(received) > _MOST_PAGE_BYTES:
                return await self._page(_Feed(body, received), on_item, on_metadata)
            await asyncio.sleep(0)
        try:
            page = self._pages.decode(received)
        except _UNUSUAL:
            return await self._page(_Feed(None, received), on_item, on_metadata)
        del received
        on_metadata(page["metadata"])
        for index, item in enumerate(page["items"]):
            if index % _ITEMS_PER_TURN == 0:
                await asyncio.sleep(0)
            on_item(item)
        return page["metadata"]

    async def watch(self, body: Body, on_event: Sink) -> None:
        rest = bytearray()
        while chunk := await body.read(_FAST_CHUNK_BYTES):
            view, start, end = memoryview(chunk), chunk.find(b"\n") + 1, chunk.rfind(b"\n") + 1
            if start:  # Only a line that two chunks share is copied.
                await self._deliver(rest + view[:start], on_event)
                await self._deliver(view[start:end], on_event)
                rest.clear()
            rest += view[end:]
            if len(rest) > MAX_OBJECT_BYTES:
                raise _too_large()
            await asyncio.sleep(0)
        await self._deliver(rest, on_event)

    async def _deliver(self, lines: bytearray | memoryview, on_event: Sink) -> None:
        try:
            events = self._lines.decode_lines(lines)
        except _UNUSUAL:
            events = None
        # An ERROR event holds a Status, whose fields the wire fields leave out.
        if events is None or any(event["type"] == "ERROR" for event in events):
            await self._events(_Feed(None, lines), on_event)
            return
        for event in events:
            on_event(event)


def make_decoder(name: DecoderName, resource: Resource[Any]) -> IjsonDecoder:
    return MsgspecDecoder(resource) if name == "msgspec" else IjsonDecoder()
