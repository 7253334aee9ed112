"""Fits that wait for room."""

import asyncio
from contextlib import suppress

from gpu_inventory.api.bodies import FitAnswer
from gpu_inventory.api.fits import Question, answer
from gpu_inventory.core.fit import may_fit
from gpu_inventory.fleet.fleet import Fleet

# Waiters are answered again one at a time, with a rest this many times as long as the work. However
# many wait, and however busy the clusters are, they get a fifth of the event loop at most.
_REST_FACTOR = 4


class Closing(Exception):
    """The daemon is stopping, so nobody can wait any longer."""


class WaitingFits:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._turn = asyncio.Lock()
        self._rest_until = 0.0
        self._deadlines: set[asyncio.Timeout] = set()
        self._is_closed = False

    def close(self) -> None:
        self._is_closed = True
        for deadline in self._deadlines:
            if not deadline.expired():
                deadline.reschedule(0)

    async def answer(self, question: Question) -> FitAnswer:
        """The first answer that fits, or the one at the end of the wait."""
        with suppress(TimeoutError):
            async with asyncio.timeout(0 if self._is_closed else question.wait_seconds) as deadline:
                self._deadlines.add(deadline)
                try:
                    return await self._until_it_fits(question)
                finally:
                    self._deadlines.discard(deadline)
        if self._is_closed:
            raise Closing
        return answer(self._fleet.state(), question)

    async def _until_it_fits(self, question: Question) -> FitAnswer:
        loop, fleet_state = asyncio.get_running_loop(), self._fleet.state()
        result = answer(fleet_state, question)
        while not result.fits:
            await self._fleet.changed(fleet_state.changes, question.wait_seconds)
            async with self._turn:
                await asyncio.sleep(max(0, self._rest_until - loop.time()))
                started = loop.time()
                live = (c for c in self._fleet.state().contexts.values() if c.state == "live")
                if any(may_fit(context.ledger, question.job) for context in live):
                    result = answer(fleet_state, question)
                self._rest_until = loop.time() + _REST_FACTOR * (loop.time() - started)
        return result
