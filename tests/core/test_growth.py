"""What autoscalers allow, from made-up objects in their documented forms. No autoscaler is run."""

from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import pytest
import yaml

from gpu_inventory.core.devices.naming import INSTANCE_TYPE
from gpu_inventory.core.growth import karpenter
from tests.support.answers import client_of, cluster, reasons
from tests.support.objects import GPU, ledger_of, node, pod, put, taint, thing

POOL = {
    "name": "h100",
    "labels": {"pool": "h100", "cloud.google.com/gke-accelerator": "nvidia-h100-80gb"},
    "max_nodes": 3,
    "allocatable": {GPU: 8, "cpu": 200, "memory": "1800Gi"},
}
GROUP = "https://www.googleapis.com/compute/v1/projects/demo/zones/z-a/instanceGroups/gke-train-h100-1a2b-grp"


def growth(client, *arguments, **request):
    found = client.fit(*arguments, **request)["contexts"][0]["growth"]
    return found and tuple(found[key] for key in ("possible", "source", "model", "nodes"))


def headroom(client):
    return [(row["model"], row["count"]) for row in client.inventory()["contexts"][0]["headroom"]]


def test_a_configured_pool_at_zero_could_grow_and_never_makes_it_fit():
    client = cluster(node("cpu", 0, None), node_pools=[POOL])
    body = client.fit("H100", 4, replicas=3)
    assert (body["fits"], body["contexts"][0]["max_replicas"], reasons(body)) == (False, 0, [])
    assert growth(client, "H100", 4, replicas=3) == (True, "config", "H100", 2)
    assert growth(client, "H100", 8, replicas=4) == (False, "config", "H100", 4)
    assert [growth(client, "T4", 1)[0], growth(client, "H100", 1, cpu=201)[0]] == [False, False]
    assert headroom(client) == [("H100", 24)]
    assert growth(cluster(node("n")), "H100", 9) is None


def test_a_new_node_has_its_pools_taints_and_daemon_sets():
    agent = pod("agent", "n", 0, requests={"cpu": 10})
    agent["metadata"]["ownerReferences"] = [{"kind": "DaemonSet", "name": "agent"}]
    member = node("n", product=None, labels=POOL["labels"], unschedulable=True)
    client = cluster(member, agent, node_pools=[POOL | {"taints": [taint("team")]}])
    tolerant = {"tolerations": [{"key": "team", "operator": "Exists"}]}
    verdicts = [
        growth(client, "H100", 1, **more)[0]
        for more in ({}, tolerant | {"cpu": 190}, tolerant | {"cpu": 191})
    ]
    assert (verdicts, headroom(client)) == ([False, True, False], [("H100", 16)])


def test_could_grow_ranks_between_yes_and_no():
    client = client_of(
        a_no=ledger_of(node("n", 4)),
        b_grows=ledger_of(node("n", 0), node_pools=[POOL]),
        c_yes=ledger_of(node("n")),
    )
    assert [c["name"] for c in client.fit("H100", 4, replicas=2)["contexts"]] == [
        "c_yes",
        "b_grows",
        "a_no",
    ]


def node_pool(pinned=True, **spec):
    values = {"name": "h100", "count": "8"} if pinned else {}
    requirements = [
        {"key": f"karpenter.k8s.aws/instance-gpu-{k}", "operator": "In", "values": [v]}
        for k, v in values.items()
    ]
    status = {"resources": {GPU: "16"}, "conditions": [{"type": "Ready", "status": "True"}]}
    return thing(
        "NodePool",
        "h100",
        spec={"template": {"spec": {"requirements": requirements}}, **spec},
        status=status,
    )


@pytest.mark.parametrize(
    ("pool", "possible", "room"),
    [
        (node_pool(limits={GPU: 32}), True, [("H100", 16)]),
        (node_pool(limits={GPU: 22}), False, [("H100", 0)]),
        (node_pool(), True, [("H100", None)]),
        (node_pool(pinned=False), None, []),
        (node_pool(limits={GPU: "many"}), None, []),
    ],
)
def test_karpenters_limits_charge_whole_machines(pool, possible, room):
    client = cluster(node("cpu", 0, None), pool)
    assert (growth(client, "H100", 1)[:2], headroom(client)) == ((possible, "karpenter"), room)


