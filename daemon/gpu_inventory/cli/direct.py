"""A client that reads the clusters itself, with the daemon's watchers."""

import asyncio
import sys
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager, nullcontext
from typing import Any

from rich.console import Console
from rich.text import Text

from gpu_inventory.api.board import Board
from gpu_inventory.api.bodies import FitAnswer
from gpu_inventory.api.fits import Question
from gpu_inventory.app.logs import configure_logs
from gpu_inventory.app.process import tune_process
from gpu_inventory.cli.local import LocalClient
from gpu_inventory.cli.terminal import has_colour
from gpu_inventory.config.settings import Settings
from gpu_inventory.fleet.fleet import Fleet
from gpu_inventory.fleet.waiting import WaitingFits
from gpu_inventory.kube.plans import make_plans


class _DirectClient(LocalClient):
    def __init__(self, fleet: Fleet, runner: asyncio.Runner) -> None:
        self._fleet, self._runner = fleet, runner

    def _board(self) -> Board:
        return self._fleet.board()

    def _fit(self, question: Question) -> FitAnswer:
        return self._runner.run(WaitingFits(self._fleet).answer(question))

    def events(self, *, context: object = ()) -> Iterator[tuple[str, Any]]:
        while True:
            seen = self._board().changes
            yield "inventory", self.inventory()
            self._runner.run(asyncio.sleep(0.5))
            self._runner.run(self._fleet.changed(seen, 3600))


@contextmanager
def read_clusters(settings: Settings, *, follow: bool) -> Iterator[LocalClient]:
    plans = make_plans(settings)
    configure_logs("error", "console")
    fleet, stack, runner = Fleet(once=not follow), AsyncExitStack(), asyncio.Runner()

    async def start() -> None:
        tune_process()
        await stack.enter_async_context(fleet)
        await fleet.apply(plans)
        await _settle(fleet)

    # The runner is left open: closing it would wait for name look-ups that may hang.
    try:
        runner.run(start())
        yield _DirectClient(fleet, runner)
    finally:
        runner.run(stack.aclose())


async def _settle(fleet: Fleet) -> None:
    console = Console(stderr=True)
    with console.status("Connecting") if has_colour(sys.stderr) else nullcontext() as spinner:
        while not fleet.is_settled:
            await fleet.changed(fleet.board().changes, 0.1)
            if spinner:
                members = fleet.members.values()
                listed = sum(counters.listed for m in members for counters in m.counters.values())
                done = sum(member.context.state != "syncing" for member in members)
                spinner.update(
                    Text(f"Listing: {listed:,} objects, {done} of {len(members)} contexts done")
                )
