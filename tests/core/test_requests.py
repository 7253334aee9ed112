import tracemalloc

import pytest

from gpu_inventory.core.basics.requests import pod_requests
from tests.support.objects import GPU, container


def cpu(amount, name="main", **fields):
    return container({"cpu": amount}, name, **fields)


def sidecar(amount):
    return cpu(amount, "side", restartPolicy="Always")


@pytest.mark.parametrize(
    ("spec", "cores"),
    [
        ({"containers": [cpu(1), cpu(2)]}, 3),
        ({"initContainers": [cpu(5), cpu(4)]}, 5),
        ({"initContainers": [sidecar(3)]}, 5),
        ({"initContainers": [sidecar(1), cpu(4)]}, 5),
        ({"initContainers": [cpu(4), sidecar(1)]}, 4),
        ({"initContainers": [cpu(4)], "overhead": {"cpu": "1"}}, 5),
        ({"resources": {"requests": {"cpu": "7"}}, "overhead": {"cpu": "1"}}, 8),
        ({"resources": {"limits": {"cpu": "7"}}}, 2),
        ({"containers": [{"resources": {"limits": {"cpu": "7"}}}]}, 0),
    ],
)
def test_containers_init_containers_sidecars_and_overhead(spec, cores):
    requests = dict(pod_requests({"containers": [cpu(2)]} | spec, {}))
    assert (requests.get("cpu", 0), requests["pods"]) == (cores * 1000, 1)


def test_pod_level_requests_replace_only_cpu_memory_and_hugepages():
    level = {GPU: "9", "memory": "5", "hugepages-2Mi": "4"}
    spec = {"containers": [container({GPU: 1, "cpu": 1})], "resources": {"requests": level}}
    assert dict(pod_requests(spec, {})) == {
        GPU: 1,
        "cpu": 1000,
        "memory": 5,
        "hugepages-2Mi": 4,
        "pods": 1,
    }


@pytest.mark.parametrize(
    ("wanted", "actual", "allocated", "reason", "cores"),
    [
        (1, 4, 2, None, 4),
        (1, 2, 4, None, 4),
        (1, 1, 4, None, 4),
        (8, 2, 2, "Deferred", 8),
        (8, 2, 3, "Infeasible", 3),
    ],
)
def test_a_resized_container_counts_at_its_largest(wanted, actual, allocated, reason, cores):
    entry = {
        "resources": {"requests": {"cpu": str(actual)}},
        "allocatedResources": {"cpu": str(allocated)},
    }
    status = {
        "containerStatuses": [entry | {"name": "main"}],
        "initContainerStatuses": [entry | {"name": "side"}],
        "conditions": [{"type": "PodResizePending", "reason": reason}],
    }
    spec = {"containers": [cpu(wanted)], "initContainers": [sidecar(wanted)]}
    assert dict(pod_requests(spec, status))["cpu"] == 2 * cores * 1000


def test_fractions_of_a_byte_are_summed_before_rounding():
    spec = {"containers": [container({"memory": "400m"})] * 2}
    assert dict(pod_requests(spec, {}))["memory"] == 1


def test_thousands_of_init_containers_with_resources_of_their_own():
    init = [
        container({f"example.com/r{index // 2}": 1}, f"i{index}", restartPolicy=policy)
        for index, policy in enumerate(["Always", None] * 4000)
    ]
    tracemalloc.start()
    requests = dict(pod_requests({"containers": [cpu(1)], "initContainers": init}, {}))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(requests), requests["example.com/r7"]) == (4002, 2)
    assert peak < 20 << 20


@pytest.mark.parametrize(("reason", "cores"), [("Deferred", 8), ("Infeasible", 3)])
def test_a_pod_that_is_resized_as_a_whole_counts_at_its_largest(reason, cores):
    spec = {"containers": [cpu(1)], "resources": {"requests": {"cpu": "8"}}}
    status = {
        "resources": {"requests": {"cpu": "2"}},
        "allocatedResources": {"cpu": "3"},
        "conditions": [{"type": "PodResizePending", "reason": reason}],
    }
    assert dict(pod_requests(spec, status))["cpu"] == cores * 1000
