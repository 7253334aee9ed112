"""Asks the daemon without ever holding SkyPilot up."""

import queue
import threading
from collections.abc import Callable
from typing import TypeVar

from sky import sky_logging

from gpu_inventory.client import Client

T = TypeVar("T")

_BUDGET_SECONDS = 1.5

# Only loggers below `sky` reach the user's terminal.
logger = sky_logging.init_logger("sky.gpu_inventory")


def ask(question: Callable[[Client], T]) -> T:
    """On a thread, because no socket timeout covers a name look-up or several requests."""
    outcome: queue.SimpleQueue[T | Exception] = queue.SimpleQueue()

    def work() -> None:
        try:
            outcome.put(question(Client(timeout_seconds=_BUDGET_SECONDS)))
        except Exception as error:
            outcome.put(error)

    threading.Thread(target=work, daemon=True).start()
    try:
        result = outcome.get(timeout=_BUDGET_SECONDS)
    except queue.Empty:
        raise TimeoutError(f"no answer within {_BUDGET_SECONDS} s") from None
    if isinstance(result, Exception):
        raise result
    return result
