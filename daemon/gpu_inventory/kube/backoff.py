"""How long to wait before trying again."""

import random

_FIRST_SECONDS = 0.8


class Backoff:
    def __init__(self, most_seconds: float) -> None:
        self._most_seconds = most_seconds
        self.attempts = 0

    def next_seconds(self, at_least: float = 0) -> float:
        """Doubles each time, with jitter so that many contexts do not retry in step."""
        ceiling = min(self._most_seconds, 2 * _FIRST_SECONDS * 2 ** min(self.attempts, 20))
        self.attempts += 1
        return max(at_least, random.uniform(ceiling / 2, ceiling))
