import random

import pytest

from gpu_inventory.core.accounts.node_index import NodeIndex
from gpu_inventory.core.basics.records import Requirement
from gpu_inventory.core.basics.selectors import NodeTerm, requirements
from tests.support.answers import client_of, cluster
from tests.support.objects import (
    DRIVER,
    GPU,
    PRODUCT,
    REQUIRED,
    affinity,
    claim,
    claiming_pod,
    ledger_of,
    listed,
    node,
    pod,
    resource_slice,
    taint,
    thing,
)


def best(client, *arguments, **request):
    return client.fit(*arguments, **request)["contexts"][0]


def doubts(answer):
    assert answer["exact"] == (not answer["warnings"])
    return [warning["reason"] for warning in answer["warnings"]]


def test_each_accelerator_node_takes_a_replica_or_has_a_reason():
    client = cluster(
        node("good"),
        node("full"),
        node("busy"),
        node("crowded", resources={"pods": 0}),
        node("t4", product="Tesla-T4"),
        node("cordoned", unschedulable=True),
        node("dead", ready=False),
        node("tainted", taints=[taint("x")]),
        node("cpu-only", 0),
        pod("a", "full", 5),
        pod("b", "busy", 0, requests={"cpu": 60}),
    )
    answer = best(client, "h100", 4, cpu="8", replicas=3)
    assert (answer["fits"], answer["max_replicas"], answer["placement"]) == (False, 2, [])
    assert {
        r.get("resource", r["reason"]): r["nodes"] for r in answer["rejected"]
    } == dict.fromkeys([GPU, "cpu", "pods", "cordoned", "not_ready", "taint", "other_model"], 1)


def test_placement_leaves_empty_nodes_empty():
    client = cluster(node("a"), node("b"), node("c"), pod("p", "b", 4), pod("q", "c", 6))
    assert best(client, "H100", 2, replicas=3)["placement"] == [
        {"node": "c", "replicas": 1},
        {"node": "b", "replicas": 2},
    ]


def test_all_replicas_get_one_model():
    answer = best(cluster(node("a"), node("b", 4, "Tesla-T4")), None, 4, replicas=3)
    assert (answer["fits"], answer["model"], answer["max_replicas"]) == (False, "H100", 2)


@pytest.mark.parametrize(
    ("request_", "model"),
    [
        ({}, None),
        ({"model": "*"}, "tpu-v6e-slice"),
        ({"model": "T4"}, None),
        ({"model": "T4*"}, None),
        ({"model": "A100*"}, None),
        ({"model": "t4-shared"}, "T4-SHARED"),
        ({"model": "*-MIG-*"}, "A100-MIG-1g.5gb"),
        ({"resource": "nvidia.com/mig-1g.5gb"}, "A100-MIG-1g.5gb"),
    ],
)
def test_slices_shares_and_other_chips_serve_only_requests_for_them(request_, model):
    client = cluster(
        node("s", product="Tesla-T4-SHARED"),
        node("m", 0, "A100-SXM4-40GB", resources={"nvidia.com/mig-1g.5gb": 7}),
        node(
            "t",
            0,
            None,
            resources={"google.com/tpu": 4},
            labels={"cloud.google.com/gke-tpu-accelerator": "tpu-v6e-slice"},
        ),
    )
    answer = best(client, count=1, **request_)
    assert (answer["model"], answer["fits"]) == (model, model is not None)


def test_a_manifest_gets_shares_only_by_selecting_them():
    client = cluster(node("s", product="Tesla-T4-SHARED", labels={"pool": "shared"}))
    answer = best(client, manifest=pod("p"))
    assert (answer["fits"], doubts(answer)) == (False, ["fraction"])
    assert best(client, manifest=pod("p", nodeSelector={"pool": "shared"}))["model"] == "T4-SHARED"


def test_same_keeps_replicas_in_one_domain():
    client = cluster(
        *(node(n, labels={"zone": z}) for n, z in zip("abc", "xyy", strict=True)), node("d")
    )
    answer = best(client, "H100", 8, replicas=2, same="zone")
    assert [place["node"] for place in answer["placement"]] == ["b", "c"]
    assert {"key": "zone", "operator": "In", "values": ["y"]} in answer["node_selector_terms"][0][
        "matchExpressions"
    ]
    assert {r["reason"] for r in answer["rejected"]} == {"missing_label", "other_domain"}
    assert not best(client, "H100", 8, replicas=3, same="zone")["fits"]


