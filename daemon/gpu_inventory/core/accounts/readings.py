"""What the exporters say of cards, as read from Prometheus at one time."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gpu_inventory.core.basics.records import Frozen

IDLE_PERCENT = 5
WINDOWS_SECONDS = (900, 3600, 21600, 86400)


class CardReading(Frozen, frozen=True):
    """One card or slice, under one holder, over one window. Too little data gives none."""

    card: str
    hosts: tuple[str, ...]
    """What may be its node's name."""
    profile: str
    is_idle: bool


class Fault(NamedTuple):
    hosts: tuple[str, ...]
    pods: tuple[str, ...]
    """The keys of pods that run on its node: its holder, or the exporter."""
    detail: str


Window = Mapping[str, Sequence[CardReading]]
"""By the holder's `NAMESPACE/NAME`."""


class Readings(NamedTuple):
    taken_at: float
    """In seconds since 1970."""
    windows: Mapping[int, Window]
    faults: tuple[Fault, ...]
