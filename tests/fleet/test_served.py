"""What a live API server says about itself."""

import pytest

from tests.support.answers import reasons
from tests.support.daemons import eventually, serving, serving_stores
from tests.support.objects import listed, node, pod, template, workload
from tests.support.optional_apis import Front, with_every_api

CRD = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "tfjobs.kubeflow.org"},
    "spec": {
        "group": "kubeflow.org",
        "scope": "Namespaced",
        "names": {"kind": "TFJob", "plural": "tfjobs"},
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "schema": {"openAPIV3Schema": {"type": "object"}},
            }
        ],
    },
}


def training(kind, key):
    return workload("kubeflow.org/v1", kind, **{key: {"Worker": {"template": template()}}})


@pytest.mark.freshness
async def test_a_kind_that_is_not_served_is_a_plain_no_until_it_is(own_plane, tmp_path):
    own_plane.create(node("n"))
    tensorflow, jax = training("TFJob", "tfReplicaSpecs"), training("JAXJob", "jaxReplicaSpecs")
    async with serving(tmp_path, {"a": own_plane.context()}) as served:

        async def verdict(manifest, **more):
            found = (await served.fit(manifest=manifest, **more))["contexts"][0]
            return found["fits"], found["exact"], [lack["reason"] for lack in found["lacks"]]

        await eventually(lambda: verdict(tensorflow), (False, True, ["kind_not_served"]))
        await eventually(lambda: verdict(listed(CRD, tensorflow)), (True, True, []))
        await eventually(lambda: verdict(pod("p", namespace="gone")), (False, True, ["namespace"]))
        own_plane.create(CRD)
        await eventually(lambda: verdict(tensorflow), (True, True, []))
        await eventually(lambda: verdict(jax), (False, True, ["kind_not_served"]))


async def test_a_gate_goes_by_the_servers_version_and_not_the_kubelets(plane, tmp_path):
    old = node("n")
    old["status"]["nodeInfo"] = {"kubeletVersion": "v1.31.0"}
    plane.create(old)
    async with serving(
        tmp_path, {"a": plane.context()}, defaults={"expect_system_pods": False}
    ) as served:

        async def doubts():
            return reasons(
                await served.fit(manifest=pod("p", resources={"requests": {"cpu": "1"}}))
            )

        await eventually(doubts, [])


async def test_kueue_that_is_served_and_may_not_be_read_is_unchecked(tmp_path):
    store, front = with_every_api(), Front("clusterqueues")
    async with serving_stores(tmp_path, {"a": store}, [front.middleware]) as served:

        async def unchecked():
            body = await served.fit(count=1, namespace="default", exact_only=True)
            return body["fits"], body["contexts"][0]["admission"]["unchecked"]

        await eventually(unchecked, (None, ["kueue"]))
