"""Us beside SkyPilot, kubectl and kube-scheduler, on a real API server."""

import base64
import itertools
import json
import os
import re
import statistics
import subprocess
import time
import urllib.request
from collections import defaultdict

from benchmarks import workload
from benchmarks.measure import (
    ROUNDS,
    cpu_seconds,
    fetch,
    inventory,
    memory_mib,
    p99,
    report,
    time_to_show,
    timed,
    uncached_fit,
    until_live,
)
from tests.support.control_plane import ControlPlane
from tests.support.daemons import command, spawn
from tests.support.objects import GPU, pod
from tests.support.programs import program
from tests.support.skypilot import run_skypilot
from tools.install import SKYPILOT_DIR

NODES = 1000

SKYPILOT = """
import json, re, time
from sky.adaptors import kubernetes
from sky.provision.kubernetes import utils
kubernetes.API_TIMEOUT = 300
utils.get_kubernetes_nodes(context="real")  # Its lazy imports are not part of an answer.
wall, cpu = time.perf_counter(), time.process_time()
nodes = utils.get_kubernetes_node_info("real").node_info_dict.values()
print(json.dumps({
    "time": time.perf_counter() - wall, "CPU": time.process_time() - cpu,
    "memory": int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024,
    "used": sum(n.total["accelerator_count"] - n.free["accelerators_available"] for n in nodes),
}))
"""


def build(plane):
    """Through the API this takes many minutes, so copies go straight into etcd."""

    def etcd(method, body):
        with urllib.request.urlopen(
            f"http://127.0.0.1:{plane.etcd_port}/v3/kv/{method}", json.dumps(body).encode()
        ) as response:
            return json.load(response)

    def key(resource, name):
        folder = "minions" if resource == "nodes" else "pods/bench"
        return base64.b64encode(f"/registry/{folder}/{name}".encode()).decode()

    def read(raw):
        found = etcd("range", {"key": key(raw["kind"].lower() + "s", raw["metadata"]["name"])})
        return base64.b64decode(found["kvs"][0]["value"])

    objects = workload.population(workload.stored_templates(plane, read), NODES)
    plane.kill("kube-apiserver")
    while batch := list(itertools.islice(objects, 100)):
        puts = [
            {"requestPut": {"key": key(r, name), "value": base64.b64encode(content).decode()}}
            for r, name, content in batch
        ]
        etcd("txn", {"success": puts})
    plane.start_apiserver()
    report(
        "one pod, as JSON",
        len(plane.send("GET", "/api/v1/namespaces/bench/pods/pod-00000000")[1]),
        "bytes",
    )


def ours(plane, folder, decoder):
    started, server_cpu = time.perf_counter(), server_cpu_seconds(plane)
    with spawn(
        folder,
        "serve",
        "--kubeconfig",
        plane.kubeconfig,
        "--listen",
        "127.0.0.1:0",
        "--decoder",
        decoder,
    ) as daemon:
        until_live(daemon)
        found = {
            "time": time.perf_counter() - started,
            "CPU": cpu_seconds(daemon.pid),
            "server CPU": server_cpu_seconds(plane) - server_cpu,
        }
        found["/v1/inventory"] = statistics.median(
            timed(fetch, daemon, "/v1/inventory") for _ in range(500)
        )
        found["fit"] = uncached_fit(daemon)
        found["/metrics"] = statistics.median(timed(fetch, daemon, "/metrics") for _ in range(30))
        for name, *arguments in (
            ("--help",),
            ("status", "--server", daemon.url),
            ("fit", "H100:1", "--server", daemon.url),
        ):
            found[f"command {name}"] = statistics.median(
                timed(command, name, *arguments) for _ in range(5)
            )
        return found | {
            "memory": memory_mib(daemon.pid),
            "used": inventory(daemon)["totals"][0]["used"],
        }


def server_cpu_seconds(plane):
    return sum(cpu_seconds(plane.processes[name].pid) for name in ("etcd", "kube-apiserver"))


