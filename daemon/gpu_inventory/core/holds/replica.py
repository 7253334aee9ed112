"""One replica's side of the shared holds: what it makes of a read, and what it writes."""

import secrets

from msgspec.structs import replace

from gpu_inventory.core.holds import stored
from gpu_inventory.core.holds.hold import MAX_HOLD_SECONDS, Hold
from gpu_inventory.core.holds.registry import HoldRegistry

MOST_BYTES = 800_000
"""A ConfigMap takes 1 MiB, of which others may use some."""


class Replica:
    def __init__(self, holds: HoldRegistry) -> None:
        self.incomplete_until = 0.0
        """Until then, holds may stand that were lost with a damaged store."""
        self._holds = holds
        self._knows = False
        """It has every hold that the store had, so it can repair the store."""
        self._needs_repair = self._is_damaged = False
        self._uid: str | None = None
        self._epoch: str | None = None

    @property
    def has_news(self) -> bool:
        return self._needs_repair or bool(self._holds.unsaved)

    def lose_touch(self) -> None:
        self._knows = False

    def read(self, uid: str | None, text: str | None, now: float) -> None:
        """`text` is None where the object or its key is missing. Raises `FromLaterRelease`."""
        try:
            contents = None if text is None else stored.decode(text)
        except stored.Damaged:
            if not (self._knows or self._is_damaged):
                self.incomplete_until = now + MAX_HOLD_SECONDS
            self._start_anew(uid, now)
            self._needs_repair, self._is_damaged = self._knows, True
            return
        self._needs_repair = self._is_damaged = False
        if contents is None:
            self._start_anew(uid, now)
            self._knows = now >= self.incomplete_until
            return
        # An earlier release keeps no epoch, and ends a hold by leaving it out.
        is_whole = uid == self._uid and contents.epoch in (None, self._epoch)
        self._holds.adopt(contents.holds, now, is_whole=is_whole)
        self._uid, self._epoch = uid, contents.epoch or self._epoch
        if self._knows:
            self._needs_repair = now < contents.incomplete_until
        else:
            self.incomplete_until = min(contents.incomplete_until, now + MAX_HOLD_SECONDS)
            self._knows = now >= self.incomplete_until

    def text(self, new: Hold | None = None) -> str | None:
        """What to store. None if there is no space for the new hold."""
        holds = sorted(self._holds.by_id.values(), key=lambda hold: (hold.created, hold.id))
        contents = stored.Contents(
            holds + ([new] if new else []), self._epoch, self.incomplete_until
        )
        text = stored.encode(contents)
        if len(text.encode()) <= MOST_BYTES:
            return text
        if new:
            return None
        # Without the bindings, a replica keeps their room until it has seen those pods itself.
        return stored.encode(contents._replace(holds=[replace(hold, bound={}) for hold in holds]))

    def written(self, uid: str) -> None:
        self._uid, self._needs_repair, self._is_damaged = uid, False, False

    def _start_anew(self, uid: str | None, now: float) -> None:
        self._holds.adopt([], now, is_whole=False)
        self._uid, self._epoch = uid, secrets.token_hex(4)
