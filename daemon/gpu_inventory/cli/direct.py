"""A client that reads the clusters itself, with the daemon's watchers."""

import asyncio
import sys
import threading
import time
from collections.abc import Coroutine, Iterator
from contextlib import AsyncExitStack, contextmanager, nullcontext
from typing import Any, TypeVar

from rich.console import Console
from rich.text import Text

from gpu_inventory.api.bodies import Answer
from gpu_inventory.api.queries import parse_query
from gpu_inventory.api.routes import ROUTES
from gpu_inventory.app.logs import configure_logs
from gpu_inventory.app.process import tune_process
from gpu_inventory.cli.local import LocalTransport
from gpu_inventory.client import Client, _client_over
from gpu_inventory.client._http import Parameters
from gpu_inventory.config.settings import Settings
from gpu_inventory.fleet.context_specs import make_specs
from gpu_inventory.fleet.fitting import Fitting
from gpu_inventory.fleet.fleet import Fleet
from gpu_inventory.fleet.lists import read

T = TypeVar("T")

_LIST_SECONDS = 120


class _Loop:
    """An event loop in a thread of its own, where Ctrl-C is never raised.

    Raised inside asyncio, it would leave the loop unfit to stop the watchers and their plugins.
    The loop is left open: closing it would wait for name look-ups that may hang.
    """

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()


def _client(fleet: Fleet, loop: _Loop) -> Client:
    def changes() -> Iterator[None]:
        while True:
            seen = fleet.changes
            yield
            time.sleep(0.5)
            loop.run(fleet.changed(seen, 3600))

    def answer(path: str, parameters: Parameters) -> Answer:
        query = parse_query(ROUTES[path].query, parameters)
        return loop.run(read(fleet, ROUTES[path], query, patience_seconds=_LIST_SECONDS))

    return _client_over(
        LocalTransport(
            read=answer,
            fit=lambda question: loop.run(Fitting(fleet).answer(question)),
            changes=changes,
        )
    )


@contextmanager
def read_clusters(settings: Settings, *, follow: bool) -> Iterator[Client]:
    specs = make_specs(settings)
    configure_logs("error", "console")
    fleet, stack, loop = Fleet(once=not follow), AsyncExitStack(), _Loop()

    async def start() -> None:
        tune_process(len(specs))
        await stack.enter_async_context(fleet)
        await fleet.apply(specs)

    try:
        loop.run(start())
        _settle(fleet, loop)
        yield _client(fleet, loop)
    finally:
        loop.run(stack.aclose())


def _settle(fleet: Fleet, loop: _Loop) -> None:
    console = Console(stderr=True)
    with console.status("Connecting") if sys.stderr.isatty() else nullcontext() as spinner:
        while progress := loop.run(_progress(fleet)):
            if spinner:
                spinner.update(Text(progress))


async def _progress(fleet: Fleet) -> str | None:
    """Waits a moment for news. None once no context is syncing."""
    if fleet.is_settled:
        return None
    await fleet.changed(fleet.changes, 0.1)
    watchers = fleet.watchers.values()
    listed = sum(counters.listed for watcher in watchers for counters in watcher.counters.values())
    done = sum(watcher.context.state != "syncing" for watcher in watchers)
    return f"Listing: {listed:,} objects, {done} of {len(watchers)} contexts done"
