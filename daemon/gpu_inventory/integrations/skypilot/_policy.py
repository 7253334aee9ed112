"""Makes a launch try first the contexts where its task fits now, then those that can grow."""

import copy
import threading
import time
from typing import Any, NamedTuple

import sky
from sky import skypilot_config

from gpu_inventory.client import Client
from gpu_inventory.client.types import ContextFit
from gpu_inventory.integrations.skypilot._daemon import ask, logger
from gpu_inventory.integrations.skypilot._jobs import Job, alternatives, job_of

_LAUNCHES = ("launch", "optimize", "jobs.launch_cluster", "serve.launch_replica")
# A DeviceClass may serve these resources from a driver's devices. The fit tells whether one does.
_THROUGH_DRA = {"gpu.nvidia.com": "nvidia.com/gpu", "gpu.amd.com": "amd.com/gpu"}
_PIPELINE_SECONDS = 1.0

_previous = threading.local()


class Rank(NamedTuple):
    """The least is best."""

    must_grow: bool
    is_inexact: bool
    ahead: int
    lack_of_room: int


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
    wanted = alternatives(task)
    allowed = sky.clouds.Kubernetes.existing_allowed_contexts(silent=True) if wanted else []
    if len(allowed) < 2:
        return given
    jobs = [job_of(resources, task.num_nodes, allowed) for resources in wanted]
    rankings = ask(lambda client: [_promising(client, job) for job in jobs])

    def place(name: str) -> tuple[int, int, Rank | None]:
        # SkyPilot picks among `any_of` before it picks a context, so one where all fit is best.
        ranks = [ranking[name] for ranking in rankings if name in ranking]
        return -sum(not rank.must_grow for rank in ranks), -len(ranks), min(ranks, default=None)

    order = sorted(allowed, key=place)
    if order == allowed:
        return given

    keys: tuple[str, ...] = ("kubernetes", "allowed_contexts")
    in_workspace = ("workspaces", skypilot_config.get_active_workspace(), *keys)
    config = copy.deepcopy(given)
    config.set_nested(keys if given.get_nested(in_workspace, None) is None else in_workspace, order)
    return config


def _promising(client: Client, job: Job) -> dict[str, Rank]:
    """The contexts where the job fits, or which could grow for it."""
    groups: dict[tuple[str, str], list[str]] = {}
    for context in client.inventory(model=job.models)["contexts"]:
        if setting := job.settings.get(context["name"]):
            offered = [row["resource"] for row in context["accelerators"]]
            offered += [row["resource"] for row in context["headroom"]]
            for resource in {_THROUGH_DRA.get(name, name) for name in offered}:
                groups.setdefault((repr(setting), resource), []).append(context["name"])
    ranks: dict[str, Rank] = {}
    for (_, resource), names in groups.items():
        if "/" not in resource:  # A DRA driver, which SkyPilot's pods cannot name.
            continue
        answer = client.fit(**job.request(job.settings[names[0]], resource), contexts=names)
        for found in answer["contexts"]:
            if found["name"] in names and (rank := _rank(found)):
                ranks[found["name"]] = min(rank, ranks.get(found["name"], rank))
    return ranks


def _rank(context: ContextFit) -> Rank | None:
    """As the daemon ranks them, which it can do only within one answer."""
    if context["fits"]:
        waiting = context["admission"]["waiting"] if context["admission"] else None
        ahead = (context["competing"] or 0) + (waiting or 0)
        return Rank(False, not context["exact"], ahead, -(context["max_replicas"] or 0))
    return Rank(True, True, 0, 0) if context["growth"] and context["growth"]["possible"] else None
