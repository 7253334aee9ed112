"""The clock that freshness is measured on."""

import sys
import time

# CLOCK_MONOTONIC stops while a Linux machine is suspended; on macOS it keeps counting.
if sys.platform == "linux":
    _CLOCK = time.CLOCK_BOOTTIME
else:
    _CLOCK = time.CLOCK_MONOTONIC


def now() -> float:
    return time.clock_gettime(_CLOCK)
