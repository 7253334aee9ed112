import asyncio.sslproto
import inspect
import subprocess
import sys

# In a process of its own, since the tuning cannot be undone.
OLD_CYCLES = """
import asyncio, gc, weakref
from gpu_inventory.app import process

class Connection:
    pass

async def main():
    process._COLLECT_SECONDS = 0.01
    process.tune_process(1)
    for _ in range(3):
        connection = Connection()
        connection.itself, seen = connection, weakref.ref(connection)
        gc.collect()  # It is now in the oldest generation.
        del connection
        await asyncio.sleep(0.05)
        print("freed" if seen() is None else "kept")

asyncio.run(main())
"""


def test_old_cycles_are_freed_though_nothing_is_allocated():
    result = subprocess.run(
        [sys.executable, "-c", OLD_CYCLES], capture_output=True, text=True, timeout=60
    )
    assert result.stdout.split() == ["freed"] * 3, result.stderr


def test_asyncio_still_has_the_buffer_size_that_we_set():
    assert "self.max_size" in inspect.getsource(asyncio.sslproto.SSLProtocol.__init__)
