"""What the pods that have no node ask for."""

from typing import NamedTuple

from gpu_inventory.core.ledger import Ledger
from gpu_inventory.core.records import Requests
from gpu_inventory.core.resources.claims import CLAIMS
from gpu_inventory.core.resources.pod_traits import NodeChoice


class Asked(NamedTuple):
    """By some pods that are alike."""

    resource: str
    each: int
    pods: int
    gated: bool
    choice: NodeChoice | None


def asked_for(ledger: Ledger) -> list[Asked]:
    found = []
    claimed: set[str] = set()
    for demand, pods in sorted(ledger.pods.demands.items(), key=lambda item: item[0].gated):
        for resource, each in demand.accelerators:
            found.append(Asked(resource, each, pods, demand.gated, demand.choice))
        for key in set(demand.claims) - claimed:  # A claim that pods share counts once.
            claimed.add(key)
            for driver, each in wanted_by(ledger, key):
                found.append(Asked(driver, each, 1, demand.gated, demand.choice))
    return found


def wanted_by(ledger: Ledger, claim_key: str) -> Requests:
    """Devices by driver, for a claim that has none yet."""
    claim = ledger.counted(CLAIMS).get(claim_key)
    wanted: dict[str, int] = {}
    for request in claim.spec.requests if claim and not claim.devices else ():
        for driver, rule in ledger.naming.catalog.data.drivers.items():
            if request.device_class in rule.classes:
                wanted[driver] = wanted.get(driver, 0) + (request.count or 1)
    return tuple(wanted.items())
