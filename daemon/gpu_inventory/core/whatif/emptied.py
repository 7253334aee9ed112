"""A cluster as it will be once its running pods have ended."""

from collections.abc import Iterator

from msgspec.structs import replace

from gpu_inventory.core.accounts.ledger import Ledger
from gpu_inventory.core.basics.records import QuotaKey
from gpu_inventory.core.resources.kueue import CLUSTER_QUEUES
from gpu_inventory.core.resources.quotas import QUOTAS
from gpu_inventory.core.whatif.kept import KeptScenario
from gpu_inventory.core.whatif.scenario import Removal, Scenario

_ALL_END = (Removal(all_but_daemons=True),)


class EmptiedScenario(KeptScenario):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self._quota_version = (-1, -1)
        self._given_back: dict[QuotaKey, int] = {}

    def now(self, evictions: tuple[Removal, ...] = ()) -> Scenario:
        version = (self.ledger.revisions[QUOTAS], self.ledger.revisions[CLUSTER_QUEUES])
        if version != self._quota_version:
            self._quota_version, self._given_back = version, dict(self._used_quota())
        return replace(super().now(_ALL_END), expected_quota=self._given_back)

    def prepare(self) -> Iterator[None]:
        return self.draw(_ALL_END)

    def _used_quota(self) -> Iterator[tuple[QuotaKey, int]]:
        counted = self.ledger.counted
        for key, quota in counted(QUOTAS).readable().items():
            for resource, used in quota.used.items():
                yield QuotaKey(QUOTAS.kind, key, "", resource), -used
        for name, queue in counted(CLUSTER_QUEUES).readable().items():
            for (flavor, resource), used in queue.reserved.items():
                yield QuotaKey(CLUSTER_QUEUES.kind, name, flavor, resource), -used
