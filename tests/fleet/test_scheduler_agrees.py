"""The first promise, against the real kube-apiserver and kube-scheduler."""

import asyncio
import json
import random
import re
from collections import Counter
from fractions import Fraction

import pytest

from tests.support.daemons import command, eventually, serving
from tests.support.objects import (
    CASE_OBJECTS,
    CASE_ROWS,
    DRIVER,
    GPU,
    H100,
    affinity,
    case_rows,
    claim,
    claiming_pod,
    container,
    device,
    node,
    pod,
    resource_slice,
    taint,
)
from tests.support.programs import run

RDMA, DISK = "example.com/rdma", "ephemeral-storage"


@pytest.mark.parametrize("decoder", ["ijson", "msgspec"])
async def test_the_cases_by_watch_and_by_list(plane, tmp_path, decoder):
    async def found(served):
        return case_rows(await served.get("/v1/nodes"))

    async with serving(tmp_path, {"real": plane.context()}, decoder=decoder) as served:
        await asyncio.to_thread(plane.create, *CASE_OBJECTS)
        await eventually(lambda: found(served), CASE_ROWS)
        assert served.counters("real").listed == 0
    async with serving(tmp_path, {"real": plane.context()}, decoder=decoder) as served:
        assert await found(served) == CASE_ROWS
        assert served.counters("real").events == 0


def test_the_cases_from_kubectls_dumps_and_by_one_direct_read(plane):
    plane.create(*CASE_OBJECTS)
    status = ("status", "--nodes", "-o", "json")
    for form in ("json", "yaml"):
        kinds = "nodes,pods,resourceslices,resourceclaims,namespaces"
        dump = run(
            "kubectl", "--kubeconfig", plane.kubeconfig, "get", kinds, "-A", "-o", form
        ).stdout
        assert (
            case_rows(json.loads(command(*status, "--file", "-", stdin=dump).stdout)) == CASE_ROWS
        )
    assert (
        case_rows(json.loads(command(*status, "--kubeconfig", plane.kubeconfig).stdout))
        == CASE_ROWS
    )


def random_containers(rng):
    def one(name, **fields):
        amounts = {
            GPU: rng.choice([0, 0, 1, 1, 2]),
            "cpu": rng.choice(["250m", "1.5", 4, 9]),
            "memory": rng.choice(["129e6", "1536Mi", "40G"]),
        }
        amounts |= rng.choice([{}, {}, {}, {RDMA: 1}, {DISK: "30Gi"}])
        return container(amounts, name, **fields)

    sidecar = [{}, {"restartPolicy": "Always"}]
    return {
        "containers": [one(f"c{i}") for i in range(rng.randint(1, 2))],
        "initContainers": [
            one(f"i{i}", **rng.choice(sidecar)) for i in range(rng.choice([0, 0, 1, 3]))
        ],
    }


def churn(plane, rng, alive, steps):
    for _ in range(steps):
        action = rng.random()
        if action < 0.6 or not alive:
            level = {"resources": {"requests": {"cpu": "50"}}} if rng.random() < 0.1 else {}
            alive.append(
                pod(
                    f"p{rng.getrandbits(40)}",
                    f"n{rng.randrange(6)}",
                    **random_containers(rng),
                    **level,
                )
            )
            plane.create(alive[-1])
            continue
        victim = alive.pop(rng.randrange(len(alive)))
        if action < 0.8:
            plane.patch(
                victim, {"status": {"phase": rng.choice(["Succeeded", "Failed"])}}, "/status"
            )
        else:
            plane.delete(victim, grace_seconds=rng.choice([0, 0, 600]))


def scheduler_usage(plane):
    usage = Counter()
    for labels, value in re.findall(
        r"^kube_pod_resource_request\{(.*)\} (\S+)", plane.ask_scheduler("/metrics/resources"), re.M
    ):
        label = dict(re.findall(r'(\w+)="([^"]*)"', labels))
        if label["resource"] in (GPU, "cpu", "memory"):
            usage[label["node"], label["resource"]] += round(
                Fraction(value) * (1000 if label["resource"] == "cpu" else 1)
            )
    return usage


