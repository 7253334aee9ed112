"""Against the real API server, and beside the real kubectl wherever the two could differ."""

import asyncio
import json
import socket
import ssl
import sys

import pytest
import trustme

from gpu_inventory.config.load import load_settings
from gpu_inventory.fleet.context_specs import make_specs
from gpu_inventory.kube.auth import exec_plugin
from gpu_inventory.kube.connection import Connection
from gpu_inventory.kube.errors import ClusterError
from gpu_inventory.kube.limiter import Limiter
from gpu_inventory.kube.proxy import proxy_for
from tests.support.control_plane import TOKENS, ControlPlane, encoded, write_kubeconfig
from tests.support.daemons import eventually, serving
from tests.support.objects import node
from tests.support.programs import run
from tests.support.relay import Relay

REVIEW = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}


async def ask_identity(connection):
    path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
    return (await connection.fetch(path, {}, timeout_seconds=20, method="POST", body=REVIEW))[
        "status"
    ]["userInfo"]


def connect(**overrides):
    return Connection(make_specs(load_settings(None, overrides))[0].target, Limiter(1))


async def whoami(**overrides):
    connection = connect(**overrides)
    try:
        return await ask_identity(connection)
    finally:
        await connection.close()


async def same_as_kubectl(monkeypatch, *files):
    monkeypatch.setenv("KUBECONFIG", ":".join(map(str, files)))
    theirs = await asyncio.to_thread(run, "kubectl", "auth", "whoami", "-o", "json")
    assert await whoami() == json.loads(theirs.stdout)["status"]["userInfo"]
    return json.loads(theirs.stdout)["status"]["userInfo"]["username"]


def exec_user(folder, body, **fields):
    """A plugin that logs each run, and prints the `status` that `body` sets."""
    script = folder / "bin/plugin"
    script.parent.mkdir(exist_ok=True)
    script.write_text(
        f"#!{sys.executable}\nimport json, os, sys, time\n"
        "info = json.loads(os.environ['KUBERNETES_EXEC_INFO'])\n"
        f"open({str(folder / 'runs')!r}, 'a').write(json.dumps(info) + '\\n')\n{body}\n"
        "print(json.dumps(info | {'status': status}))"
    )
    script.chmod(0o755)
    written = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": "./bin/plugin",
        "interactiveMode": "Never",
    }
    return {"exec": written | fields}


def plugin_runs(folder):
    return [json.loads(line) for line in (folder / "runs").read_text().splitlines()]


async def test_each_kind_of_user_is_who_kubectl_is(plane, tmp_path, monkeypatch):
    cert = plane.ca.issue_cert("client.test", common_name="by-cert")
    cert.cert_chain_pems[0].write_to_path(tmp_path / "c.crt")
    cert.private_key_pem.write_to_path(tmp_path / "c.key")
    (tmp_path / "token").write_text(TOKENS["reader"] + "\n")
    (tmp_path / ".netrc").write_text("machine 127.0.0.1 login someone password other")
    issued = {
        "clientCertificateData": cert.cert_chain_pems[0].bytes().decode(),
        "clientKeyData": cert.private_key_pem.bytes().decode(),
    }
    by_plugin = exec_user(
        tmp_path, "sys.stderr.write('x' * 500000); status = json.loads(os.environ['STATUS'])"
    )["exec"]
    users = [
        ({"tokenFile": "token"}, "reader"),
        ({"tokenFile": "token", "token": TOKENS["nobody"]}, "reader"),
        ({"client-certificate": "c.crt", "client-key": "c.key"}, "by-cert"),
        (
            {
                "client-certificate-data": encoded(cert.cert_chain_pems[0]),
                "client-key-data": encoded(cert.private_key_pem),
            },
            "by-cert",
        ),
        (
            {
                "token": TOKENS["admin"],
                "as": "other",
                "as-uid": "7",
                "as-groups": ["a", "b"],
                "as-user-extra": {"example.com/x": ["1"]},
            },
            "other",
        ),
        (
            {
                "exec": by_plugin
                | {"env": [{"name": "STATUS", "value": json.dumps({"token": TOKENS["reader"]})}]}
            },
            "reader",
        ),
        (
            {"exec": by_plugin | {"env": [{"name": "STATUS", "value": json.dumps(issued)}]}},
            "by-cert",
        ),
        ({"exec": by_plugin, "token": TOKENS["nobody"]}, "nobody"),
    ]
    for user, name in users:
        assert (
            await same_as_kubectl(
                monkeypatch, write_kubeconfig(tmp_path / "k", c=plane.context(user))
            )
            == name
        )


