"""The pods that SkyPilot would make for a task, as fit requests."""

import copy
import math
from typing import Any, NamedTuple

import sky
from sky import skypilot_config
from sky.provision.kubernetes import utils as kubernetes_utils
from sky.utils import config_utils

# SkyPilot's own defaults for a task with GPUs.
_CPUS_PER_GPU = 4
_GB_PER_CPU = 4
# SkyPilot puts a task that names the smaller card on the larger one too.
_LARGER = {"A100": "A100-80GB", "V100": "V100-32GB"}


class Setting(NamedTuple):
    """What SkyPilot's config adds to a task in one context."""

    namespace: str
    queue: str | None
    pod_config: dict[str, Any]


class Job(NamedTuple):
    models: list[str]
    devices: int
    replicas: int
    cpu: str
    memory: str
    settings: dict[str, Setting]
    """By context."""

    def request(self, setting: Setting, resource: str) -> dict[str, Any]:
        devices = {resource: self.devices}
        amounts = {"requests": {"cpu": self.cpu, "memory": self.memory, **devices}}
        container = {"name": "ray-node", "resources": {**amounts, "limits": devices}}
        pod = {"metadata": {"name": "skypilot"}, "spec": {"containers": [container]}}
        config_utils.merge_k8s_configs(pod, copy.deepcopy(setting.pod_config))
        return {
            "manifest": {**pod, "apiVersion": "v1", "kind": "Pod"},
            "validate": False,  # SkyPilot does that.
            "model": self.models,
            "replicas": self.replicas,
            "namespace": setting.namespace,
            "queue": setting.queue,
        }


def alternatives(task: Any) -> list[Any]:
    """The task's resources with accelerators on Kubernetes; none if a context is pinned."""
    found = [
        resources
        for resources in task.resources
        if resources.cloud is None or isinstance(resources.cloud, sky.clouds.Kubernetes)
    ]
    if isinstance(task.resources, list):  # `ordered`
        found = found[:1]
    if any(resources.region for resources in found):
        return []
    return sorted((r for r in found if r.accelerators), key=repr)  # `any_of` is a set.


def job_of(resources: Any, replicas: int, contexts: list[str]) -> Job:
    ((name, count),) = resources.accelerators.items()
    if name.startswith("tpu-") and name[-1].isdigit():
        name, count = kubernetes_utils.normalize_tpu_accelerator_name(name)
    cpus = float(str(resources.cpus).rstrip("+")) if resources.cpus else _CPUS_PER_GPU * count
    memory = str(resources.memory or f"{_GB_PER_CPU}x").rstrip("+")
    gigabytes = cpus * float(memory[:-1]) if memory.endswith("x") else float(memory)
    return Job(
        models=[name, _LARGER.get(name.upper(), name)],
        devices=math.ceil(count),
        replicas=replicas,
        cpu=f"{cpus:.3f}",
        memory=f"{gigabytes:.3f}G",
        settings={c: _setting(resources.cluster_config_overrides, c) for c in contexts},
    )


def _setting(overrides: dict[str, Any], context: str) -> Setting:
    return Setting(
        namespace=kubernetes_utils.get_namespace(context, override_configs=overrides),
        queue=skypilot_config.get_effective_queue_name(
            "kubernetes", region=context, override_configs=overrides
        ),
        pod_config=kubernetes_utils.resolve_effective_pod_config(overrides, context=context),
    )
