"""Fits that wait for room."""

import asyncio

from gpu_inventory.api.bodies import FitAnswer
from gpu_inventory.api.fits import Question, answer
from gpu_inventory.core.fit import may_fit
from gpu_inventory.fleet.fleet import Fleet

# Waiters are answered again one at a time, with a rest this many times as long as the work. However
# many wait, and however busy the clusters are, they get a fifth of the event loop at most.
_REST_FACTOR = 4


class WaitingFits:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._turn = asyncio.Lock()
        self._rest_until = 0.0

    async def answer(self, question: Question) -> FitAnswer:
        """The first answer that fits, or the one at the end of the wait."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + question.wait_seconds
        board = self._fleet.board()
        result, is_last = answer(board, question), not question.wait_seconds
        while not result.fits and not is_last:
            await self._fleet.changed(board.changes, deadline - loop.time())
            async with self._turn:
                await asyncio.sleep(max(0, self._rest_until - loop.time()))
                started = loop.time()
                is_last = started >= deadline
                live = (c for c in self._fleet.board().contexts.values() if c.state == "live")
                if is_last or any(may_fit(context.ledger, question.job) for context in live):
                    result = answer(board, question)
                self._rest_until = loop.time() + _REST_FACTOR * (loop.time() - started)
        return result
