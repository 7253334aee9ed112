from tests.support.control_plane import TOKENS
from tests.support.daemons import command, write_config
from tests.support.objects import node, taint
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
        "8 idle behind the taint team",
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