def test_preempt_frees_devices_and_cpu():
    client = cluster(
        node("n"), pod("low", "n", 6, requests={"cpu": 64}, priority=-1), pod("high", "n", 2)
    )
    assert [best(client, "H100", 1, cpu="1", preempt=p)["max_replicas"] for p in (False, True)] == [
        0,
        6,
    ]


def test_a_nominated_pod_is_in_the_way_of_equal_and_lower_priorities_but_not_of_itself():
    nominee = pod("p", None, 6, priority=5, status={"nominatedNodeName": "n"})
    nominee["metadata"]["uid"] = "u"
    client = cluster(node("n"), nominee)
    assert [best(client, "H100", 1, priority=p)["max_replicas"] for p in (0, 5, 6)] == [2, 2, 8]
    assert best(client, manifest=nominee)["fits"]
    assert doubts(best(client, manifest=pod("q", priorityClassName="high"))) == ["priority_class"]


def test_node_name_allows_one_node():
    client = cluster(node("a"), node("b", 4, unschedulable=True))
    assert best(client, manifest=pod("p", "b"))["max_replicas"] == 4


@pytest.mark.parametrize(
    ("spec", "reasons"),
    [
        ({"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}]}, ["volumes"]),
        (
            {
                "volumes": [
                    {"name": "v", "emptyDir": {"sizeLimit": 1024}},
                    {"name": "t", "projected": {}},
                ]
            },
            [],
        ),
        ({"volumes": [{"name": "v", "awsElasticBlockStore": {"volumeID": "x"}}]}, ["volumes"]),
        (
            {"resourceClaims": [{"name": "c", "resourceClaimName": "c"}]},
            ["resource_claims", "dra_forbidden"],
        ),
        ({"schedulerName": "volcano"}, ["custom_scheduler"]),
        ({"schedulingGates": [{"name": "q"}]}, ["scheduling_gates"]),
        ({"runtimeClassName": "kata"}, ["runtime_class"]),
    ],
)
def test_what_is_not_evaluated_makes_the_answer_inexact(spec, reasons):
    assert doubts(best(cluster(node("n")), manifest=pod("p", **spec))) == reasons


def test_a_toleration_that_a_manifest_lacks_makes_it_inexact():
    client = cluster(node("n", taints=[taint(GPU)]))
    assert doubts(best(client, "H100", 1)) == []
    assert doubts(best(client, manifest=pod("p"))) == ["assumed_toleration"]
    assert (
        doubts(best(client, manifest=pod("p", tolerations=[{"key": GPU, "operator": "Exists"}])))
        == []
    )


def test_another_pods_anti_affinity_keeps_off_the_pods_that_it_matches():
    term = {
        "labelSelector": {"matchLabels": {"app": "db"}},
        "topologyKey": "kubernetes.io/hostname",
    }
    client = cluster(node("n"), pod("db", "n", 0, affinity={"podAntiAffinity": {REQUIRED: [term]}}))
    answers = [
        best(client, manifest=pod("p", labels={"app": "db"})),
        best(client, manifest=pod("p", labels={"app": "db"}, namespace="other")),
        best(client, "H100", 1),
    ]
    assert [(a["fits"], doubts(a)) for a in answers] == [(False, []), (True, []), (True, [])]


def test_dra_devices_serve_a_count_inexactly_and_never_a_plugin_request():
    client = cluster(node("n", 0), resource_slice("n", 4), claim("c", "n", ["gpu-0"]))
    answer = best(client, "H100", 1)
    assert (answer["resource"], answer["max_replicas"], doubts(answer)) == (DRIVER, 3, ["dra"])
    assert not best(client, manifest=pod("p"))["fits"]
    assert (
        best(client, manifest=listed(claim("x"), claiming_pod("p", None, "x")))["resource"]
        == DRIVER
    )


def test_neuron_cores_and_devices_draw_on_the_same_chips():
    chips, cores = "aws.amazon.com/neuron", "aws.amazon.com/neuroncore"
    client = cluster(
        node("n", 0, None, resources={chips: 4, cores: 8}), pod("p", "n", 0, requests={chips: 3})
    )
    answer = best(client, manifest=pod("q", None, 0, requests={cores: 1}))
    assert (answer["max_replicas"], doubts(answer)) == (2, ["mixed_use"])


def test_selector_terms_select_each_model_and_nothing_else():
    name, memory = (f"karpenter.k8s.aws/instance-gpu-{key}" for key in ("name", "memory"))
    nodes = {
        "A100": [
            node("a", product=None, labels={name: "a100"}),
            node("b", product="A100-SXM4-40GB"),
        ],
        "A100-80GB": [node("c", product=None, labels={name: "a100", memory: "81920"})],
        "T4": [node("d", product="Tesla-T4", labels={name: "a100"})],
        "T4-SHARED": [
            node("e", product="Tesla-T4", labels={f"{GPU}.replicas": "4"}),
            node(
                "f",
                product="Tesla-T4",
                labels={name: "a100"},
                annotations={"hami.io/node-nvidia-register": "x"},
            ),
        ],
        "unknown": [node("g", product=None)],
    }
    everyone = [raw["metadata"] for group in nodes.values() for raw in group]
    client = cluster(*(raw for group in nodes.values() for raw in group))
    for model, group in nodes.items():
        written = best(client, model, 1)["node_selector_terms"]
        terms = [
            NodeTerm(requirements(t.get("matchExpressions")), requirements(t.get("matchFields")))
            for t in written
        ]
        chosen = [
            m["name"] for m in everyone if any(t.matches(m["name"], m["labels"]) for t in terms)
        ]
        assert chosen == [raw["metadata"]["name"] for raw in group]


def test_selector_terms_keep_the_manifests_own():
    own = {"key": "zone", "operator": "NotIn", "values": ["x"]}
    answer = best(
        cluster(node("n", product="H100")),
        manifest=pod("p", affinity=affinity({"matchExpressions": [own]})),
    )
    assert answer["node_selector_terms"] == [
        {"matchExpressions": [{"key": PRODUCT, "operator": "In", "values": ["H100"]}, own]}
    ]


def test_terms_for_dra_nodes_come_back_as_they_were_sent():
    names = ["a", "b", "c", "d"]
    client = cluster(*(raw for name in names for raw in (node(name, 0), resource_slice(name, 2))))
    terms = best(client, "H100", 1)["node_selector_terms"][1:]
    manifest = claiming_pod("p", None, "x")
    manifest["spec"]["affinity"] = affinity(*terms)
    manifest["spec"]["resourceClaims"] = [{"name": "gpus", "resourceClaimTemplateName": "t"}]
    one_each = thing("ResourceClaimTemplate", "t", spec={"spec": claim("x")["spec"]})
    answer = best(client, manifest=listed(manifest, one_each))
    assert (answer["max_replicas"], answer["node_selector_terms"]) == (6, terms)


def test_indexed_terms_match_what_trying_each_one_does():
    rng, words, outcomes = random.Random(1), ["", "a", "b"], set()

    def requirement(key, operators):
        return Requirement(key, rng.choice(operators), tuple(rng.sample(words, rng.randint(1, 2))))

    def term():
        operators = ["In", "In", "NotIn", "Exists", "DoesNotExist"]
        keys = rng.choices(["x", "metadata.name"], k=rng.randint(0, 2))
        fields = (requirement("metadata.name", ["In", "NotIn"]),) * rng.randint(0, 1)
        return NodeTerm(tuple(requirement(key, operators) for key in keys), fields)

    for _ in range(3000):
        terms, name = [term() for _ in range(rng.randint(1, 3))], rng.choice(words[1:])
        labels = {key: rng.choice(words) for key in ("x", "metadata.name") if rng.random() < 0.7}
        matching = [term for term in terms if term.matches(name, labels)]
        assert NodeIndex({name: labels}).matching((), terms) == bool(matching)
        outcomes.add(bool(matching))
    assert outcomes == {True, False}


def test_contexts_rank_by_fit_then_pending_then_room():
    client = client_of(
        {"a_stale": "stale"},
        a_stale=ledger_of(node("n")),
        b_full=ledger_of(node("n", 1)),
        c_queued=ledger_of(node("n", 16), pod("p")),
        d_small=ledger_of(node("n", 2)),
        e_gated=ledger_of(node("n"), pod("p", schedulingGates=[{"name": "q"}])),
    )
    answer = client.fit("H100", 2)
    assert [c["name"] for c in answer["contexts"]] == [
        "e_gated",
        "d_small",
        "c_queued",
        "b_full",
        "a_stale",
    ]
    assert (answer["fits"], answer["complete"], answer["contexts"][-1]["max_replicas"]) == (
        True,
        False,
        None,
    )
    assert client.fit("H100", 32)["fits"] is None
    assert client.fit("H100", 32, contexts="[b-e]*")["fits"] is False


def test_a_model_that_nobody_has_does_not_fit_and_lists_those_present():
    answer = cluster(node("n")).fit("H1000", 1)
    assert answer["fits"] is False
    assert "present are: H100" in answer["warnings"][0]["detail"]
