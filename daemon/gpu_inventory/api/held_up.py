"""Whether a no is caused by holds, and by which."""

from msgspec.structs import replace

from gpu_inventory.api.fit_bodies import Lack
from gpu_inventory.api.state import ContextState
from gpu_inventory.core.basics.errors import listing
from gpu_inventory.core.basics.reasons import LackReason
from gpu_inventory.core.fit import fit
from gpu_inventory.core.holds.registry import HoldRegistry
from gpu_inventory.core.whatif.budget import TooCostly
from gpu_inventory.core.workload.pod_sets import Workload

_MOST_NAMED = 20


def held_up(context: ContextState, workload: Workload, holds: HoldRegistry) -> Lack | None:
    kept = context.kept
    if not (kept.expected or kept.expected_quota or workload.reserved):
        return None
    try:
        alone = replace(workload, reserved=frozenset(), is_held=False)
        unheld = fit(context.unheld, alone, explains=False)
    except TooCostly:
        return None
    if not unheld.fits:
        return None
    nodes = {name for placed in unheld.sets for name in placed.placement}
    ids = {key.partition("/")[0] for name in nodes for key in kept.expected.get(name, ())}
    if not ids and unheld.admission:
        quotas = {key for _, key, _ in unheld.admission.charges} & kept.expected_quota.keys()
        ids = {
            hold.id
            for hold in holds.listed()
            if any(charge.quota in quotas for held in hold.sets for charge in held.charges)
        }
    if not ids and not workload.reserved.isdisjoint(nodes):
        detail = "it would fit, but the room is kept for an older request that waits"
        return Lack(None, detail, "kept for an older waiter", LackReason.HELD)
    return held_by(sorted(ids)[:_MOST_NAMED])


def held_by(ids: list[str]) -> Lack:
    named = f" (hold {listing(ids, 3)})" if ids else ""
    detail = f"it would fit, but room or quota is held for another job{named}"
    return Lack(None, detail, "held for another job", LackReason.HELD, ids)
