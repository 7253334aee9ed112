"""Who holds the devices, and why others are idle: in the answers and in the metrics."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from gpu_inventory.web import series
from tests.support.daemons import serving_stores, store_of
from tests.support.objects import GPU, H100, PRODUCT, kueue, node, pod, quota


def holder(name, gpus, day, team, **more):
    since = {"startTime": f"2020-01-0{day}T00:00:00Z"}
    raw = pod(name, "busy", gpus, labels={"team": team}, status=since, **more)
    raw["metadata"]["ownerReferences"] = [{"kind": "Job", "name": name[0]}]
    return raw


@pytest.fixture
async def served(tmp_path):
    store = store_of(
        node("busy"),
        node("cordoned", unschedulable=True),
        node("dead", 0, None, labels={"node.kubernetes.io/instance-type": "p5.48xlarge"}),
        holder("a1", 2, 2, "red", requests={"cpu": "63500m"}),
        holder("a2", 1, 1, "blue"),
        holder("b1", 4, 3, "green", namespace="other"),
        pod("queued", None, 2, schedulerName="volcano"),
        quota("gpus", {f"requests.{GPU}": 10}, {f"requests.{GPU}": 3}),
        *kueue(16, reserved=4, waiting=2),
    )
    store.served = {"kueue.x-k8s.io": "v1beta2"}
    pool = {"name": "p", "labels": {PRODUCT: H100}, "max_nodes": 5, "allocatable": {GPU: 8}}
    defaults = {"pod_labels": ["team"], "node_pools": [pool]}
    async with serving_stores(tmp_path, {"a": store}, defaults=defaults) as served:
        yield served


async def test_usage_is_ranked_with_the_oldest_start(served):
    async def ranked(by):
        entries = (await served.get("/v1/usage", by=by))["usage"]
        return [(e["key"], e["used"], e["pods"], e["oldest_started"][9]) for e in entries]

    assert await ranked("namespace") == [("other", 4, 1, "3"), ("default", 3, 2, "1")]
    assert await ranked("owner") == [("other/Job/b", 4, 1, "3"), ("default/Job/a", 3, 2, "1")]
    assert [key for key, *_ in await ranked("label:team")] == ["green", "red", "blue"]


async def test_idle_devices_have_their_causes(served):
    context = await served.context("a")
    (row,) = context["accelerators"]
    assert (row["free"], row["stranded"], row["unavailable"]) == (1, 1, 8)
    assert context["missing"] == [{"model": "H100", "nodes": 1}]


async def test_the_series(served, monkeypatch):
    monkeypatch.setattr(series, "_MOST_LABEL_VALUES", 1)
    families = text_string_to_metric_families(await served.get("/metrics"))
    samples = [sample for family in families for sample in family.samples]

    def values(name, label="context"):
        return {s.labels[label]: s.value for s in samples if s.name == series.PREFIX + name}

    assert values("stranded_devices") == values("missing_nodes") == {"a": 1}
    assert values("headroom_devices") == {"a": 24}
    assert values("pending_elsewhere_devices") == {"a": 2}
    assert values("unavailable_by_reason_devices", "reason") == {"cordoned": 8}
    assert values("label_used_devices", "value") == {"green": 4, "(other)": 3}
    assert values("queue_limit_devices", "queue") == {"default/gpus": 10, "research": 16}
    assert values("queue_used_devices", "queue") == {"default/gpus": 3, "research": 4}
    assert values("queue_waiting", "queue") == {"research": 2}
