"""Answers a hub's calls over NATS, whose permissions take the place of tokens."""

import asyncio
import re
from contextlib import suppress

from nats.aio.msg import Msg

from gpu_inventory.api.calls import Refusal, Reply
from gpu_inventory.config.settings import Nats
from gpu_inventory.fleet.tasks import Detached
from gpu_inventory.hub.over_nats import Subjects, read_call, reply_messages
from gpu_inventory.remote.errors import RemoteError
from gpu_inventory.remote.nats import NatsConnection
from gpu_inventory.web.metrics import Exporter
from gpu_inventory.web.problems import Cap, refusal_for
from gpu_inventory.web.service import Outcome, Service, changes_holds

_COALESCE_SECONDS = 0.2


class Responder:
    def __init__(
        self, connection: NatsConnection, settings: Nats, service: Service, exporter: Exporter
    ) -> None:
        self._connection, self._service, self._exporter = connection, service, exporter
        self._grants_holds = settings.holds
        self._subjects = Subjects(settings.member)
        self._reply_subject = re.compile(re.escape(self._subjects.replies) + r"[\w.-]{1,200}")
        self._calls = Cap("requests over NATS")
        self._detached = Detached()

    async def run(self) -> None:
        # Of replicas that share the name, one answers each call.
        await self._connection.subscribe(self._subjects.request, self._on_call, queue="replicas")
        feed = self._service.backend.feed

        def on_connection() -> None:
            if self._connection.is_up and not self._connection.trouble:
                feed.note_change()

        try:
            with self._connection.telling(on_connection):
                while True:
                    seen = feed.changes
                    with suppress(RemoteError):
                        await self._connection.publish(self._subjects.changed, b"")
                    await asyncio.sleep(_COALESCE_SECONDS)
                    await feed.changed(seen, 3600)
        finally:
            await self._detached.stop(patience_seconds=0)

    async def _on_call(self, message: Msg) -> None:
        """A caller cannot have us publish under another member's name."""
        if self._reply_subject.fullmatch(message.reply):
            self._detached.start(self._answer(message))

    async def _answer(self, message: Msg) -> None:
        outcome = Outcome()
        try:
            call = read_call(message.data)
            with self._calls.admit(len(call.body)):
                if (call.method, call.path, call.parameters) == ("GET", "/metrics", ()):
                    reply = Reply(200, await self._exporter.render(compress=False))
                elif changes_holds(call.method, call.path) and not self._grants_holds:
                    raise Refusal(403, "it grants holds over NATS only with nats.holds: true")
                else:
                    outcome = await self._service.answer(call, None)
                    reply = outcome.reply()
        except Exception as error:
            reply = refusal_for(error, message.subject).reply()
        try:
            for data, headers in reply_messages(reply, self._connection.most_bytes):
                await self._connection.publish(message.reply, data, headers=headers)
        except RemoteError:
            self._service.abandon(outcome)
