"""The body of `GET /v1/holds`."""

from datetime import UTC, datetime

from gpu_inventory.api import fit_bodies
from gpu_inventory.api.queries import ContextsQuery
from gpu_inventory.api.state import FleetState
from gpu_inventory.core.holds.hold import Hold
from gpu_inventory.core.resources.pods import HOLD_LABEL


def holds(fleet_state: FleetState, query: ContextsQuery) -> fit_bodies.Holds:
    selection = fleet_state.select(query.context)
    names = {context.name for context in selection.contexts}
    found = [
        entry(hold)
        for hold in fleet_state.holds.listed()
        if not query.context or hold.context in names
    ]
    doubt = fleet_state.holds_doubt
    return fit_bodies.Holds(
        fleet_state.revision, selection.complete and not doubt, selection.warnings, found
    )


def entry(hold: Hold) -> fit_bodies.Hold:
    placed = [(index, held) for index, held in enumerate(hold.sets) if held.places]
    return fit_bodies.Hold(
        id=hold.id,
        context=hold.context,
        expires=_timestamp(hold.expires),
        label=fit_bodies.Label(HOLD_LABEL, hold.id),
        created=_timestamp(hold.created),
        model=hold.model,
        replicas=sum(held.replicas for held in hold.sets),
        bound=len(hold.bound),
        devices=sum(
            max(0, hold.unbound(index)) * held.places[0].devices_each for index, held in placed
        ),
        nodes=sorted({place.node for _, held in placed for place in held.places}),
    )


def _timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