async def test_a_plugin_is_told_what_kubectl_tells_it(plane, tmp_path, monkeypatch):
    user = exec_user(
        tmp_path, f"status = {{'token': {TOKENS['reader']!r}}}", provideClusterInfo=True
    )
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}
    context = plane.context(
        user, cluster={"extensions": [extension], "tls-server-name": "cluster.test"}
    )
    await same_as_kubectl(monkeypatch, write_kubeconfig(tmp_path / "k", c=context))
    assert plugin_runs(tmp_path)[0] == plugin_runs(tmp_path)[-1]


async def test_files_merge_as_for_kubectl(plane, tmp_path, monkeypatch):
    (tmp_path / "empty").touch()
    (tmp_path / "blank").write_text("current-context: ''\ncontexts: null\n")
    first = write_kubeconfig(tmp_path / "first", a=plane.context("reader"))
    second = write_kubeconfig(
        tmp_path / "second", b=plane.context("admin"), a=plane.context("nobody")
    )
    files = [tmp_path / name for name in ("missing", "empty", "blank")]
    assert await same_as_kubectl(monkeypatch, *files, first, second) == "reader"


async def test_proxies(plane, tmp_path, monkeypatch):
    asked = []

    async def connect_method(reader, writer):
        asked.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")

    async def socks(reader, writer):
        await reader.readexactly((await reader.readexactly(2))[1])
        writer.write(b"\5\0")
        asked.append(await reader.readexactly((await reader.readexactly(5))[4] + 2))
        writer.write(b"\5\0\0\1\0\0\0\0\0\0")

    # Only the proxy knows this name.
    server = {"server": "https://cluster.test"}
    async with Relay(plane.port, connect_method) as http, Relay(plane.port, socks) as socks5:
        for url in (f"http://me:secret@127.0.0.1:{http.port}", f"socks5://127.0.0.1:{socks5.port}"):
            path = write_kubeconfig(
                tmp_path / "k", c=plane.context(cluster=server | {"proxy-url": url})
            )
            assert await same_as_kubectl(monkeypatch, path) == "admin"
        monkeypatch.setenv("HTTPS_PROXY", f"127.0.0.1:{http.port}")
        assert (
            await same_as_kubectl(
                monkeypatch, write_kubeconfig(tmp_path / "k", c=plane.context(cluster=server))
            )
            == "admin"
        )
    assert all(b"cluster.test" in request for request in asked)
    assert sum(b"Basic bWU6c2VjcmV0" in request for request in asked) >= 2


@pytest.mark.parametrize(
    ("server", "exceptions", "is_proxied"),
    [
        ("a.example.com", "", True),
        ("a.example.com", "example.com", False),
        ("example.com", ".example.com", True),
        ("badexample.com", "example.com", True),
        ("192.0.2.9", "x, 192.0.2.0/24", False),
        ("a.test:6443", "a.test:443", True),
        ("a.test", "a.test:443", False),
        ("a.test", "*", False),
        ("127.0.0.1", "", False),
        ("localhost", "", False),
    ],
)
def test_no_proxy(server, exceptions, is_proxied):
    found = proxy_for(
        f"https://{server}", {"https_proxy": "proxy.test:3128", "NO_PROXY": exceptions}
    )
    assert found == ("http://proxy.test:3128" if is_proxied else None)


