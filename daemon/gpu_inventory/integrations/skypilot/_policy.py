"""Makes a launch try first the contexts where its task fits now."""

import copy
import math
import threading
import time
from typing import Any

import sky
from sky import skypilot_config
from sky.provision.kubernetes import utils as kubernetes_utils

from gpu_inventory.client import Client
from gpu_inventory.integrations.skypilot._daemon import ask, logger

_LAUNCHES = ("launch", "optimize", "jobs.launch_cluster", "serve.launch_replica")
# SkyPilot's own defaults for a task with GPUs.
_CPUS_PER_GPU = 4
_GB_PER_CPU = 4
# SkyPilot puts a task that names the smaller card on the larger one too.
_LARGER = {"A100": "A100-80GB", "V100": "V100-32GB"}
_PIPELINE_SECONDS = 1.0

_previous = threading.local()


class Policy(sky.AdminPolicy):
    """Only ever permutes `allowed_contexts`: it rejects nothing, and leaves the task alone."""

    @classmethod
    def validate_and_mutate(cls, user_request: Any) -> Any:
        task, given = user_request.task, user_request.skypilot_config
        if user_request.at_client_side or user_request.request_name not in _LAUNCHES:
            return sky.MutatedUserRequest(task, given)

        # SkyPilot passes the tasks of a pipeline one by one, with the same config object, and
        # rejects it unless all get equal configs. So they all get the first task's.
        last = getattr(_previous, "call", None)
        if last and last[0] is given and last[1] is not task and time.monotonic() < last[2]:
            config = last[3]
        else:
            try:
                config = _reordered(task, given)
            except Exception as error:
                logger.warning(f"gpu-inventory: the order of contexts is left as it is: {error}")
                config = given
        _previous.call = (given, task, time.monotonic() + _PIPELINE_SECONDS, config)
        return sky.MutatedUserRequest(task, config)


def _reordered(task: Any, given: Any) -> Any:
    requests = _requests(task)
    allowed = sky.clouds.Kubernetes.existing_allowed_contexts(silent=True) if requests else []
    if len(allowed) < 2:
        return given
    rankings = ask(lambda client: [_fitting(client, request) for request in requests])
    # SkyPilot picks among `any_of` before it picks a context, so one where all fit is best.
    fitting = [name for name in dict.fromkeys(n for r in rankings for n in r) if name in allowed]
    fitting.sort(key=lambda name: -sum(name in ranking for ranking in rankings))
    order = fitting + [name for name in allowed if name not in fitting]
    if order == allowed:
        return given

    keys: tuple[str, ...] = ("kubernetes", "allowed_contexts")
    in_workspace = ("workspaces", skypilot_config.get_active_workspace(), *keys)
    config = copy.deepcopy(given)
    config.set_nested(keys if given.get_nested(in_workspace, None) is None else in_workspace, order)
    return config


def _fitting(client: Client, request: dict[str, Any]) -> list[str]:
    # A resource without a slash is a DRA driver, which SkyPilot's pods cannot use.
    contexts = client.fit(**request)["contexts"]
    return [c["name"] for c in contexts if c["fits"] and "/" in (c["resource"] or "")]


def _requests(task: Any) -> list[dict[str, Any]]:
    """One for each alternative that may run on Kubernetes; none if a context is pinned."""
    alternatives = [
        resources
        for resources in task.resources
        if resources.cloud is None or isinstance(resources.cloud, sky.clouds.Kubernetes)
    ]
    if isinstance(task.resources, list):  # `ordered`
        alternatives = alternatives[:1]
    if any(resources.region for resources in alternatives):
        return []
    requests = [_request(r, task.num_nodes) for r in alternatives if r.accelerators]
    return sorted(requests, key=repr)  # `any_of` is a set.


def _request(resources: Any, replicas: int) -> dict[str, Any]:
    ((name, count),) = resources.accelerators.items()
    if name.startswith("tpu-") and name[-1].isdigit():
        name, count = kubernetes_utils.normalize_tpu_accelerator_name(name)
    cpus = float(str(resources.cpus).rstrip("+")) if resources.cpus else _CPUS_PER_GPU * count
    memory = str(resources.memory or f"{_GB_PER_CPU}x").rstrip("+")
    gigabytes = cpus * float(memory[:-1]) if memory.endswith("x") else float(memory)
    return {
        "model": [name, _LARGER.get(name.upper(), name)],
        "count": math.ceil(count),
        "replicas": replicas,
        "cpu": f"{cpus:.3f}",
        "memory": f"{gigabytes:.3f}G",
    }