def kubectl(plane):
    started = time.perf_counter()
    arguments = [
        program("kubectl"),
        "--kubeconfig",
        plane.kubeconfig,
        "get",
        "pods",
        "-A",
        "-o",
        "json",
    ]
    process = subprocess.Popen(arguments, stdout=subprocess.PIPE)
    count = ["grep", "-cF", f'"{GPU}": "1"']
    lines = int(subprocess.run(count, stdin=process.stdout, capture_output=True).stdout)
    usage = os.wait4(process.pid, 0)[2]
    # A GPU pod names its GPU five times: twice in its spec, and three times in its status.
    return {
        "time": time.perf_counter() - started,
        "memory": usage.ru_maxrss / 1024,
        "used": lines / 5,
    }


def scheduler(plane):
    found = {"time": timed(plane.start_scheduler)}
    pid = plane.processes["kube-scheduler"].pid
    found |= {"CPU": cpu_seconds(pid), "memory": memory_mib(pid)}
    started, scrape = time.perf_counter(), plane.ask_scheduler("/metrics/resources")
    found["/metrics/resources"] = time.perf_counter() - started
    plane.kill("kube-scheduler")
    return found | {
        "used": sum(
            map(
                int,
                re.findall(rf'^kube_pod_resource_request.*resource="{GPU}".* (\d+)$', scrape, re.M),
            )
        )
    }


def run(folder):
    with ControlPlane(folder / "plane") as plane:
        build(plane)
        sides = {
            "ijson": lambda: ours(plane, folder, "ijson"),
            "SkyPilot": lambda: run_skypilot(folder, plane.kubeconfig, SKYPILOT, SKYPILOT_DIR),
            "msgspec": lambda: ours(plane, folder, "msgspec"),
            "kube-scheduler": lambda: scheduler(plane),
            "kubectl": lambda: kubectl(plane),
        }
        best = defaultdict(dict)
        for _, (side, measure) in itertools.product(range(ROUNDS), sides.items()):
            found = measure()
            assert found.pop("used") == NODES * workload.GPU_PODS_PER_NODE, f"{side} disagrees"
            best[side] = {
                what: min(value, best[side].get(what, value)) for what, value in found.items()
            }
        print_figures(best)
        new_pods(plane, folder)


def print_figures(best):
    print("all sides agree on the GPUs in use")
    for side, figures in best.items():
        for what, value in figures.items():
            report(
                f"{side}: {what}", *((value, "MiB") if what == "memory" else (value * 1000, "ms"))
            )
    for decoder in ("ijson", "msgspec"):
        for what in ("/v1/inventory", "fit", "/metrics"):
            report(
                f"{decoder}: {what} against SkyPilot's answer",
                best["SkyPilot"]["time"] / best[decoder][what],
                "× faster",
            )
        for what in ("time", "CPU", "memory"):
            report(
                f"{decoder}: start-up {what} against one SkyPilot answer",
                best[decoder][what] / best["SkyPilot"][what],
                "×",
            )


def new_pods(plane, folder):
    def create(index):
        started = time.monotonic()
        plane.call("POST", "/api/v1/namespaces/default/pods", pod(f"new-{index}", "marker"))
        return started

    plane.create(workload.MARKER_NODE)
    with spawn(
        folder, "serve", "--kubeconfig", plane.kubeconfig, "--listen", "127.0.0.1:0"
    ) as daemon:
        until_live(daemon)
        times = time_to_show(daemon, create, 300)
        report(
            "a new pod shows, from before its POST: median", statistics.median(times) * 1000, "ms"
        )
        report("a new pod shows, from before its POST: p99", p99(times) * 1000, "ms")
        before = cpu_seconds(daemon.pid)
        for _ in range(60):
            assert inventory(daemon)["complete"]
            time.sleep(1)
        report("CPU while quiet", (cpu_seconds(daemon.pid) - before) / 60 * 100, "% of a core")
