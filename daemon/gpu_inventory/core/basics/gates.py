"""The feature gates that an answer can rest on."""

import re

from gpu_inventory.core.basics.records import Frozen

USUAL_VERSION = 34
"""The minor version that is assumed where neither the API server nor a kubelet gives one."""


class Gate(Frozen, frozen=True):
    name: str
    on_since: int | None
    """The minor version of Kubernetes 1 from which it is on by default, if there is one yet."""


SPREAD_NODE_POLICIES = Gate("NodeInclusionPolicyInPodTopologySpread", 26)
SPREAD_MIN_DOMAINS = Gate("MinDomainsInPodTopologySpread", 27)
SPREAD_LABEL_KEYS = Gate("MatchLabelKeysInPodTopologySpread", 27)
SIDECARS = Gate("SidecarContainers", 29)
AFFINITY_LABEL_KEYS = Gate("MatchLabelKeysInPodAffinity", 31)
POD_LEVEL_RESOURCES = Gate("PodLevelResources", 34)
IMAGE_VOLUME = Gate("ImageVolume", 35)
DRA_EXTENDED_RESOURCE = Gate("DRAExtendedResource", 36)
NUMERIC_TOLERATIONS = Gate("TaintTolerationComparisonOperators", None)


def minor_version(text: str) -> int | None:
    """34 for `v1.34.3-gke.100`."""
    match = re.match(r"v?1\.([0-9]{1,3})\b", text)
    return int(match[1]) if match else None
