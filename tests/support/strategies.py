"""Hypothesis strategies over objects that use every field that the reducer reads."""

import copy

from hypothesis import strategies as st

from tests.support.objects import (
    GPU,
    REQUIRED,
    claim,
    container,
    device,
    node,
    pod,
    resource_slice,
    taint,
)

JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**70), 2**70)
    | st.text(st.characters(codec="utf-8") | st.sampled_from('"\\{}[]\n'), max_size=6),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text("abc", max_size=2), inner, max_size=3)
    ),
    max_leaves=5,
)


def _full_pod(on):
    resized = {"resources": {"requests": {"cpu": "3"}}, "allocatedResources": {"cpu": "4"}}
    raw = pod(
        "p",
        on,
        requests={"cpu": 9, "example.com/nic": 1},
        labels={"team": "a"},
        priority=-3,
        overhead={"memory": "1Mi"},
        resources={"requests": {"memory": "1Gi"}},
        initContainers=[
            container({"cpu": 1}, "side", restartPolicy="Always"),
            container({GPU: 2}, "init"),
        ],
        affinity={"podAntiAffinity": {REQUIRED: [{"labelSelector": {"matchLabels": {"a": "b"}}}]}},
        schedulingGates=[{"name": "queue"}],
        resourceClaims=[{"name": "x", "resourceClaimName": "c"}],
        status={
            "startTime": "2026-01-01T00:00:01Z",
            "nominatedNodeName": "n",
            "containerStatuses": [resized | {"name": "main"}],
            "initContainerStatuses": [resized | {"name": "side"}],
            "resourceClaimStatuses": [{"name": "y", "resourceClaimName": "d"}],
            "extendedResourceClaimStatus": {
                "resourceClaimName": "e",
                "requestMappings": [{"resourceName": "example.com/nic"}],
            },
            "conditions": [
                {"type": "PodScheduled", "reason": "Unschedulable", "message": 'no "room" [\\'},
                {"type": "PodResizePending", "reason": "Infeasible"},
            ],
        },
    )
    owners = [{"kind": "Queue", "name": "q"}, {"kind": "Job", "name": "j", "controller": True}]
    raw["metadata"] |= {
        "uid": "u",
        "creationTimestamp": "2026-01-01T00:00:00Z",
        "ownerReferences": owners,
    }
    if on:
        raw["metadata"]["deletionTimestamp"] = "2026-01-02T00:00:00Z"
    return raw


def _full_node():
    raw = node(
        "n",
        taints=[taint("a")],
        unschedulable=True,
        annotations={"hami.io/node-nvidia-register": "x"},
    )
    raw["status"]["addresses"] = [{"type": "InternalIP", "address": "192.0.2.1"}]
    return raw


FULL_OBJECTS = [
    ("pods", _full_pod("n")),
    ("pods", _full_pod(None)),
    ("nodes", _full_node()),
    (
        "resourceslices",
        resource_slice(
            "n", [device("g", taints=[taint("a")], consumesCounters=[{"counterSet": "s"}])]
        ),
    ),
    ("resourceclaims", claim("c", "n", ["gpu-0"])),
]


def _places(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    return [place for key in keys for place in ((value, key), *_places(value[key]))]


@st.composite
def damage(draw, original):
    """A copy with one value, at any depth, removed or replaced by any JSON."""
    raw = copy.deepcopy(original)
    parent, key = draw(st.randoms(use_true_random=True)).choice(_places(raw))
    if draw(st.integers(0, 4)):
        parent[key] = draw(JSON)
    else:
        del parent[key]
    return raw


def damaged():
    return st.sampled_from(FULL_OBJECTS).flatmap(
        lambda pair: st.tuples(st.just(pair[0]), damage(pair[1]))
    )
