from pathlib import Path

import pytest
import yaml

from gpu_inventory.config.catalog import load_catalog
from tests.support.answers import cluster, rows
from tests.support.objects import GPU, H100, PRODUCT, ledger_of, node, pod, put

TYPE = "node.kubernetes.io/instance-type"
GKE = "cloud.google.com/gke-accelerator"
TABLE = [
    (*where.split(), value, name)
    for where, names in yaml.safe_load(Path(__file__).with_name("labels.yaml").read_text()).items()
    for name, values in names.items()
    for value in values
]


def named(labels, offered=(GPU,), annotations=(), **rules):
    raw = node(
        "n", 0, None, labels=labels, resources=dict.fromkeys(offered, 4), annotations=annotations
    )
    return rows(cluster(raw, **rules), "model", "kind")


def test_label_values_as_vendors_write_them():
    assert len(TABLE) >= 150
    found = {
        (label, value): named({label: value}, [resource]) for resource, label, value, _ in TABLE
    }
    assert found == {(label, value): [(name, "whole")] for _, label, value, name in TABLE}


def test_a_name_or_spelling_selects_its_own_card_and_no_other():
    naming, names = ledger_of().naming, {name for *_, name in TABLE}
    for _, label, value, name in TABLE:
        for spelling in (name, name.lower(), *[value] * ("instance-type" not in label)):
            assert {other for other in names if naming.selects([spelling], other)} == {name}


def test_every_model_in_the_catalog_names_itself():
    catalog = load_catalog()
    names = [name for models in catalog.data.models.values() for name in models]
    assert [catalog.card(name).name for name in names] == names
    assert all(catalog.card(kind.card).vendor for kind in catalog.data.instance_types.values())


@pytest.mark.parametrize(
    ("labels", "resources", "expected"),
    [
        ({PRODUCT: "NVIDIA-Z900-SXM9"}, [GPU], "Z900-SXM9 whole"),
        ({PRODUCT: "NVIDIA-H100-SXM7-NEW"}, [GPU], "H100 whole"),
        (
            {"cloud.google.com/gke-tpu-accelerator": "tpu-v9z-slice"},
            ["google.com/tpu"],
            "tpu-v9z-slice whole",
        ),
        (
            {PRODUCT: "NVIDIA-A100-SXM4-80GB-MIG-1g.10gb-SHARED"},
            [GPU],
            "A100-80GB-MIG-1g.10gb-SHARED shared",
        ),
        ({PRODUCT: H100, f"{GPU}.replicas": "2"}, [GPU], "H100-SHARED shared"),
        (
            {PRODUCT: H100, f"{GPU}.replicas": "2"},
            [GPU, f"{GPU}.shared"],
            "H100 whole, H100-SHARED shared",
        ),
        ({PRODUCT: f"{H100}-SHARED"}, ["nvidia.com/mig-1g.10gb"], "H100-MIG-1g.10gb slice"),
        (
            {"nvidia.com/mig-1g.10gb.product": f"{H100}-MIG-1g.10gb"},
            ["nvidia.com/mig-1g.10gb.shared"],
            "H100-MIG-1g.10gb-SHARED shared",
        ),
        (
            {GKE: "nvidia-tesla-a100", "cloud.google.com/gke-gpu-partition-size": "1g.5gb"},
            [GPU],
            "A100-MIG-1g.5gb slice",
        ),
        (
            {GKE: "nvidia-l4", "cloud.google.com/gke-gpu-sharing-strategy": "mps"},
            [GPU],
            "L4-SHARED shared",
        ),
        (
            {PRODUCT: H100},
            ["volcano.sh/vgpu-number", "volcano.sh/vgpu-memory"],
            "H100-SHARED shared",
        ),
        (
            {"amd.com/gpu.product-name": "MI300X"},
            ["amd.com/cpx_nps4", "amd.com/spx_nps1"],
            "MI300X whole, MI300X-CPX slice",
        ),
        (
            {"amd.com/gpu.product-name": "MI300X", "amd.com/compute-memory-partition": "cpx_nps4"},
            ["amd.com/gpu"],
            "MI300X-CPX slice",
        ),
        (
            {PRODUCT: H100, "skypilot.co/accelerator": "h100"},
            [GPU, "gpu.intel.com/xe"],
            "H100 whole, unknown whole",
        ),
        (
            {
                "karpenter.azure.com/sku-gpu-name": "A100",
                "node.kubernetes.io/instance-type": "Standard_NC24ads_A100_v4",
            },
            [GPU],
            "A100-80GB whole",
        ),
        ({}, ["huawei.com/Ascend910", "huawei.com/Ascend910-memory"], "Ascend910 whole"),
        ({}, ["huawei.com/Ascend910B4-1"], "Ascend910B whole"),
        ({}, ["huawei.com/Ascend310P-4c.3cpu"], "Ascend310P-4c.3cpu slice"),
        ({PRODUCT: "GRID-T4-16Q"}, [GPU], "T4-16Q slice"),
        ({PRODUCT: "NVIDIA-A10-4Q", TYPE: "Standard_NV6ads_A10_v5"}, [GPU], "A10-4Q slice"),
        ({TYPE: "Standard_NV12ads_A10_v5"}, [GPU], "A10-1of3 slice"),
        ({TYPE: "gr6f.4xlarge", PRODUCT: "NVIDIA-L4"}, [GPU], "L4-1of2 slice"),
        ({PRODUCT: H100}, ["nvidia.com/GA102GL_A10"], "A10 whole"),
        ({}, ["nvidia.com/GA100_A100_PCIE_80GB"], "A100-80GB whole"),
        ({}, ["nvidia.com/NVIDIA_A10-12Q"], "A10-12Q slice"),
        ({}, ["nvidia.com/GA102_HIGH_DEFINITION_AUDIO_CONTROLLER"], ""),
        ({"amd.com/gpu.device-id": "74a5"}, ["amd.com/gpu"], "MI325X whole"),
        ({"amd.com/gpu.device-id": "ffff"}, ["amd.com/gpu"], "unknown whole"),
        ({GKE: "nvidia-l4", f"{GKE}-count": "1"}, [GPU], "L4-SHARED shared"),
        ({GKE: "nvidia-l4", f"{GKE}-count": "4"}, [GPU], "L4 whole"),
        (
            {},
            [
                "nvidia.com/gpumem",
                "nvidia.com/gpucores",
                "gpu.intel.com/tiles",
                "gpu.intel.com/i915_monitoring",
            ],
            "",
        ),
    ],
)
def test_kinds_and_vendors(labels, resources, expected):
    assert ", ".join(map(" ".join, named(labels, resources))) == expected


