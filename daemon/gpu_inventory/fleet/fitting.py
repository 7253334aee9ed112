"""Answers fits from a running fleet, which may take some watching or waiting first."""

import asyncio
from contextlib import nullcontext

from gpu_inventory.api.fit_bodies import FitAnswer
from gpu_inventory.api.fits import FleetFit, judge
from gpu_inventory.api.questions import Question
from gpu_inventory.fleet.context_watcher import PATIENCE_SECONDS
from gpu_inventory.fleet.fleet import Fleet
from gpu_inventory.fleet.waiting import Line, WaitingPlace

_POLL_SECONDS = 0.01


class Fitting:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self.line = Line[FleetFit](fleet)

    async def now(self, question: Question) -> FleetFit:
        """A resource is watched while fits need it. The first of them waits a little for it."""

        def ask() -> FleetFit:
            return judge(self._fleet.state(), question, explains=not question.wait_seconds)

        verdict = ask()
        if not verdict.wanted:
            return verdict
        clock = asyncio.get_running_loop().time
        deadline, seen = clock() + PATIENCE_SECONDS, self._fleet.changes
        while clock() < deadline:
            if self._is_coming(verdict):
                await asyncio.sleep(_POLL_SECONDS)
                continue
            if seen == self._fleet.changes:
                break
            # What has come may point to more, as a claim does to its volume.
            verdict, seen = ask(), self._fleet.changes
        return verdict if seen == self._fleet.changes else ask()

    async def _waited(self, question: Question, deadline: float) -> FleetFit:
        """The first answer that ends the wait, or the one at the deadline."""

        async def attempt() -> FleetFit | None:
            state = self._fleet.state()
            verdict = judge(state, question, explains=False, grows=False)
            if self._is_coming(verdict) or not verdict.ends_a_wait:
                return None
            has_pools = any(context.pools for context in state.contexts.values())
            return judge(state, question, explains=False) if has_pools else verdict

        verdict = await self.line.wait(attempt, deadline, self._fleet.changes)
        return verdict or judge(self._fleet.state(), question)

    async def answer(self, question: Question, place: WaitingPlace = nullcontext) -> FitAnswer:
        deadline = asyncio.get_running_loop().time() + question.wait_seconds
        verdict = await self.now(question)
        if verdict.ends_a_wait or not question.wait_seconds:
            return verdict.body
        del verdict  # It would stay in memory for the whole wait.
        with place():
            return (await self._waited(question, deadline)).body

    def _is_coming(self, verdict: FleetFit) -> bool:
        watchers = self._fleet.watchers
        names = verdict.wanted.keys() & watchers.keys()
        coming = [watchers[name].demand(verdict.wanted[name]) for name in names]
        return any(coming)
