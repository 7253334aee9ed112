"""The one ConfigMap in which Cluster Autoscaler reports."""

import re
from datetime import datetime

import yaml

from gpu_inventory.core.basics.errors import InputError
from gpu_inventory.core.basics.records import Frozen, Raw
from gpu_inventory.core.basics.yaml_loader import Loader, yaml_errors
from gpu_inventory.core.resources import values
from gpu_inventory.core.resources.spec import METADATA, Reading, Resource, Store

_LAST_UPDATED = "cluster-autoscaler.kubernetes.io/last-updated"
_GO_TIME = re.compile(r"(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)[.\d]* ?([+-]\d\d:?\d\d|Z)")
_UNREAD_LINES = re.compile(r"^ *last(Probe|Transition)Time:.*\n", re.MULTILINE)
_MOST_CHARACTERS = 100_000


class ScalingGroup(Frozen, frozen=True, kw_only=True):
    name: str
    may_add: int
    target: int
    hindrance: str


class AutoscalerStatus(Frozen, frozen=True):
    updated_at: float | None
    """In seconds since 1970."""
    groups: tuple[ScalingGroup, ...] | None
    """None where the status is free text, as before Kubernetes 1.30, or too long."""


def _reduce(raw: Raw, reading: Reading) -> AutoscalerStatus:
    text = _UNREAD_LINES.sub("", values.text(values.part(raw, "data").get("status") or ""))
    try:
        with yaml_errors():
            status = yaml.load(text, Loader) if len(text) <= _MOST_CHARACTERS else None  # type: ignore[arg-type]
    except InputError:
        status = None
    if not isinstance(status, dict) or "autoscalerStatus" not in status:
        return AutoscalerStatus(None, None)
    written = values.part(raw, "metadata", "annotations").get(_LAST_UPDATED) or status.get("time")
    time = _GO_TIME.match(str(written))
    hindrance = ""
    if status["autoscalerStatus"] != "Running":
        hindrance = "the autoscaler is starting"
    elif values.part(status, "clusterWide", "health").get("status") == "Unhealthy":
        hindrance = "the autoscaler finds the cluster unhealthy"
    return AutoscalerStatus(
        datetime.fromisoformat("{}T{}{}".format(*time.groups())).timestamp() if time else None,
        tuple(_group(group, hindrance) for group in status.get("nodeGroups") or ()),
    )


def _group(group: Raw, hindrance: str) -> ScalingGroup:
    health, scale_up = values.part(group, "health"), values.part(group, "scaleUp")
    if scale_up.get("status") == "Backoff":
        code = str(values.part(scale_up, "backoffInfo").get("errorCode") or "no reason given")
        hindrance = f"it is in backoff after a failure ({code[:100]})"
    elif health.get("status") == "Unhealthy":
        hindrance = "it is unhealthy"
    most, target = (values.integer(health.get(k) or 0) for k in ("maxSize", "cloudProviderTarget"))
    return ScalingGroup(
        name=values.text(group["name"]),
        may_add=max(0, most - target),
        target=target,
        hindrance=hindrance,
    )


AUTOSCALER_STATUS: Resource[Store[AutoscalerStatus]] = Resource(
    plural="configmaps",
    kind="ConfigMap",
    namespaced=True,
    only=("kube-system", "cluster-autoscaler-status"),
    need="where_served",
    needed_for="what Cluster Autoscaler could add is not known",
    chart_value="growth",
    fields={"metadata": {**METADATA, "annotations": None}, "data": None},
    reduce=_reduce,
    store=Store,
)