def test_hami_makes_shares():
    assert named({PRODUCT: H100}, annotations={"hami.io/node-nvidia-register": "[]"}) == [
        ("H100-SHARED", "shared")
    ]


def test_the_config_extends_the_catalog():
    rules = {
        "model_labels": ["example.com/gpu"],
        "model_aliases": {"G2": "a10"},
        "resources": ["example.com/fpga"],
    }
    labels = {"example.com/gpu": "G2", PRODUCT: H100, "example.com/fpga.product": "u250"}
    assert named(labels, [GPU, "example.com/fpga"], **rules) == [
        ("A10", "whole"),
        ("U250", "whole"),
    ]
    assert named({PRODUCT: "NVIDIA-H100-NVL"}, model_aliases={"NVIDIA-H100-NVL": "H100-NVL"}) == [
        ("H100-NVL", "whole")
    ]


@pytest.mark.parametrize(
    ("labels", "model", "reason"),
    [
        ({f"{GPU}.replicas": "abc"}, "H100", "bad_label"),
        ({PRODUCT: f"{H100}-MIG-INVALID"}, "unknown", "mig_invalid"),
    ],
)
def test_a_nonsense_label_costs_a_warning(labels, model, reason):
    (context,) = cluster(node("n", labels=labels)).inventory()["contexts"]
    assert [(row["model"], row["free"]) for row in context["accelerators"]] == [(model, 8)]
    assert [warning["reason"] for warning in context["warnings"]] == [reason]


def test_a_pod_event_never_consults_the_catalog(monkeypatch):
    ledger = ledger_of(node("n"), pod("first", "n"))
    for method in ("card", "resource", "machine"):
        monkeypatch.setattr(ledger.naming.catalog, method, None)
    put(ledger, pod("second", "n", 2))
    put(ledger, node("n", unschedulable=True))
    assert ledger.view.rows["H100", "whole", GPU].unavailable == 5
