"""Kueue's Workloads for tests, and the cases that a real Kueue left."""

from datetime import UTC, datetime

import yaml

from tests.support.objects import GPU, kueue, pod, thing
from tests.support.programs import ROOT

WAITING_CASES = {
    path.stem: yaml.load(path.read_text(), yaml.CSafeLoader)
    for path in sorted(ROOT.glob("tests/waiting_cases/*.yaml"))
}


def at(seconds):
    """A time, in seconds after a fixed start."""
    return datetime.fromtimestamp(1_800_000_000 + seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def true(type_, seconds=0, **fields):
    return {"type": type_, "status": "True", "lastTransitionTime": at(seconds), **fields}


def owned(raw, kind, name):
    raw["metadata"]["ownerReferences"] = [{"kind": kind, "name": name, "controller": True}]
    return raw


def queued(name, gpus=8, *, pods=1, created=1, limit=None, kind="Job", template=(), **spec):
    """The Workload of a job that waits in the queue of `kueue`."""
    status, namespace = spec.pop("status", {}), spec.pop("namespace", None)
    template = {"spec": pod("p", None, gpus, **dict(template))["spec"]}
    spec = {"queueName": "research", "maximumExecutionTimeSeconds": limit} | spec
    spec["podSets"] = [{"name": "main", "count": pods, "template": template}]
    raw = thing("Workload", f"job-{name}", namespace, spec=spec, status=status)
    raw["metadata"] |= {"uid": name, "creationTimestamp": at(created)}
    return owned(raw, kind, name)


def admitted(name, gpus=8, *, since=0, status=(), **fields):
    usage = {"name": "main", "flavors": {GPU: "h100"}, "resourceUsage": {GPU: gpus}}
    status = {
        "admission": {"clusterQueue": "research", "podSetAssignments": [usage]},
        "conditions": [true(each, since) for each in ("QuotaReserved", "Admitted", "PodsReady")],
    } | dict(status)
    return queued(name, gpus, created=since, status=status, **fields)


def queue(gpus, strategy="StrictFIFO", **spec):
    *others, cluster_queue = kueue(gpus)
    cluster_queue["spec"] |= {"queueingStrategy": strategy, **spec}
    return [*others, cluster_queue]


def as_expected(body, case):
    """The listed jobs, each with only the fields that the case names."""
    found = {job["name"]: job for job in body["waiting"]}
    assert len(found) == len(body["waiting"])
    return {
        name: {key: job[key] for key in case["waiting"].get(name, ())}
        for name, job in found.items()
    }
