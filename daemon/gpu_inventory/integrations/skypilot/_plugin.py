"""Serves SkyPilot's per-node view from the daemon."""

from typing import Any

from sky import models
from sky.provision.kubernetes import utils as kubernetes_utils
from sky.server.plugins import BasePlugin
from sky.utils.plugin_extensions import NodeInfoSource

from gpu_inventory import __version__
from gpu_inventory.client.types import NodeEntry
from gpu_inventory.integrations.skypilot._daemon import ask, logger

_GIB = 2**30
# Taints that SkyPilot's own listing leaves out, because another field says the same.
_IMPLIED = ("node.kubernetes.io/unschedulable", "node.kubernetes.io/unreachable")
_ROLES = ("node-role.kubernetes.io/master", "node-role.kubernetes.io/control-plane")


class Plugin(BasePlugin):
    @property
    def name(self) -> str:
        return "gpu-inventory"

    @property
    def version(self) -> str:
        return __version__

    def install(self, extension_context: Any) -> None:
        NodeInfoSource.register(_nodes_info)


def _nodes_info(context: str) -> Any:
    """None makes SkyPilot list the cluster for itself."""
    try:
        answer = ask(lambda client: client.nodes(context=context, all=True))
    except Exception as error:
        logger.debug(f"gpu-inventory: SkyPilot lists {context} itself: {error}")
        return None
    if not answer["complete"] or [c["name"] for c in answer["contexts"]] != [context]:
        return None
    # SkyPilot hides multi-host TPUs, which it knows by labels that the daemon does not serve.
    if any(
        row["resource"] == "google.com/tpu" for n in answer["nodes"] for row in n["accelerators"]
    ):
        return None
    tolerations = kubernetes_utils.get_configured_tolerations(context)
    nodes = {node["name"]: _node_info(node, tolerations) for node in answer["nodes"]}
    return models.KubernetesNodesInfo(node_info_dict=nodes, hint="")


def _taints(node: NodeEntry, tolerations: Any) -> list[dict[str, Any]]:
    hidden = (*_IMPLIED, *kubernetes_utils.get_handled_taint_keys())
    taints: list[dict[str, Any]] = [
        {"key": taint["key"], "value": taint["value"] or None, "effect": taint["effect"]}
        for taint in node["taints"]
        if taint["effect"] != "PreferNoSchedule"
        and taint["key"] not in hidden
        and not taint["key"].startswith(_ROLES)
    ]
    if tolerations is not None:
        for taint in taints:
            taint["tolerated"] = kubernetes_utils.taint_is_tolerated(taint, tolerations)
    return taints


def _node_info(node: NodeEntry, tolerations: Any) -> Any:
    # The view has one accelerator for each node, and slices are never added to whole devices.
    row = min(node["accelerators"], key=lambda row: row["kind"] != "whole", default=None)
    reasons = {reason["reason"] for reason in node["reasons"]}
    taints = _taints(node, tolerations)
    available = 0
    # SkyPilot's tolerations, not the daemon's, decide where its pods can go.
    if row and reasons <= {"taint"} and not kubernetes_utils.has_untolerated_taint(taints):
        available = (row["unavailable"] if reasons else row["free"]) or 0
    addresses = {entry["type"]: entry["address"] for entry in reversed(node["addresses"])}
    cpu, memory = node["cpu_millis"], node["memory_bytes"]
    return models.KubernetesNodeInfo(
        name=node["name"],
        accelerator_type=row["model"] if row else None,
        total={
            "accelerator_count": row["capacity"] if row else 0,
            "accelerator_allocatable": row["allocatable"] if row else 0,
        },
        free={"accelerators_available": available},
        ip_address=addresses.get("ExternalIP") or addresses.get("InternalIP"),
        cpu_count=cpu["capacity"] / 1000,
        memory_gb=memory["capacity"] / _GIB,
        cpu_free=None if cpu["used"] is None else max(0, cpu["capacity"] - cpu["used"]) / 1000,
        memory_free_gb=None
        if memory["used"] is None
        else max(0, memory["capacity"] - memory["used"]) / _GIB,
        is_ready="not_ready" not in reasons,
        is_cordoned="cordoned" in reasons,
        taints=taints,
    )