async def test_a_plugin_runs_again_before_expiry_and_on_401(plane, tmp_path):
    token = tmp_path / "token"
    token.write_text("revoked-token")
    body = f"""expiry = time.strftime('%FT%TZ', time.gmtime(time.time() + 12))
status = {{'token': open({str(token)!r}).read(), 'expirationTimestamp': expiry}}
open({str(token)!r}, 'w').write({TOKENS["reader"]!r})"""
    connection = connect(
        kubeconfig=[
            str(write_kubeconfig(tmp_path / "k", c=plane.context(exec_user(tmp_path, body))))
        ]
    )
    identities = await asyncio.gather(*(ask_identity(connection) for _ in range(4)))
    assert ({i["username"] for i in identities}, len(plugin_runs(tmp_path))) == ({"reader"}, 2)
    await asyncio.sleep(6.5)
    await ask_identity(connection)
    await eventually(lambda: len(plugin_runs(tmp_path)), 3)
    await connection.close()


@pytest.mark.parametrize(
    ("body", "fields", "said"),
    [
        (
            "sys.exit('please log in; token=hunter2hunter2 \\x1b[2J')",
            {},
            r"exited with 1: please log in; token=[redacted] \x1b[2J",
        ),
        ("time.sleep(60)", {}, "gave no answer"),
        ("print('hunter2hunter2'); sys.exit()", {}, "printed no ExecCredential"),
        ("", {"command": "no-such-plugin", "installHint": "get it from us"}, "get it from us"),
    ],
)
async def test_a_failing_plugin_shows_its_complaint(
    plane, tmp_path, monkeypatch, body, fields, said
):
    monkeypatch.setattr(exec_plugin, "TIMEOUT_SECONDS", 4)
    path = write_kubeconfig(tmp_path / "k", c=plane.context(exec_user(tmp_path, body, **fields)))
    with pytest.raises(ClusterError) as caught:
        await whoami(kubeconfig=[str(path)])
    assert (
        caught.value.failure.reason,
        said in str(caught.value),
        "hunter2" in str(caught.value),
    ) == ("credentials", True, False)


async def test_a_wrong_entry_or_identity_fails_its_context_alone_and_shows_no_secret(
    plane, tmp_path, capsys
):
    secret = "hunter2-hunter2"
    (tmp_path / "empty").touch()
    (tmp_path / "admin").write_text(TOKENS["admin"])
    cases = {
        "good": (plane.context(), None, None),
        "by-user": (plane.context("nobody"), {"user": "good"}, None),
        "by-file": (plane.context("nobody"), {"token_file": "admin"}, None),
        "by-oidc": (
            plane.context(
                {"auth-provider": {"name": "oidc", "config": {"id-token": TOKENS["admin"]}}}
            ),
            None,
            None,
        ),
        "impersonated": (plane.context(), {"impersonate": {"user": "nobody"}}, "forbidden"),
        "unknown-user": (plane.context(), {"user": "ghost"}, "config"),
        "missing-file": (plane.context(), {"token_file": "gone"}, "credentials"),
        "empty-file": (plane.context(), {"token_file": "empty"}, "credentials"),
        "wrong-token": (plane.context({"token": secret}), None, "unauthorized"),
        "wrong-type": (plane.context({"token": [secret]}), None, "config"),
        "two-lines": (plane.context({"token": f"{secret}\nx"}), None, "credentials"),
        "not-base64": (
            plane.context({"client-key-data": secret, "client-certificate-data": secret}),
            None,
            "config",
        ),
        "not-pem": (
            plane.context({"client-key-data": "AAAA", "client-certificate-data": "AAAA"}),
            None,
            "credentials",
        ),
        "other-ca": (
            plane.context(cluster={"certificate-authority-data": encoded(trustme.CA().cert_pem)}),
            None,
            "tls",
        ),
        "other-name": (plane.context(cluster={"tls-server-name": "other.test"}), None, "tls"),
        "two-line-name": (plane.context(), {"impersonate": {"user": "a\nb"}}, "config"),
        "portless-socks": (
            plane.context(cluster={"proxy-url": "socks5://127.0.0.1"}),
            None,
            "config",
        ),
        "no-server": (({}, {}), None, "config"),
        "dead-proxy": (
            plane.context(
                cluster={
                    "server": "https://cluster.test",
                    "proxy-url": f"http://me:{secret}@127.0.0.1:{plane.port}",
                }
            ),
            None,
            "unreachable",
        ),
    }
    configs = {name: {"identity": identity} for name, (_, identity, _) in cases.items() if identity}
    contexts = {name: context for name, (context, _, _) in cases.items()}
    async with serving(tmp_path, contexts, context_configs=configs) as served:
        body, scrape = await served.get("/v1/inventory"), await served.get("/metrics")
    found = {c["name"]: (c["state"], c["error"] and c["error"]["reason"]) for c in body["contexts"]}
    assert found == {
        name: ("failed" if reason else "live", reason) for name, (_, _, reason) in cases.items()
    }
    everything = json.dumps(body) + scrape + "".join(capsys.readouterr())
    assert "context is failed" in everything
    assert not any(text in everything for text in (secret, *TOKENS.values()))


