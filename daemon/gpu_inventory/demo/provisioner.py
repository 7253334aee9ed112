"""A simulated provisioner, so that the demo has holds to show."""

import asyncio
import itertools

import msgspec

from gpu_inventory.api.queries import HoldRequest
from gpu_inventory.api.questions import question_from_body
from gpu_inventory.fleet.backend import FleetBackend
from gpu_inventory.fleet.holds.errors import TooManyHolds

_REQUEST = {"model": "H100", "count": 4, "contexts": ["sim-us-west"], "hold_seconds": 45}
_PAUSE_SECONDS = 30


async def keep_holding(backend: FleetBackend) -> None:
    """It never submits a job: it ends every other hold, and lets the rest expire."""
    holding = backend.holding
    question = question_from_body(msgspec.json.encode(_REQUEST), HoldRequest)
    for turn in itertools.count():
        deadline = asyncio.get_running_loop().time() + _PAUSE_SECONDS
        try:
            hold = (await holding.waited(question, deadline)).hold
        except TooManyHolds:  # Visitors may make holds too.
            hold = None
        await asyncio.sleep(_PAUSE_SECONDS)
        if hold and turn % 2:
            await holding.release(hold.id)
