"""The audit, against a real scheduler and API server."""

from datetime import UTC, datetime

import pytest

from gpu_inventory.core import audit
from tests.support.daemons import eventually, serving
from tests.support.objects import affinity, node, pod


@pytest.mark.parametrize("decoder", ["ijson", "msgspec"])
async def test_a_scheduler_with_added_affinity_and_a_kubelet_are_heard(
    plane, tmp_path, monkeypatch, decoder
):
    monkeypatch.setattr(audit, "PROOF_SECONDS", 2)
    term = {"matchExpressions": [{"key": "pool", "operator": "In", "values": ["open"]}]}
    added = {"name": "NodeAffinity", "args": {"addedAffinity": affinity(term)["nodeAffinity"]}}
    plane.create(node("barred"), *(node(n, 2, labels={"pool": "open"}) for n in ("a", "b")))
    plane.start_scheduler(
        profiles=[{"schedulerName": "default-scheduler", "pluginConfig": [added]}]
    )
    async with serving(tmp_path, {"a": plane.context()}, decoder=decoder) as served:

        async def counts():
            lines = (await served.get("/metrics")).splitlines()
            return [line.split()[1] for line in lines if line.startswith("gpu_inventory_disagree")]

        assert ((await served.fit(count=8))["exact"], await counts()) == (True, ["0.0", "0.0"])
        assert plane.schedule([pod("large", None, 8)]) == {}
        now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        refusal = {"phase": "Failed", "reason": "UnexpectedAdmissionError", "startTime": now}
        plane.create(pod("refused", "a", status=refusal))
        await eventually(counts, ["1.0", "1.0"])
        (warning,) = (await served.fit(count=8))["warnings"]
        assert "default/large" in warning["detail"] and "scheduler-enforced" in warning["detail"]
        small = (await served.fit(count=2))["contexts"][0]
        assert (small["exact"], small["placement"]) == (True, [{"node": "b", "replicas": 1}])
