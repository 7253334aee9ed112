"""Calls over NATS: their subjects and messages, and the hub's end of them.

A call is one compressed message, so that a body of our limit fits NATS's. A reply is as many
messages as it needs, with the headers `Code`, `Part` and `Parts`.
"""

import asyncio
import secrets
import zlib
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field

import msgspec
from nats.aio.msg import Msg

from gpu_inventory.api.calls import MAX_BODY_BYTES, MAX_URL_BYTES, Call, Refusal, Reply, too_large
from gpu_inventory.remote.errors import RemoteError, too_large_answer
from gpu_inventory.remote.nats import NatsConnection

_MOST_CALL_BYTES = MAX_BODY_BYTES + (16 << 10)
_NO_RESPONDERS = "503"


class Subjects:
    def __init__(self, member: str) -> None:
        self.request = f"gpu-inventory.{member}.request"
        self.changed = f"gpu-inventory.{member}.changed"
        self.replies = f"gpu-inventory.{member}.reply."


def call_message(call: Call) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(call), 1)


def read_call(message: bytes) -> Call:
    stream = zlib.decompressobj()
    try:
        written = stream.decompress(message, _MOST_CALL_BYTES)
        if stream.unconsumed_tail:
            raise too_large()
        call = msgspec.msgpack.decode(written, type=Call)
    except (zlib.error, msgspec.DecodeError, UnicodeError, RecursionError):
        raise Refusal(400, "the message is not a hub's request") from None
    if len(call.path) + sum(len(n) + len(v) + 2 for n, v in call.parameters) > MAX_URL_BYTES:
        raise Refusal(414, "the path and its parameters are longer than 8 KiB; send fewer")
    return call


def reply_messages(reply: Reply, most_bytes: int) -> Iterator[tuple[bytes, dict[str, str]]]:
    starts = range(0, len(reply.body) or 1, most_bytes)
    for part, start in enumerate(starts):
        headers = {"Code": str(reply.status), "Part": str(part), "Parts": str(len(starts))}
        yield reply.body[start : start + most_bytes], headers


@dataclass
class _Awaited:
    reply: asyncio.Future[Reply]
    most_bytes: int
    body: bytearray = field(default_factory=bytearray)
    parts: int = 0


class NatsLink:
    def __init__(self, connection: NatsConnection, member: str) -> None:
        self._connection, self._member, self._subjects = connection, member, Subjects(member)
        self._inbox = f"{self._subjects.replies}{secrets.token_hex(8)}"
        self._awaited: dict[str, _Awaited] = {}
        self._news = asyncio.Event()
        self._is_subscribed = self._was_up = False

    async def call(self, call: Call, most_bytes: int) -> Reply:
        await self._subscribe()
        subject = f"{self._inbox}.{secrets.token_hex(6)}"
        awaited = _Awaited(asyncio.get_running_loop().create_future(), most_bytes)
        self._awaited[subject] = awaited
        try:
            await self._connection.publish(
                self._subjects.request, call_message(call), reply=subject
            )
            return await awaited.reply
        finally:
            del self._awaited[subject]

    async def news(self) -> AsyncIterator[None]:
        await self._subscribe()
        with self._connection.telling(self._on_connection):
            while True:
                await self._news.wait()
                self._news.clear()
                yield

    async def close(self) -> None:
        if self._is_subscribed:
            await self._connection.unsubscribe(f"{self._inbox}.*")
            await self._connection.unsubscribe(self._subjects.changed)

    async def _subscribe(self) -> None:
        if not self._is_subscribed:
            self._is_subscribed = True
            await self._connection.subscribe(f"{self._inbox}.*", self._on_reply)
            await self._connection.subscribe(self._subjects.changed, self._on_changed)

    async def _on_changed(self, message: Msg) -> None:
        self._news.set()

    def _on_connection(self) -> None:
        """A call under way is lost with the connection, or was what the server has forbidden."""
        trouble, is_up = self._connection.trouble, self._connection.is_up
        if is_up != self._was_up:
            self._news.set()
        self._was_up = is_up
        if not is_up or f"gpu-inventory.{self._member}." in str(trouble):
            for awaited in self._awaited.values():
                if not awaited.reply.done():
                    awaited.reply.set_exception(self._connection.trouble_now())
                    awaited.reply.exception()  # Its caller may fail before it looks.

    async def _on_reply(self, message: Msg) -> None:
        awaited = self._awaited.get(message.subject)
        if awaited and not awaited.reply.done():
            try:
                self._add_part(awaited, message)
            except RemoteError as error:
                awaited.reply.set_exception(error)

    def _add_part(self, awaited: _Awaited, message: Msg) -> None:
        headers, where = message.headers or {}, self._connection.where
        if headers.get("Status") == _NO_RESPONDERS:
            remedy = f"start it with nats.member: {self._member}, and run `check` there"
            raise RemoteError("unreachable", f"it is not connected to {where}; {remedy}")
        try:
            status, part, parts = (int(headers[name]) for name in ("Code", "Part", "Parts"))
        except (KeyError, ValueError):
            raise RemoteError("protocol", "it answers, but not as gpu-inventory does") from None
        if part != awaited.parts:
            raise RemoteError("unreachable", f"{where} has lost a part of its answer")
        awaited.body += message.data
        awaited.parts += 1
        if len(awaited.body) > awaited.most_bytes:
            raise too_large_answer("it", awaited.most_bytes)
        if awaited.parts >= parts:
            awaited.reply.set_result(Reply(status, bytes(awaited.body)))
