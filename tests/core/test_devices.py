from tests.support.answers import cluster, rows
from tests.support.objects import (
    DRIVER,
    GPU,
    claim,
    claiming_pod,
    device,
    node,
    pod,
    resource_slice,
    taint,
)

BARE = node("n", 0, None)
COUNTS = ("model", "capacity", "used", "free", "unavailable")


def test_tainted_devices_and_incomplete_pools_are_unavailable():
    devices = [
        device("a"),
        device("b", taints=[taint("x")]),
        device("c", taints=[taint("x", "None")]),
    ]
    assert rows(cluster(BARE, resource_slice("n", devices)), *COUNTS) == [("H100", 3, 0, 2, 1)]
    client = cluster(BARE, resource_slice("n", devices, slices=2), claim("c", "n", ["a"]))
    assert rows(client, *COUNTS) == [("H100", 3, 1, 0, 2)]
    assert client.nodes()["nodes"][0]["reasons"] == [{"reason": "pool_incomplete"}]


def test_mig_devices_are_slices_and_vfio_repeats_a_card():
    devices = [
        device("a"),
        device("v", "vfio"),
        device("m", "mig", attributes={"profile": "1g.10gb"}),
    ]
    found = rows(cluster(BARE, resource_slice("n", devices)), "model", "kind", "resource", "free")
    assert found == [("H100", "whole", DRIVER, 1), ("H100-MIG-1g.10gb", "slice", DRIVER, 1)]


def test_other_vendors_and_the_v1beta1_layout():
    amd = device(
        "a", "amdgpu-partition", "AMD_Instinct_MI300X_OAM", {"partitionProfile": "cpx_nps4"}
    )
    intel = {"name": "i", "basic": {"attributes": {"model": {"string": "A770"}}}}
    slices = [
        resource_slice("n", [amd], driver="gpu.amd.com"),
        resource_slice("n", [intel], name="i", driver="gpu.intel.com"),
    ]
    assert rows(cluster(BARE, *slices), "model") == [("ARC-A770",), ("MI300X-CPX",)]


def test_partitions_are_no_extra_supply():
    devices = [
        device(f"{card}-{type_}{index}", type_, consumesCounters=[{"counterSet": card}])
        for card, types in {
            "a": ["gpu", "mig", "mig"],
            "b": ["gpu", "mig"],
            "c": ["mig", "mig"],
        }.items()
        for index, type_ in enumerate(types)
    ]
    client = cluster(BARE, resource_slice("n", devices), claim("c", "n", ["a-mig1", "a-mig2"]))
    assert rows(client, *COUNTS) == [("H100", 3, 1, 2, 0)]


def test_a_shared_claim_counts_once_and_shows_on_each_pod():
    pods = [claiming_pod(name, "n", "c") for name in "pq"]
    client = cluster(
        BARE,
        resource_slice("n", 4),
        claim("c", "n", ["gpu-0", "gpu-1"]),
        claim("d", "n", ["gpu-1"]),
        *pods,
    )
    assert [p["accelerators"] for p in client.pods()["pods"]] == [
        [{"model": "H100", "resource": DRIVER, "count": 2}]
    ] * 2
    assert [entry["used"] for entry in client.namespaces()["namespaces"]] == [2]


def test_a_request_served_by_a_claim_counts_once():
    by_claim = {"resourceClaimName": "c", "requestMappings": [{"resourceName": GPU}]}
    holder = pod("p", "n", status={"extendedResourceClaimStatus": by_claim})
    client = cluster(BARE, resource_slice("n", 4), claim("c", "n", ["gpu-0"]), holder)
    assert rows(client, "resource", "used") == [(DRIVER, 1)]


def test_a_pod_whose_claim_is_unknown_makes_usage_unknown():
    assert rows(
        cluster(BARE, resource_slice("n", 4), claiming_pod("p", "n", "unseen")), "free"
    ) == [(0,)]


def test_a_pod_that_waits_with_a_claim_is_pending():
    client = cluster(BARE, claim("c", count=3), claiming_pod("p", None, "c"))
    assert client.inventory()["contexts"][0]["pending"] == [
        {"resource": DRIVER, "count": 3, "gated": 0}
    ]
    assert client.pods()["pods"][0]["accelerators"] == [
        {"model": None, "resource": DRIVER, "count": 3}
    ]


def test_what_a_removed_device_plugin_left_does_not_hide_the_devices():
    raw = node("n")
    raw["status"]["allocatable"][GPU] = "0"
    assert rows(cluster(raw, resource_slice("n", 8)), "resource", "free") == [(DRIVER, 8)]
