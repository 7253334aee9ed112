import asyncio

import pytest

from tests.support.daemons import serving_stores, store_of
from tests.support.objects import node, pod


@pytest.fixture
def store():
    return store_of(node("n"), pod("p", "n", 6))


@pytest.fixture
async def served(tmp_path, store):
    """Entered and left in one task of its own, as the daemon's task group needs."""
    ready, done = asyncio.get_running_loop().create_future(), asyncio.Event()

    async def hold():
        async with serving_stores(tmp_path, {"a": store}) as served:
            ready.set_result(served)
            await done.wait()

    task = asyncio.create_task(hold())
    await asyncio.wait([ready, task], return_when=asyncio.FIRST_COMPLETED)
    yield (task if task.done() else ready).result()
    done.set()
    await task
