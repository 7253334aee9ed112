"""The costliest requests and objects that we know of, at 1,000 nodes."""

import json
import socket
import time
from contextlib import ExitStack, contextmanager

from benchmarks import workload
from benchmarks.loads import repeating, serve
from benchmarks.measure import (
    cpu_seconds,
    fetch,
    inventory,
    memory_mib,
    receive,
    report,
    send,
    timed,
    until_live,
)
from benchmarks.simulator import json_templates, simulator
from benchmarks.workload import ZONE
from gpu_inventory.app.process import raise_file_limit
from tests.support.objects import affinity, job, listed, pod
from tests.support.programs import wait_until

HOST = "kubernetes.io/hostname"


def _term(**values_by_label):
    expressions = [{"key": k, "operator": "In", "values": v} for k, v in values_by_label.items()]
    return {"matchExpressions": expressions}


def _many_init_containers(*, on_server):
    containers = [
        {"name": f"c{i}", "image": "i", "resources": {"limits": {f"a.test/r{i}": "1"}}}
        for i in range(8000)
    ]
    for each in containers if on_server else ():
        each["resources"]["requests"] = each["resources"]["limits"]
    for sidecar in containers[::2]:
        sidecar["restartPolicy"] = "Always"
    return pod("many", initContainers=containers)


def _requests():
    hosts = [_term(**{ZONE: [f"zone-{i % 3}"], HOST: [f"node-{i:05}"]}) for i in range(2000)]
    apart = {"labelSelector": {}, "topologyKey": HOST}
    rules = {
        "affinity": {
            "podAntiAffinity": {
                "requiredDuringSchedulingIgnoredDuringExecution": [apart | {"namespaces": ["x"]}]
            }
        },
        "topologySpreadConstraints": [
            apart | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"},
        ],
    }
    manifests = {
        "one value 20,000 times": pod("p", affinity=affinity(_term(**{ZONE: ["zone-0"] * 20_000}))),
        "2,000 terms of zone and host": pod("p", affinity=affinity(*hosts)),
        "8,000 init containers": _many_init_containers(on_server=False),
        "64 pod sets": listed(
            *(job(f"j{i}", 2, 1 + i % 4, requests={"cpu": 4}) for i in range(64))
        ),
        "64 pod sets with spreads": listed(*(job(f"j{i}", 4, **rules) for i in range(64))),
        "64 pod sets that fill the cluster": listed(
            *(job(f"j{i}", 18, 1 + i % 4, requests={"cpu": 4 + i}) for i in range(64))
        ),
        "64 pod sets that are too many": listed(*(job(f"j{i}", 60, 1 + i % 4) for i in range(64))),
        "100,000 replicas": job("j", 10**5),
    }
    return {name: {"manifest": manifest} for name, manifest in manifests.items()} | {
        "256 long globs": {"count": 1, "model": [f"{i}" + "*a" * 500 for i in range(256)]}
    }


@contextmanager
def watched(daemon, what):
    """Reports the daemon's CPU, and the longest that another caller had to wait meanwhile."""
    waits, before = [], cpu_seconds(daemon.pid)

    def ping():
        waits.append(timed(fetch, daemon, "/-/healthy"))
        time.sleep(0.005)

    with repeating(ping):
        yield
    cpu = cpu_seconds(daemon.pid) - before
    report(f"{what}: longest stall", max(waits) * 1000, f"ms, of {cpu * 1000:.0f} ms of CPU")


def run(folder):
    raise_file_limit()
    with (
        simulator(json_templates(folder), a=workload.partly_taken(1000)) as server,
        serve(folder, server.contexts, "ijson") as daemon,
    ):
        until_live(daemon)
        fetch(daemon, "/v1/fit", json.dumps({"manifest": pod("p")}).encode())
        for what, request in _requests().items():
            body = json.dumps(request, separators=(",", ":")).encode()
            with watched(daemon, what):
                status, answer = receive(send(daemon, "/v1/fit", body))
            if status != 200:
                print(f"    refused, {status}: {json.loads(answer)['detail'][:100]}")

        many, before = _many_init_containers(on_server=True), inventory(daemon)["revision"]
        with watched(daemon, "a pending pod with 8,000 init containers"):
            server.call("put", "a", many)
            wait_until(lambda: inventory(daemon)["revision"] != before)
        report("peak memory", memory_mib(daemon.pid), "MiB")

        server.call("churn", "a", 500)
        with ExitStack() as stack:
            for index in range(900):
                target = f"/v1/fit?count=1&cpu={1000 + index}&wait_seconds=300"
                stack.enter_context(send(daemon, target))
            time.sleep(3)
            seconds = timed(fetch, daemon, "/v1/fit?model=H100&count=9&wait_seconds=1")
            report("wait_seconds=1 behind 900 waiters, at 500 events/s", seconds, "s")
        server.call("churn", "a", 0)

        address = ("127.0.0.1", int(daemon.url.rpartition(":")[2]))
        lines = daemon.log.read_text().count("\n")
        with ExitStack() as stack:
            for _ in range(8300):
                stack.enter_context(socket.create_connection(address))
            time.sleep(1)
            seconds = timed(fetch, daemon, "/v1/inventory")
            assert inventory(daemon)["complete"]
        report("/v1/inventory beside 8,300 silent connections", seconds * 1000, "ms")
        report("log lines that they caused", daemon.log.read_text().count("\n") - lines)