async def test_usage_equals_the_schedulers_after_churn_and_an_api_server_crash(own_plane, tmp_path):
    plane, rng, alive = own_plane, random.Random(2), []
    plane.create(*(node(f"n{i}") for i in range(6)))
    async with serving(tmp_path, {"real": plane.context()}) as served:
        await asyncio.to_thread(churn, plane, rng, alive, 150)
        plane.kill("kube-apiserver")
        await asyncio.to_thread(plane.start_apiserver)
        await asyncio.to_thread(churn, plane, rng, alive, 150)
        await asyncio.to_thread(plane.start_scheduler)

        async def ours():
            body, usage = await served.get("/v1/nodes"), Counter()
            for entry in body["nodes"]:
                usage[entry["name"], "cpu"] = entry["cpu_millis"]["used"]
                usage[entry["name"], "memory"] = entry["memory_bytes"]["used"]
                usage[entry["name"], GPU] = entry["accelerators"][0]["used"]
            return body["complete"] and usage

        expected = scheduler_usage(plane)
        assert len(expected) == 18
        await eventually(ours, expected)


async def test_free_dra_devices_are_exactly_the_claims_that_the_scheduler_allocates(
    plane, tmp_path
):
    counters = {"memory": {"value": "80Gi"}}
    parts = [
        device(
            f"{card}-{type_}", type_, consumesCounters=[{"counterSet": card, "counters": counters}]
        )
        for card in "ab"
        for type_ in ("gpu", "mig")
    ]
    whole_cards = {
        "cel": {
            "expression": f'device.driver == "{DRIVER}" && '
            f'device.attributes["{DRIVER}"].type == "gpu"'
        }
    }
    plane.create(
        {
            "apiVersion": "resource.k8s.io/v1",
            "kind": "DeviceClass",
            "metadata": {"name": DRIVER},
            "spec": {"selectors": [whole_cards]},
        },
        *(node(name, 0) for name in ("plain", "renewed", "tainted", "parted")),
        node("cordoned", 0, unschedulable=True),
        resource_slice("plain", 4),
        claim("held", "plain", ["gpu-1"]),
        resource_slice(
            "plain", [{"name": "channel"}], name="other", driver="compute-domain.nvidia.com"
        ),
        resource_slice("renewed", 5, name="old"),
        resource_slice("renewed", 2, generation=2),
        resource_slice("tainted", [device("a"), device("b", taints=[taint("example.com/bad")])]),
        resource_slice(
            "parted", parts, sharedCounters=[{"name": card, "counters": counters} for card in "ab"]
        ),
        claim("part", "parted", ["a-mig"]),
        resource_slice("cordoned", 2),
        *(claim(f"c{i}") for i in range(10)),
    )
    await asyncio.to_thread(plane.start_scheduler)
    async with serving(tmp_path, {"real": plane.context()}) as served:
        free = await served.free("real")
        await asyncio.to_thread(
            plane.schedule, [claiming_pod(f"p{i}", None, f"c{i}") for i in range(10)]
        )
        await eventually(lambda: served.free("real"), 0)
        await eventually(
            lambda: sum("nodeName" in p["spec"] for p in plane.items("/api/v1/pods")), free
        )
        assert free == 7


def random_cluster(rng, prefix):
    objects = []
    for index in range(10):
        name, ready = f"{prefix}-{index}", rng.random() < 0.9
        taints = rng.sample(
            [taint("a"), taint("b", "NoExecute", "1"), taint("c", "PreferNoSchedule"), taint(GPU)],
            rng.choice([0, 0, 0, 1, 2]),
        )
        objects.append(
            node(
                name,
                rng.choice([4, 8]),
                rng.choice([H100, H100, "NVIDIA-H100-PCIe", "NVIDIA-L4"]),
                labels=rng.sample(
                    [("zone", rng.choice("xy")), ("rank", rng.choice(["1", "5", "9", "x"]))],
                    rng.choice([1, 2, 2]),
                ),
                resources={
                    "cpu": rng.choice([24, 64]),
                    "pods": rng.choice([3, 110]),
                    RDMA: rng.choice([0, 2, 8]),
                    DISK: "100Gi",
                    "memory": "200Gi",
                },
                ready=ready,
                unschedulable=rng.random() < 0.1,
                taints=taints + [taint("node.kubernetes.io/not-ready")] * (not ready),
            )
        )
        objects += [
            pod(f"{name}-{i}", name, **random_containers(rng)) for i in range(rng.randrange(2))
        ]
    resized = {
        "name": "main",
        "image": "x",
        "imageID": "",
        "ready": True,
        "restartCount": 0,
        "resources": {"requests": {"cpu": "15"}},
    }
    return [
        *objects,
        pod(
            f"{prefix}-resized",
            f"{prefix}-0",
            0,
            requests={"cpu": 1},
            status={"containerStatuses": [resized]},
        ),
    ]


