"""What fits, waits and holds cost, on simulated clusters whose nodes all differ."""

import json
import statistics
import time

from benchmarks import workload
from benchmarks.loads import report_best, serve
from benchmarks.measure import (
    ROUNDS,
    fetch,
    new_amount,
    receive,
    report,
    send,
    timed,
    total,
    uncached_fit,
    until_live,
)
from benchmarks.simulator import json_templates, simulator
from tests.support import objects
from tests.support.programs import wait_until

WAITERS = 200
HOLDS = 1000


def two_roles(daemon, context, workers=16, **worker_spec):
    """A launcher without devices, and its workers."""

    def body():
        requests = {"cpu": 8, "memory": new_amount()}
        worker = objects.template(2, requests=requests, **worker_spec)
        roles = {
            "Master": {"replicas": 1, "template": objects.template(0, requests=requests)},
            "Worker": {"replicas": workers, "template": worker},
        }
        job = objects.workload("kubeflow.org/v1", "PyTorchJob", pytorchReplicaSpecs=roles)
        return json.dumps({"manifest": job, "namespace": "default", "contexts": [context]}).encode()

    answer = json.loads(fetch(daemon, "/v1/fit", body()))
    assert answer["fits"] and answer["exact"] and answer["contexts"][0]["admission"], answer
    return statistics.median(timed(fetch, daemon, "/v1/fit", body()) for _ in range(200))


def compare(what, base, other):
    """The two take turns, since the machine's speed wanders."""
    rounds = [(base(), other()) for _ in range(ROUNDS)]
    low, high = map(min, zip(*rounds, strict=True))
    report(what, high / low, f"× ({high * 1000:.2f} ms against {low * 1000:.2f} ms)")


def last_waiter_learns(server, daemon):
    """Each waits for a different job, and one new node has room for any of them."""
    target = "/v1/fit?context=medium&model=H100&count=8&cpu={}&wait_seconds=60"
    waiters = [send(daemon, target.format(300 + index)) for index in range(WAITERS)]
    time.sleep(1.5)
    large = objects.node("large", resources={"cpu": 1000})
    changed_at = server.call("put", "medium", large)
    answers = [receive(waiter)[1] for waiter in waiters]
    seconds = time.monotonic() - changed_at
    assert all(json.loads(answer)["fits"] for answer in answers)
    server.call("put", "medium", large, True)
    wait_until(lambda: not json.loads(fetch(daemon, "/v1/fit?count=8&cpu=300"))["fits"])
    return seconds


def holds(daemon):
    def make():
        request = {"count": 1, "cpu": 4, "memory": new_amount(), "contexts": ["medium"]}
        return json.loads(fetch(daemon, "/v1/holds", json.dumps(request).encode()))["hold"]["id"]

    rates, usual, beside = [], [], []
    for _ in range(ROUNDS):
        usual.append(uncached_fit(daemon, "medium"))
        started = time.perf_counter()
        made = [make() for _ in range(HOLDS)]
        rates.append(HOLDS / (time.perf_counter() - started))
        beside.append(uncached_fit(daemon, "medium"))
        assert total(daemon, "held_devices") == HOLDS
        for hold_id in made:
            fetch(daemon, f"/v1/holds/{hold_id}", method="DELETE")
    report("1,000 nodes: holds made one after another", max(rates), "a second")
    report("1,000 nodes: a fit beside 1,000 holds, against none", min(beside) / min(usual), "×")


def run(folder):
    sizes = {"small": 500, "medium": 1000, "large": 5000}
    clusters = {name: workload.partly_taken(nodes) for name, nodes in sizes.items()}
    clusters["medium"].append(objects.quota("gpus", {f"requests.{objects.GPU}": 10**6}))
    with (
        simulator(json_templates(folder), **clusters) as server,
        serve(folder, server.contexts, "ijson") as daemon,
    ):
        until_live(daemon)
        for gpus in (8, 2):
            compare(
                f"a fit of {gpus} GPUs a pod, 5,000 nodes against 500",
                lambda gpus=gpus: uncached_fit(daemon, "small", gpus),
                lambda gpus=gpus: uncached_fit(daemon, "large", gpus),
            )
        compare(
            "1,000 nodes: two roles, a selector and a quota, against a plain fit",
            lambda: uncached_fit(daemon, "medium"),
            lambda: two_roles(daemon, "medium", nodeSelector={"pool": "pool-0"}),
        )
        compare(
            "a launcher and 32 workers, 5,000 nodes against 500",
            lambda: two_roles(daemon, "small", 32),
            lambda: two_roles(daemon, "large", 32),
        )
        holds(daemon)
        for per_second in (0, 500):
            server.call("churn", "medium", per_second)
            report_best(
                f"1,000 nodes, {per_second} events/s: the last of {WAITERS} waiters learns",
                lambda: last_waiter_learns(server, daemon),
            )
