"""A client that reads the clusters itself, with the daemon's watchers."""

import asyncio
import sys
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager, nullcontext

from rich.console import Console
from rich.text import Text

from gpu_inventory.api.routes import ROUTES
from gpu_inventory.app.logs import configure_logs
from gpu_inventory.app.process import tune_process
from gpu_inventory.cli.local import LocalTransport
from gpu_inventory.client import Client, _client_over
from gpu_inventory.config.settings import Settings
from gpu_inventory.fleet.context_specs import make_specs
from gpu_inventory.fleet.fitting import Fitting
from gpu_inventory.fleet.fleet import Fleet


def _client(fleet: Fleet, runner: asyncio.Runner) -> Client:
    def changes() -> Iterator[None]:
        while True:
            seen = fleet.state().changes
            yield
            runner.run(asyncio.sleep(0.5))
            runner.run(fleet.changed(seen, 3600))

    return _client_over(
        LocalTransport(
            read=lambda path, parameters: ROUTES[path].answer(fleet.state(), parameters),
            fit=lambda question: runner.run(Fitting(fleet).answer(question)).body,
            changes=changes,
        )
    )


@contextmanager
def read_clusters(settings: Settings, *, follow: bool) -> Iterator[Client]:
    specs = make_specs(settings)
    configure_logs("error", "console")
    fleet, stack, runner = Fleet(once=not follow), AsyncExitStack(), asyncio.Runner()

    async def start() -> None:
        tune_process(len(specs))
        await stack.enter_async_context(fleet)
        await fleet.apply(specs)
        await _settle(fleet)

    # The runner is left open: closing it would wait for name look-ups that may hang.
    try:
        runner.run(start())
        yield _client(fleet, runner)
    finally:
        runner.run(stack.aclose())


async def _settle(fleet: Fleet) -> None:
    console = Console(stderr=True)
    with console.status("Connecting") if sys.stderr.isatty() else nullcontext() as spinner:
        while not fleet.is_settled:
            await fleet.changed(fleet.state().changes, 0.1)
            if spinner:
                watchers = fleet.watchers.values()
                listed = sum(counters.listed for m in watchers for counters in m.counters.values())
                done = sum(watcher.context.state != "syncing" for watcher in watchers)
                spinner.update(
                    Text(f"Listing: {listed:,} objects, {done} of {len(watchers)} contexts done")
                )
