"""Our fits against the real scheduler, on Alibaba's cluster-trace-gpu-v2023."""

import csv
import time

from benchmarks.measure import report, until_live
from gpu_inventory.core.audit import PROOF_SECONDS
from tests.support.control_plane import ControlPlane
from tests.support.daemons import spawn
from tests.support.objects import affinity, node, pod
from tests.support.programs import wait_until

# The whole trace would leave no room to ask about.
FILL_PODS = 5500
SHAPES = [(1, 4, 16), (1, 30, 100), (2, 24, 96), (4, 32, 200), (8, 64, 256), (8, 100, 600)]


def _rows(folder, name):
    with (folder / name).open() as file:
        return list(csv.DictReader(file))


def _amounts(row):
    return {"cpu": f"{row['cpu_milli']}m", "memory": f"{row['memory_mib']}Mi"}


def run(folder, traces):
    nodes = [
        node(r["sn"], r["gpu"], r["model"], resources=_amounts(r))
        for r in _rows(traces, "openb_node_list_gpu_node.csv")
    ]
    # A fraction of a card takes the whole card, as it does without a sharing plugin.
    pods = [
        pod(r["name"], None, int(r["num_gpu"]), requests=_amounts(r), namespace="trace")
        for r in _rows(traces, "openb_pod_list_default.csv")
    ]
    with ControlPlane(folder / "plane") as plane:
        plane.create(*nodes)
        plane.start_scheduler()
        bound = plane.schedule(pods[:FILL_PODS])
        report("nodes", len(nodes))
        report("pods that the scheduler bound", len(bound))
        with spawn(
            folder, "serve", "--kubeconfig", plane.kubeconfig, "--listen", "127.0.0.1:0"
        ) as daemon:
            until_live(daemon)
            client, compared, placed = daemon.client, 0, 0
            time.sleep(PROOF_SECONDS + 15)  # The pods that got no node must raise no alarm.
            assert not client.inventory()["contexts"][0]["warnings"]
            report("unschedulable pods, none of which the audit disputes", FILL_PODS - len(bound))
            for raw in pods[:FILL_PODS]:
                if raw["metadata"]["name"] not in bound:
                    plane.delete(raw)
            totals = client.inventory()["totals"]
            models = {
                entry["name"]: entry["accelerators"][0]["model"]
                for entry in client.nodes()["nodes"]
            }
            for model in (total["model"] for total in totals):
                for count, cpu, gib in SHAPES:
                    (answer,) = client.fit(model, count, cpu=cpu, memory=f"{gib}Gi")["contexts"]
                    spec = {
                        "affinity": affinity(*answer["node_selector_terms"]),
                        "requests": {"cpu": cpu, "memory": f"{gib}Gi"},
                    }
                    trial = [
                        pod(f"trial-{compared}-{i}", None, count, **spec)
                        for i in range(answer["max_replicas"] + 2)
                    ]
                    landed = [models[name] for name in plane.schedule(trial).values()]
                    assert answer["exact"] and landed == [model] * answer["max_replicas"], (
                        model,
                        count,
                        cpu,
                        gib,
                        len(landed),
                        answer,
                    )
                    compared, placed = compared + 1, placed + len(landed)
                    # Waiting pods first, or they would take the room that the others leave.
                    for selector in ("&fieldSelector=spec.nodeName=", ""):
                        plane.call(
                            "DELETE",
                            f"/api/v1/namespaces/default/pods?gracePeriodSeconds=0{selector}",
                        )
                    wait_until(lambda: client.inventory()["totals"] == totals)
                    time.sleep(0.5)  # For the scheduler's cache too.
            report("fits compared, all equal to the scheduler's", compared)
            report("replicas that it bound for them", placed)
