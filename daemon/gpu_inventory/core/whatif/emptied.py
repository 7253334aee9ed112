"""A cluster as it will be once its running pods have ended."""

from dataclasses import replace

from gpu_inventory.core.basics.records import QuotaKey
from gpu_inventory.core.resources.kueue import CLUSTER_QUEUES
from gpu_inventory.core.resources.quotas import QUOTAS
from gpu_inventory.core.whatif.kept import KeptScenario
from gpu_inventory.core.whatif.scenario import Removal, Scenario

_ALL_END = (Removal(all_but_daemons=True),)


class EmptiedScenario(KeptScenario):
    def now(self, evictions: tuple[Removal, ...] = ()) -> Scenario:
        counted, given_back = self.ledger.counted, {}
        for key, quota in counted(QUOTAS).readable().items():
            for resource, used in quota.used.items():
                given_back[QuotaKey(QUOTAS.kind, key, "", resource)] = -used
        for name, queue in counted(CLUSTER_QUEUES).readable().items():
            for (flavor, resource), used in queue.reserved.items():
                given_back[QuotaKey(CLUSTER_QUEUES.kind, name, flavor, resource)] = -used
        return replace(super().now(_ALL_END), expected_quota=given_back)
