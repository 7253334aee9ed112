"""Runs a kubeconfig's exec plugin: bounded in time and output, without blocking the loop."""

import asyncio
import base64
import os
import signal
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from gpu_inventory.kube.errors import ClusterError, quote
from gpu_inventory.kube.target import ExecPlugin, Target

TIMEOUT_SECONDS = 20.0
_MOST_OUTPUT_BYTES = 1 << 20


class Issued(Struct, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: datetime | None = None

    def __repr__(self) -> str:
        return "<Issued>"


class _Output(Struct):
    status: Issued


class _Run(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.output = {1: bytearray(), 2: bytearray()}
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.output[fd] += data
        del self.output[fd][:-_MOST_OUTPUT_BYTES]

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()


async def run_plugin(
    plugin: ExecPlugin, target: Target, ca: bytes | None, secrets: list[str]
) -> Issued:
    name = f"the exec plugin {Path(plugin.command).name}"
    environment = {
        **os.environ,
        **dict(plugin.env),
        "KUBERNETES_EXEC_INFO": _info(plugin, target, ca),
    }
    try:
        transport, run = await asyncio.get_running_loop().subprocess_exec(
            _Run,
            plugin.command,
            *plugin.args,
            env=environment,
            stdin=asyncio.subprocess.DEVNULL,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "bad arguments"
        hint = quote(plugin.install_hint) or "install it where the daemon's PATH finds it"
        raise ClusterError("credentials", f"{name} cannot be run ({cause}); {hint}") from None

    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(TIMEOUT_SECONDS):
                await run.exited.wait()
            # A helper that it left behind may keep the pipes open for good.
            async with asyncio.timeout(1):
                await run.drained.wait()
        code = transport.get_returncode()
    finally:
        if not run.exited.is_set():
            with suppress(OSError):
                os.killpg(transport.get_pid(), signal.SIGKILL)
            await run.exited.wait()
        transport.close()

    if code != 0:
        ending = (
            f"gave no answer in {TIMEOUT_SECONDS:g} s" if code is None else f"exited with {code}"
        )
        private = [
            v
            for k, v in plugin.env
            if any(w in k.upper() for w in ("SECRET", "TOKEN", "KEY", "PASS"))
        ]
        complaint = quote(
            run.output[2][-4000:].decode(errors="replace"), [*secrets, *private], tail=True
        )
        raise ClusterError(
            "credentials", f"{name} {ending}: {complaint or 'run it by hand to see why'}"
        )
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        issued = msgspec.json.decode(run.output[1], type=_Output).status
        if issued.token or (issued.client_certificate_data and issued.client_key_data):
            return issued
    raise ClusterError(
        "credentials", f"{name} printed no ExecCredential; run it by hand to see why"
    )


def _info(plugin: ExecPlugin, target: Target, ca: bytes | None) -> str:
    spec: dict[str, object] = {"interactive": False}
    if plugin.provide_cluster_info:
        cluster = {
            "server": target.server,
            "tls-server-name": target.tls_server_name,
            "insecure-skip-tls-verify": target.insecure,
            "certificate-authority-data": ca and base64.b64encode(ca).decode(),
            "proxy-url": target.proxy_url,
            "disable-compression": not target.compress,
        }
        spec["cluster"] = {k: v for k, v in cluster.items() if v} | {"config": target.exec_config}
    info = {"kind": "ExecCredential", "apiVersion": plugin.api_version, "spec": spec}
    return msgspec.json.encode(info).decode()
