"""A loopback TCP relay that can misbehave as networks do."""

import asyncio
from contextlib import suppress


class Relay:
    def __init__(self, target_port, handshake=None):
        self._target_port, self._handshake = target_port, handshake
        self._flows, self._dropped = set(), set()
        self.cut_after_bytes = None
        """Hang up on each connection once the server has sent this much."""
        self.before_answer = None
        """Awaited before each piece that the server sends is passed on."""

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._server.close()
        await self.hang_up()

    def drop_flows(self):
        """Forget the open connections without a word, as a NAT does. New ones work."""
        self._dropped |= self._flows

    async def hang_up(self):
        flows = list(self._flows)
        for flow in flows:
            flow.cancel()
        await asyncio.gather(*flows, return_exceptions=True)

    async def _accept(self, reader, writer):
        flow, writers = asyncio.current_task(), [writer]
        self._flows.add(flow)
        try:
            with suppress(
                OSError, asyncio.IncompleteReadError, asyncio.CancelledError, ExceptionGroup
            ):
                if self._handshake:
                    await self._handshake(reader, writer)
                far_reader, far_writer = await asyncio.open_connection(
                    "127.0.0.1", self._target_port
                )
                writers.append(far_writer)
                async with asyncio.TaskGroup() as pumps:
                    pumps.create_task(self._pump(flow, reader, far_writer, is_client=True))
                    pumps.create_task(self._pump(flow, far_reader, writer, is_client=False))
        finally:
            self._flows.discard(flow)
            self._dropped.discard(flow)
            for end in writers:
                end.transport.abort()

    async def _pump(self, flow, reader, writer, is_client):
        total = 0
        while chunk := await reader.read(16384):
            total += len(chunk)
            if not is_client and total > (self.cut_after_bytes or total):
                raise ConnectionError
            if not is_client and self.before_answer:
                await self.before_answer()
            if flow not in self._dropped:
                writer.write(chunk)
                await writer.drain()
        if is_client or flow not in self._dropped:
            raise ConnectionError