@pytest.mark.freshness
@pytest.mark.parametrize("has_variables", [True, False])
async def test_in_a_pod(plane, tmp_path, monkeypatch, has_variables):
    account = tmp_path / "account"
    account.mkdir()
    (account / "token").write_text("expired-token")
    plane.ca.cert_pem.write_to_path(account / "ca.crt")
    plane.create(node("n"))
    monkeypatch.setenv("GPU_INVENTORY_SERVICE_ACCOUNT_DIR", str(account))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1" * has_variables)
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(plane.port))
    resolved, resolve = [], socket.getaddrinfo

    def stub(host, port, *arguments, **options):
        if options.get("flags") == socket.AI_PASSIVE:  # The daemon's own address.
            return resolve(host, port, *arguments, **options)
        resolved.append((host, port))
        return resolve("127.0.0.1", plane.port, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", stub)
    contexts = {"home": plane.context("nobody"), "other": plane.context()}
    async with serving(tmp_path, contexts, in_cluster_name="home") as served:
        assert (await served.context("home"))["error"]["reason"] == "unauthorized"
        (account / "token").write_text(TOKENS["admin"] + "\n")
        await eventually(served.states, {"home": "live", "other": "live"})
        body = await served.get("/v1/inventory")
    assert set(resolved) == (set() if has_variables else {("kubernetes.default.svc", 443)})
    assert body["totals"][0]["free"] == 8
    assert [c["warnings"][0]["reason"] for c in body["contexts"]] == ["duplicate_nodes"] * 2


async def test_an_intermediate_ca_is_an_anchor_as_for_kubectl(tmp_path, monkeypatch):
    middle = trustme.CA().create_child_ca()
    middle.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "s.pem")
    flags = [f"--tls-{part}-file={tmp_path / 's.pem'}" for part in ("cert", "private-key")]
    plane = ControlPlane(tmp_path / "plane", *flags)
    middle.configure_trust(plane.tls)
    plane.tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    with plane:
        context = plane.context(cluster={"certificate-authority-data": encoded(middle.cert_pem)})
        path = write_kubeconfig(tmp_path / "k", c=context)
        assert await same_as_kubectl(monkeypatch, path) == "admin"


@pytest.mark.parametrize("body", ["sys.exit('log in')", "status = {'token': 'refused-token'}"])
async def test_a_plugin_that_brings_nothing_usable_is_not_run_for_each_request(
    plane, tmp_path, body
):
    path = write_kubeconfig(tmp_path / "k", c=plane.context(exec_user(tmp_path, body)))
    connection = connect(kubeconfig=[str(path)])
    for _ in range(40):
        with pytest.raises(ClusterError):
            await ask_identity(connection)
    await connection.close()
    assert len(plugin_runs(tmp_path)) <= 6
