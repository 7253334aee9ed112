"""Persistent volumes: whether a claim exists, where its volume is, and who else may use it."""

from gpu_inventory.core.basics.reasons import NodeReason, Reason
from gpu_inventory.core.basics.records import Notice, Requirement
from gpu_inventory.core.basics.rejections import Rejection, blocked
from gpu_inventory.core.placement.filters.base import NOBODY, Filter, FilterInput, only
from gpu_inventory.core.placement.filters.neighbours import with_traits
from gpu_inventory.core.placement.rules import ALL_NODES, EACH_NODE, Apart, Rule, Together
from gpu_inventory.core.resources.volumes import (
    STORAGE_CLASSES,
    VOLUME_CLAIMS,
    VOLUMES,
    StorageClass,
    Volume,
    VolumeClaim,
)
from gpu_inventory.core.workload.attempt import Unread
from gpu_inventory.core.workload.pod_sets import VolumeUse

REASON = Rejection(
    NodeReason.VOLUMES,
    "cannot use its volumes",
    "cannot use its volumes",
    "unable to use its volumes",
)

_ONE_NODE = "ReadWriteOnce"
_ONE_POD = "ReadWriteOncePod"


class _Unusable(Exception):
    """Its text says why no node can use the volume."""


def prepare(given: FilterInput) -> Filter | None:
    snapshot, own = given.snapshot, given.pod_set
    if not own.volumes:
        return None
    snapshot.knows(VOLUME_CLAIMS, VOLUMES, STORAGE_CLASSES)  # One leads to the next: ask for all.
    reach = _Reach(given)
    for use in own.volumes:
        try:
            reach.add(use)
        except Unread:
            reach.doubt(f"the volume {use.name} rests on objects that cannot be read")
        except _Unusable as why:
            return only(blocked(NodeReason.VOLUMES, str(why)), NOBODY)
    return only(REASON, reach.allowed, reach.rules)


class _Reach:
    def __init__(self, given: FilterInput) -> None:
        self.allowed = given.snapshot.select(())
        self.rules: list[Rule] = []
        self._given = given
        self._snapshot = given.snapshot

    def doubt(self, detail: str, *, only_lowers: bool = True) -> None:
        self._snapshot.doubt(Notice(Reason.VOLUMES, detail), only_lowers=only_lowers)

    def add(self, use: VolumeUse) -> None:
        home = self._given.pod_set.home
        claim = use.template or self._snapshot.find(
            VOLUME_CLAIMS, f"{home}/{use.name}", has_status=True
        )
        if claim is None:
            raise _Unusable(f"there is no PersistentVolumeClaim {use.name} in {home}")
        if claim.is_lost:
            raise _Unusable(f"the PersistentVolumeClaim {use.name} is lost or being deleted")
        sharers = self._given.sets_where(lambda other: other.home == home and use in other.volumes)
        pods = 1 if use.template else sum(self._given.pod_sets[i].replicas for i in sharers)
        if use.template is None:
            self._share(use.name, claim, sharers, pods)
        if claim.volume:
            self._bound(use.name, claim)
        else:
            self._unbound(use.name, claim, pods)

    def _share(self, name: str, claim: VolumeClaim, sharers: frozenset[int], pods: int) -> None:
        key, modes = f"{self._given.pod_set.home}/{name}", set(claim.access_modes)
        if modes != {_ONE_NODE} and _ONE_POD not in modes:
            return
        users = with_traits(self._snapshot, lambda traits: key in traits.volume_claims)
        nodes = {pod.node for pod in users if pod.node}
        if _ONE_POD in modes:
            if nodes:
                raise _Unusable(f"the PersistentVolumeClaim {name} is {_ONE_POD}, and a pod has it")
            self.rules.append(Apart(ALL_NODES, sharers))
            return
        if nodes:
            self.allowed &= nodes
        else:
            self.rules.append(Together(EACH_NODE, sharers, {}))
        if (nodes or pods > 1) and not self._is_on_one_node(claim):
            self.doubt(
                f"{name} is {_ONE_NODE}, so its pods must share a node; the scheduler does not see "
                "to that",
                only_lowers=False,
            )

    def _is_on_one_node(self, claim: VolumeClaim) -> bool:
        volume = self._snapshot.find(VOLUMES, claim.volume) if claim.volume else None
        return volume is not None and len(self._snapshot.select((), volume.terms)) <= 1

    def _bound(self, name: str, claim: VolumeClaim) -> None:
        volume: Volume | None = self._snapshot.find(VOLUMES, claim.volume)
        if volume is None:
            raise _Unusable(f"the PersistentVolume of {name} does not exist")
        self.allowed &= self._snapshot.select((), volume.terms)
        if volume.zones:
            unzoned = [Requirement(zone.key, "DoesNotExist") for zone in volume.zones]
            self.allowed &= self._snapshot.select(volume.zones) | self._snapshot.select(unzoned)

    def _unbound(self, name: str, claim: VolumeClaim, pods: int) -> None:
        class_name, storage = self._storage_class(claim)
        if storage is None or not storage.waits_for_pod:
            if claim.is_stored:
                self.doubt(f"{name} may be bound at any moment", only_lowers=False)
                raise _Unusable(f"the PersistentVolumeClaim {name} is not bound")
            self.doubt(f"{name} is bound before any node is chosen, and where is not known")
        if claim.selected_node:
            self.allowed &= {claim.selected_node}
        if storage is None:
            return
        self.allowed &= self._snapshot.select((), storage.terms)
        if (volumes := self._snapshot.read(VOLUMES)) is None:
            raise Unread
        has_spares = any(volume.offered_to == class_name for volume in volumes.readable().values())
        if (
            not storage.provisions
            and not has_spares
            and VOLUMES not in self._snapshot.workload.documents
        ):
            raise _Unusable(f"no PersistentVolume is left for {name}")
        if has_spares or not storage.provisions:
            self.doubt(
                f"{name} may get a volume that exists, which is not worked out", only_lowers=False
            )
        elif pods > 1 and set(claim.access_modes) != {_ONE_NODE}:
            self.doubt(f"{name} is made where its first pod lands, which the others must reach")

    def _storage_class(self, claim: VolumeClaim) -> tuple[str, StorageClass | None]:
        if claim.storage_class is not None:
            name = claim.storage_class
            return name, self._snapshot.find(STORAGE_CLASSES, name) if name else None
        if (store := self._snapshot.read(STORAGE_CLASSES)) is None:
            raise Unread
        classes = store.readable() | self._snapshot.sent(STORAGE_CLASSES)
        defaults = [(c.default_since, n) for n, c in classes.items() if c.default_since is not None]
        name = max(defaults)[1] if defaults else ""
        return name, classes.get(name)