def autoscaler_status(age_seconds=0, scale_up="NoActivity"):
    written = (
        f"{datetime.now(UTC) - timedelta(seconds=age_seconds):%Y-%m-%d %H:%M:%S.%f}123 +0000 UTC"
    )
    health = {"status": "Healthy", "cloudProviderTarget": 1, "minSize": 0, "maxSize": 3}
    status = {
        "time": written,
        "autoscalerStatus": "Running",
        "clusterWide": {"health": {"status": "Healthy"}},
        "nodeGroups": [{"name": GROUP, "health": health, "scaleUp": {"status": scale_up}}],
    }
    found = thing(
        "ConfigMap",
        "cluster-autoscaler-status",
        "kube-system",
        data={"status": yaml.safe_dump(status)},
    )
    found["metadata"]["annotations"] = {"cluster-autoscaler.kubernetes.io/last-updated": written}
    return found


@pytest.mark.parametrize(
    ("status", "possible"),
    [({}, True), ({"scale_up": "Backoff"}, False), ({"age_seconds": 900}, None)],
)
def test_cluster_autoscalers_group_has_the_shape_of_a_member(status, possible):
    client = cluster(
        node("n", providerID="gce://demo/z-a/gke-train-h100-1a2b-x7k2"), autoscaler_status(**status)
    )
    assert growth(client, "H100", 8, replicas=3)[:2] == (possible, "cluster-autoscaler")
    assert growth(client, "H100", 8, replicas=4)[0] in (False, None)


@pytest.mark.parametrize(
    ("waiting", "gpus", "possible"),
    [
        ([pod(f"p{i}", None, 8) for i in range(2)], 8, True),
        ([pod(f"p{i}", None, 8) for i in range(3)], 8, False),
        ([pod(f"p{i}", None, 1) for i in range(23)], 1, True),
        ([pod(f"p{i}", None, 1) for i in range(17)], 8, False),
        ([pod(f"p{i}", None, 9) for i in range(3)], 8, True),
        ([pod(f"p{i}", None, 8, nodeSelector={"pool": "other"}) for i in range(3)], 8, True),
        ([pod(f"p{i}", None, 8, schedulingGates=[{"name": "q"}]) for i in range(3)], 8, True),
    ],
)
def test_pods_that_wait_already_and_could_use_the_pool_come_first(waiting, gpus, possible):
    client = cluster(node("cpu", 0, None), *waiting, node_pools=[POOL])
    assert growth(client, "H100", gpus)[0] is possible


def test_waiting_pods_are_charged_to_one_pool_only():
    other = POOL | {"name": "other", "labels": POOL["labels"] | {"pool": "other"}}
    waiting = [pod(f"p{i}", None, 8) for i in range(3)]
    client = cluster(node("cpu", 0, None), *waiting, node_pools=[POOL, other])
    assert growth(client, "H100", 8, replicas=3)[0] is True


def g5_pool(*types, conditions=(), **template):
    requirements = [{"key": INSTANCE_TYPE, "operator": "In", "values": list(types)}]
    status = {"conditions": [{"type": "Ready", "status": "True"}, *conditions]}
    labels = {"karpenter.sh/nodepool": "g5", INSTANCE_TYPE: "g5.2xlarge"}
    spec = {"template": {"spec": {"requirements": requirements, **template}}}
    member = node(
        "m", 1, "NVIDIA-A10G", labels=labels, resources={"cpu": 8}, taints=[taint("starting")]
    )
    return cluster(member, thing("NodePool", "g5", spec=spec, status=status))


def test_karpenter_may_add_a_larger_type_and_only_the_pools_own_taints_count():
    assert growth(g5_pool("g5.2xlarge"), "A10G", 1)[0] is True
    assert growth(g5_pool("g5.2xlarge", taints=[taint("team")]), "A10G", 1)[0] is False
    by_size = [
        growth(g5_pool("g5.2xlarge", more), "A10G", 1, cpu=24)[0]
        for more in ("g5.xlarge", "g5.8xlarge")
    ]
    assert by_size == [False, True]


def test_a_pool_whose_nodes_fail_to_join_may_or_may_not_grow():
    failing = [{"type": "NodeRegistrationHealthy", "status": "False"}]
    assert growth(g5_pool("g5.2xlarge", conditions=failing), "A10G", 1)[0] is None


def test_a_nodes_change_works_out_only_its_own_pool_again():
    pools = [node_pool() | {"metadata": {"name": f"p{i}"}} for i in range(100)]
    ledger = ledger_of(node("cpu", 0, None), *pools)
    client = client_of(a=ledger)
    assert headroom(client) == [("H100", None)]
    put(ledger, node("new", labels={"karpenter.sh/nodepool": "p7"}))
    with patch.object(karpenter, "_pools", wraps=karpenter._pools) as work:
        assert (headroom(client), work.call_count) == ([("H100", None)], 1)
