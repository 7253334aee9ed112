"""What the routes that list things share: their head, and their pages."""

import base64
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import TypeAlias, TypeVar

import msgspec
from msgspec import UNSET, UnsetType

from gpu_inventory.api import bodies
from gpu_inventory.api.inventory import absent_models
from gpu_inventory.api.queries import InventoryQuery, PageQuery
from gpu_inventory.api.state import ContextState, FleetState, Selection
from gpu_inventory.core.basics.errors import InputError
from gpu_inventory.core.basics.records import Notice
from gpu_inventory.core.basics.text import matches

T = TypeVar("T")
SortKey: TypeAlias = tuple[str, ...]


def with_usage(selection: Selection) -> list[ContextState]:
    return [context for context in selection.contexts if context.has_view and context.usage_known]


def allows(patterns: Sequence[str], name: str | None) -> bool:
    return not patterns or (name is not None and any(matches(p, name) for p in patterns))


def head(
    fleet_state: FleetState, selection: Selection, query: InventoryQuery
) -> tuple[str, bool, list[Notice], list[bodies.ContextState]]:
    states = [bodies.ContextState(c.name, c.state, c.display_name) for c in selection.contexts]
    warnings = selection.warnings + absent_models(selection.contexts, query.model)
    return fleet_state.revision, selection.complete, warnings, states


def page(
    contexts: list[ContextState],
    query: PageQuery,
    keys: Callable[[ContextState], Sequence[SortKey]],
    entry: Callable[[ContextState, SortKey], T | None],
) -> tuple[list[T], str | UnsetType]:
    """The token is the last sort key, so it holds across changes and restarts."""
    after: SortKey = ("",)
    if query.after:
        try:
            written = base64.urlsafe_b64decode(query.after + "==")
            after = msgspec.json.decode(written, type=tuple[str, ...]) or after
        except (ValueError, msgspec.DecodeError):
            raise InputError("send the token of the last page unchanged", "continue") from None

    def walk() -> Iterator[tuple[SortKey, T]]:
        for context in contexts:
            if context.name >= after[0]:
                ordered = keys(context)
                start = bisect_right(ordered, after[1:]) if context.name == after[0] else 0
                for key in islice(ordered, start, None):
                    if (made := entry(context, key)) is not None:
                        yield (context.name, *key), made

    found = list(islice(walk(), query.limit + 1))
    token: str | UnsetType = UNSET
    if len(found) > query.limit:
        found.pop()
        token = base64.urlsafe_b64encode(msgspec.json.encode(found[-1][0])).decode().rstrip("=")
    return [made for _, made in found], token