def random_spec(rng, prefix):
    def term():
        key, operator, *values = rng.choice(
            [
                "zone In x y",
                "zone In x",
                "zone NotIn y",
                "rank Exists",
                "rank DoesNotExist",
                "rank Gt 3",
                "rank Lt 7",
            ]
        ).split()
        by_name = {
            "key": "metadata.name",
            "operator": rng.choice(["In", "NotIn", "NotIn"]),
            "values": [f"{prefix}-1"],
        }
        return {
            "matchExpressions": [{"key": key, "operator": operator, "values": values}],
            "matchFields": [by_name] * (rng.random() < 0.3),
        }

    spec = random_containers(rng)
    spec["containers"][0]["resources"] = {
        "limits": {GPU: rng.choice([1, 2]), "cpu": rng.choice([1, 7])}
    }
    optional = [
        {"key": "a", "operator": "Exists"},
        {"key": "b", "value": rng.choice("12")},
        {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"},
        {"operator": "Exists"},
    ]
    spec["tolerations"] = rng.sample(optional, rng.randrange(3)) + [
        {"key": GPU, "operator": "Exists"}
    ] * (rng.random() < 0.9)
    if rng.random() < 0.3:
        spec["nodeSelector"] = {"zone": "x"}
    if rng.random() < 0.6:
        spec["affinity"] = affinity(*(term() for _ in range(rng.randint(1, 2))))
    return spec


async def test_max_replicas_is_what_the_scheduler_binds_on_the_promised_model(plane, tmp_path):
    await asyncio.to_thread(plane.start_scheduler)
    compared = []
    async with serving(tmp_path, {"real": plane.context()}) as served:

        async def catch_up(marker):
            """Pods and nodes each arrive in order, so a last one of each shows that all have."""
            plane.create(node(marker, 0, None, resources={"example.com/marker": 1}))
            await asyncio.to_thread(
                plane.schedule, [pod(marker, None, 0, requests={"example.com/marker": 1, "cpu": 1})]
            )
            await eventually(
                lambda: plane.call("GET", f"/api/v1/namespaces/default/pods/{marker}")["spec"].get(
                    "nodeName"
                )
            )

            async def seen():
                nodes = (await served.get("/v1/nodes", all="true"))["nodes"]
                return any(n["name"] == marker and n["cpu_millis"]["used"] for n in nodes)

            await eventually(seen)

        for seed in range(30):
            rng, prefix = random.Random(seed), f"s{seed}"
            await asyncio.to_thread(plane.clear)
            await asyncio.to_thread(plane.create, *random_cluster(rng, prefix))
            await catch_up(f"{prefix}-marker")
            spec = random_spec(rng, prefix)
            request = {
                "manifest": pod("job", **spec),
                "model": rng.choice([None, "H100", "L4"]),
                "same": rng.choice([None, None, "zone"]),
            }
            (answer,) = (await served.fit(**request))["contexts"]
            if not answer["exact"] or not answer["model"]:
                continue
            spec["affinity"] = affinity(*answer["node_selector_terms"])
            pods = [pod(f"{prefix}-job{i}", **spec) for i in range(answer["max_replicas"] + 2)]
            bound = await asyncio.to_thread(plane.schedule, pods)
            models = {
                n["name"]: n["accelerators"][0]["model"]
                for n in (await served.get("/v1/nodes"))["nodes"]
            }
            assert [models[name] for name in bound.values()] == [answer["model"]] * answer[
                "max_replicas"
            ], seed
            compared.append(answer["max_replicas"])
    assert sum(count > 0 for count in compared) >= 15
