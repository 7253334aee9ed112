"""The body of `/v1/inventory`, from what the members last said."""

from collections.abc import Iterator, Sequence

from gpu_inventory.api.bodies import ContextEntry, ContextRow, Inventory, Total
from gpu_inventory.api.inventory import in_order, of_models
from gpu_inventory.core.basics.records import Kind
from gpu_inventory.core.devices.naming import Naming
from gpu_inventory.hub.directory import Selected, Share


def hub_inventory(
    selected: Selected, models: Sequence[str], naming: Naming, revision: str
) -> Inventory:
    entries = [of_models(entry, models, naming) for entry in selected.entries.values()]
    warnings = [*selected.unmatched, *selected.absent_models(naming, models)]
    totals: dict[tuple[str, Kind], Total] = {}
    for share in selected.shares:
        assert share.member.inventory is not None
        warnings += share.member.inventory.warnings
        for part in _parts(share, selected):
            if not models or naming.selects(models, part.model):
                key = (part.model, part.kind)
                _add(totals.get(key) or totals.setdefault(key, Total(*key, sick=0)), part)
    complete = not selected.unmatched and all(entry.state == "live" for entry in entries)
    warnings = list(dict.fromkeys(warnings))
    return Inventory(revision, complete, warnings, entries, in_order(totals.values()))


def _parts(share: Share, selected: Selected) -> Iterator[Total | ContextRow]:
    """A member's own totals count a node once that two of its contexts show. Rows cannot."""
    member, names = share.member, share.names.values()
    entries: list[ContextEntry] = [selected.entries[name] for name in names]
    if (
        member.inventory
        and share.is_whole
        and all(entry.state == member.contexts[entry.name].state for entry in entries)
    ):
        return iter(member.inventory.totals)
    return (row for entry in entries if entry.state == "live" for row in entry.accelerators)


def _add(total: Total, part: Total | ContextRow) -> None:
    total.capacity += part.capacity
    total.allocatable += part.allocatable
    total.used += part.used or 0
    total.preemptible += part.preemptible or 0
    total.free += part.free or 0
    total.unavailable += part.unavailable or 0
    total.stranded += part.stranded or 0
    total.held += part.held or 0
    total.sick = None if total.sick is None or part.sick is None else total.sick + part.sick
    total.memory_gb = total.memory_gb or part.memory_gb
