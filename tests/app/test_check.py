from tests.support.control_plane import TOKENS
from tests.support.daemons import command, write_config
from tests.support.objects import GPU, H100, PRODUCT, node, taint
from tests.support.programs import reserve_port


def test_a_healthy_context_with_warnings(plane, tmp_path):
    plane.create(
        node("good"),
        node("no-plugin", 0),
        node("held", taints=[taint("team")]),
        node("bare", product=None),
    )
    said = command("check", "--config", write_config(tmp_path, {"real": plane.context()})).stdout
    for text in (
        "Kubernetes v1.34",
        "we are admin",
        "may list and watch resourceclaims",
        "16 H100",
        "no GPU resource on no-plugin",
        "unknown model on bare",
        "8 idle behind the taint team:NoSchedule",
        "{key: team, operator: Exists}",
        "0 faults, 3 warnings",
    ):
        assert text in said


def test_each_fault_carries_its_remedy(plane, tmp_path):
    plane.grant("reader", "nodes")
    contexts = {
        "a": plane.context("reader"),
        "b": plane.context(port=reserve_port()),
        "c": plane.context({"token": "wrong-token"}),
    }
    config = write_config(tmp_path, contexts)
    said = command("check", "--config", config, code=1).stdout
    for text in (
        '{apiGroups: [""], resources: [pods], verbs: [list, watch]}',
        "connection refused",
        "renew the credentials",
        "3 faults",
    ):
        assert text in said
    assert TOKENS["reader"] not in said
    assert command("check", "--offline", "--config", config).stdout == f"ok {config} is valid\n"


def test_the_released_rights_are_enough_and_each_further_right_is_named(plane, tmp_path):
    plane.create(node("n"))
    plane.grant("reader", "nodes", "pods", "resourceslices", "resourceclaims")
    config = write_config(tmp_path, {"a": plane.context("reader")})
    said = command("check", "--config", config).stdout
    for text in (
        "resources: [resourcequotas], verbs: [list, watch]",
        '{apiGroups: ["node.k8s.io"], resources: [runtimeclasses]',
        "resourceNames: [cluster-autoscaler-status]",
        "0 faults",
    ):
        assert text in said
    assert "clusterqueues" not in said  # The cluster has no Kueue.


def test_a_cluster_that_could_grow_is_not_told_to_install_a_plugin(plane, tmp_path):
    pool = {"name": "p", "labels": {PRODUCT: H100}, "max_nodes": 2, "allocatable": {GPU: 8}}
    contexts = {"a": plane.context()}
    said = command("check", "--config", write_config(tmp_path, contexts)).stdout
    assert "install the device plugin" in said
    config = write_config(tmp_path, contexts, defaults={"node_pools": [pool]})
    said = command("check", "--config", config).stdout
    assert ("may add 16 H100" in said, "plugin" in said) == (True, False)


def test_the_store_of_holds_is_checked(plane, tmp_path):
    contexts = {"a": plane.context(), "b": plane.context("nobody")}

    def said(context, code):
        holds = {"store": {"context": context, "namespace": "default"}}
        config = write_config(tmp_path, contexts, holds=holds, exclude_contexts=["b"])
        return command("check", "--config", config, code=code).stdout

    assert "may keep holds in the ConfigMap default/gpu-inventory-holds" in said("a", 0)
    assert "bind us to a Role in default that allows create on configmaps" in said("b", 1)
