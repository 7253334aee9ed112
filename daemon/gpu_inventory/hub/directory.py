"""Which member has which context, and what a request selects of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec import UNSET

from gpu_inventory.api.bodies import ContextEntry
from gpu_inventory.api.context_names import chosen_contexts, display_names
from gpu_inventory.api.inventory import unknown_model
from gpu_inventory.core.basics.records import Notice
from gpu_inventory.core.basics.status import Failure
from gpu_inventory.core.devices.naming import Naming
from gpu_inventory.hub.member import Member, without_view

_MOST_NAMED = 20


class Share(NamedTuple):
    """The part of a selection that one member answers for."""

    member: Member
    names: dict[str, str]
    """The hub's name for each context, by the member's."""

    @property
    def is_whole(self) -> bool:
        inventory = self.member.inventory
        return inventory is not None and len(self.names) == len(inventory.contexts)

    @property
    def to_ask_for(self) -> tuple[str, ...]:
        """No names stand for all, and keep a request short."""
        return () if len(self.names) > _MOST_NAMED and self.is_whole else tuple(self.names)


@dataclass
class Selected:
    entries: dict[str, ContextEntry]
    """As the hub remembers them, in order of name."""
    shares: list[Share]
    """Of the members that can be asked."""
    unmatched: list[Notice]

    def absent_models(self, naming: Naming, patterns: Sequence[str]) -> list[Notice]:
        if not patterns:
            return []
        entries = self.entries.values()
        present = {row.model for entry in entries for row in entry.accelerators}
        present.update(row.model for entry in entries for row in entry.headroom)
        if any(naming.selects(patterns, model) for model in present):
            return []
        return [unknown_model(patterns, present)]


class Directory:
    """Made anew when a member's contexts change. One that has none yet stands under its name."""

    def __init__(self, members: Iterable[Member]) -> None:
        offers: dict[str, list[Member]] = {}
        self._unheard: list[str] = []
        for member in members:
            for name in member.contexts:
                offers.setdefault(name, []).append(member)
            if not member.contexts:
                offers.setdefault(member.name, []).append(member)
                self._unheard.append(member.name)
        self.offers = dict(sorted(offers.items()))
        given = {
            name: said.display_name or "" if (said := first.contexts.get(name)) else ""
            for name, (first, *_) in self.offers.items()
        }
        self._shown = {n: short for n, short in display_names(given).items() if short != n}

    def entry(self, name: str, now: float) -> ContextEntry:
        members = self.offers[name]
        if len(members) > 1:
            who = " and ".join(member.name for member in members[:5])
            remedy = "rename one, or leave it out with a member's `contexts`"
            failure = Failure("duplicate_context", f"{who} offer it; {remedy}")
            return without_view(name, failure, UNSET)
        entry = members[0].entry(name, now)
        entry.display_name = self._shown.get(name, UNSET)
        return entry

    def select(self, patterns: Sequence[str], now: float, path: str = "context") -> Selected:
        names, unmatched = chosen_contexts(self.offers, self._with_unheard(patterns), path)
        shares: dict[Member, Share] = {}
        for name in names:
            member, *others = self.offers[name]
            if not others and member.is_up(now):
                share = shares.get(member) or shares.setdefault(member, Share(member, {}))
                share.names[member.contexts[name].name] = name
        entries = {name: self.entry(name, now) for name in names}
        return Selected(entries, list(shares.values()), unmatched)

    def _with_unheard(self, patterns: Sequence[str]) -> Sequence[str]:
        """A member that has never answered may have any context that is not named exactly."""
        is_open = any(pattern not in self.offers for pattern in patterns)
        return [*patterns, *self._unheard] if is_open else patterns
