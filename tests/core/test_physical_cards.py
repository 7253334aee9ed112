"""However a node's cards are named, shared or split, it never offers more than they can give."""

import json

from hypothesis import given
from hypothesis import strategies as st

from tests.support.answers import whole_cluster
from tests.support.objects import GPU, claim, device, node, pod, resource_slice

CARD_MIB = 80_000
UNITS_OF_A_CARD = {
    GPU: 1,
    "volcano.sh/gpu-number": 1,
    "aliyun.com/gpu-count": 1,
    "aliyun.com/gpu-mem": 80,
    "koordinator.sh/gpu": 100,
    "koordinator.sh/gpu-core": 100,
    "koordinator.sh/gpu-memory-ratio": 100,
}


def offered(client):
    return sum(row["free"] for row in client.inventory()["totals"])


def room(client, **request):
    return client.fit(**request)["contexts"][0]["max_replicas"]


@given(st.data(), st.integers(1, 8), st.sets(st.sampled_from(list(UNITS_OF_A_CARD))))
def test_cards_under_several_names(data, cards, more_names):
    names = sorted({GPU} | more_names)
    uses = data.draw(st.lists(st.sampled_from(names), max_size=cards))
    # Koordinator's cores and memory are two sides of one card, which a pod asks for together.
    sides = [name for name in names if name.startswith("koordinator.sh/gpu-")]
    pods = [
        pod(
            f"p{i}",
            "n",
            0,
            requests={n: UNITS_OF_A_CARD[n] for n in (sides if use in sides else [use])},
        )
        for i, use in enumerate(uses)
    ]
    resources = {name: cards * UNITS_OF_A_CARD[name] for name in names}
    client = whole_cluster(node("n", 0, resources=resources), *pods)
    assert offered(client) == cards - len(uses)
    for name in names:
        manifest = pod("job", None, 0, requests={name: UNITS_OF_A_CARD[name]})
        assert room(client, manifest=manifest) <= cards - len(uses), name


@given(st.lists(st.lists(st.integers(1, 4), max_size=4), min_size=1, max_size=4), st.integers(1, 4))
def test_hami_gives_out_no_more_memory_than_each_card_has(quarters_by_card, asked_quarters):
    quarter, pods, left = CARD_MIB // 4, [], []
    for card, wishes in enumerate(quarters_by_card):
        left.append(4)
        for quarters in (wish for wish in wishes if wish <= left[card]):
            left[card] -= quarters
            pods.append(pod(f"p{len(pods)}", "n"))
            given_out = f"GPU-{card},NVIDIA,{quarters * quarter},0:;"
            pods[-1]["metadata"]["annotations"] = {"hami.io/vgpu-devices-allocated": given_out}
    cards = [
        {"id": f"GPU-{i}", "count": 10, "devmem": CARD_MIB, "devcore": 100, "health": True}
        for i in range(len(left))
    ]
    annotations = {"hami.io/node-nvidia-register": json.dumps(cards)}
    client = whole_cluster(node("n", 10 * len(left), annotations=annotations), *pods)
    assert offered(client) <= 10 * sum(map(bool, left))
    manifest = pod("job", requests={"nvidia.com/gpumem": asked_quarters * quarter})
    assert room(client, manifest=manifest) == sum(own // asked_quarters for own in left)


@given(st.lists(st.sampled_from([None, "gpu", "vfio"]), min_size=1, max_size=8))
def test_a_card_that_is_also_a_vfio_device(claimed_as):
    devices, claims = [], []
    for card, type_ in enumerate(claimed_as):
        address = {"pciBusID": f"0000:0{card}:00.0"}
        devices += [device(f"{kind}-{card}", kind, attributes=address) for kind in ("gpu", "vfio")]
        claims += [claim(f"c{card}", "n", [f"{type_}-{card}"])] if type_ else []
    client = whole_cluster(node("n", 0), resource_slice("n", devices), *claims)
    assert offered(client) == room(client, count=1) == claimed_as.count(None)
