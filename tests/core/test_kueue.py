"""Against decisions that were recorded from a real Kueue 0.19.2."""

import pytest
import yaml

from tests.support.answers import cluster, reasons, whole_cluster
from tests.support.objects import GPU, job, kueue, node
from tests.support.programs import ROOT

QUEUED = {"namespace": "default", "labels": {"kueue.x-k8s.io/queue-name": "research"}}


def of_the_main_set(ask, body):
    """For a JobSet, the records have the flavor and the parallelism of its last role."""
    decided = {key: ask[key] for key in ("admitted", "flavor", "max_replicas") if key in ask}
    if roles := ask["manifest"]["spec"].get("replicatedJobs"):
        devices = [s["replicas"] * sum(s["accelerators"].values()) for s in body["pod_sets"]]
        if devices.index(max(devices)) != len(roles) - 1:
            return {"admitted": ask["admitted"]}
        jobs = roles[-1]["replicas"]
        if body["contexts"][0]["admission"]["max_replicas"] // jobs == ask["max_replicas"]:
            del decided["max_replicas"]
    return decided


def test_no_exact_answer_differs_from_kueues_and_most_agree():
    verdicts = []
    for file in sorted(ROOT.glob("tests/kueue_cases/*.yaml")):
        case = yaml.load(file.read_text(), yaml.CSafeLoader)
        client = cluster(*case["items"])
        for ask in case["asks"]:
            body = client.fit(manifest=ask["manifest"])
            answer = body["contexts"][0]
            decided = of_the_main_set(ask, body)
            ours = {key: answer["admission"][key] for key in decided}
            assert ours == decided or not answer["exact"], (file.stem, ours, decided)
            verdicts.append((ours == decided, answer["exact"]))
    agreeing, exact = (sum(column) for column in zip(*verdicts, strict=True))
    print(f"{len(verdicts)} decisions: {agreeing} agree, {exact} exact")
    assert (len(verdicts), agreeing >= 0.87 * 93, exact >= 0.8 * 93) == (93, True, True)


def test_a_short_queue_refuses_and_says_by_how_much():
    client = whole_cluster(*(node(f"n{i}") for i in range(8)), *kueue(32, reserved=16, waiting=14))
    answer = client.fit(manifest=job("j", 4, 8, QUEUED))["contexts"][0]
    limit = {
        "kind": "ClusterQueue",
        "name": "research",
        "resource": GPU,
        "requested": 32,
        "available": 16,
    }
    assert answer["admission"] == {
        "admitted": False,
        "max_replicas": 2,
        "queue": "research",
        "flavor": None,
        "waiting": 14,
        "unchecked": [],
        "limits": [limit],
    }
    assert (answer["fits"], answer["exact"], answer["max_replicas"], answer["placement"]) == (
        False,
        True,
        2,
        [],
    )
    assert (
        answer["lacks"][0]["detail"]
        == "queue research has 16 of the 32 GPUs needed, and 14 jobs wait"
    )
    assert client.fit("H100", 8, replicas=2, namespace="default", queue="research")["fits"]
    (row,) = client.queues()["queues"]
    assert [row[key] for key in ("flavor", "limit", "used", "available", "waiting")] == [
        "h100",
        32,
        16,
        16,
        14,
    ]


def test_a_queue_that_is_not_evaluated_is_never_exact():
    client = cluster(node("n"))
    volcano = {"namespace": "default", "annotations": {"scheduling.volcano.sh/queue-name": "q"}}
    for metadata, admitted in (
        (QUEUED, None),
        (volcano, None),
        ({"labels": QUEUED["labels"]}, "no admission"),
    ):
        answer = client.fit(manifest=job("j", 1, 1, metadata))["contexts"][0]
        assert (answer["fits"], reasons(answer)) == (True, ["queue"])
        assert (answer["admission"] or {"admitted": "no admission"})["admitted"] == admitted


@pytest.mark.parametrize(("lends", "most"), [(None, 12), (3, 7), (0, 4)])
def test_a_lending_limit_caps_what_the_cohort_can_borrow(lends, most):
    flavor, local, own = kueue(4)
    lender = kueue(8)[2]
    lender["metadata"]["name"] = "lender"
    lender["spec"]["resourceGroups"][0]["flavors"][0]["resources"][0]["lendingLimit"] = lends
    own["spec"]["cohortName"] = lender["spec"]["cohortName"] = "all"
    client = whole_cluster(node("n", 64), flavor, local, own, lender)
    answer = client.fit("H100", 1, namespace="default", queue="research")["contexts"][0]
    assert (answer["max_replicas"], answer["exact"]) == (most, True)
