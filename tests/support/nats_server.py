"""A real NATS server on loopback, and its users' keys."""

import os
import socket
import subprocess
from contextlib import suppress

import nkeys

from tests.support.programs import ROOT, program, reserve_port, wait_until

PERMISSIONS = ROOT / "config/nats/permissions.conf"


def new_key(prefix=nkeys.PREFIX_BYTE_USER):
    return nkeys.from_seed(nkeys.encode_seed(os.urandom(32), prefix))


class NatsServer:
    def __init__(self, *flags, environment=()):
        self.port = reserve_port()
        self.url = f"nats://127.0.0.1:{self.port}"
        self._command = [program("nats-server"), "-a", "127.0.0.1", "-p", str(self.port), *flags]
        self._environment = os.environ | dict(environment)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self.process = subprocess.Popen(
            self._command, env=self._environment, stderr=subprocess.DEVNULL
        )

        def listens():
            assert self.process.poll() is None, self._command
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return True

        wait_until(listens)

    def kill(self):
        self.process.kill()
        self.process.wait()


def with_the_sample_permissions(folder):
    """Writes `hub.nk`, `lab.nk` and `edge.nk` into the folder."""
    public = {}
    for user in ("hub", "lab", "edge"):
        key = new_key()
        (folder / f"{user}.nk").write_bytes(bytes(key.seed) + b"\n")
        public[f"{user.upper()}_NKEY"] = key.public_key.decode()
    return NatsServer("-c", PERMISSIONS, environment=public)
