"""The simulated API server over TLS, in a process of its own, for loads beyond the real one."""

import asyncio
import itertools
import multiprocessing
import re
import ssl
import time
from contextlib import contextmanager

import trustme

from benchmarks import workload
from gpu_inventory.demo.server import serve_stores
from gpu_inventory.demo.store import Store, Stored
from tests.support.control_plane import ControlPlane, collection, encoded
from tests.support.objects import pod

_VERSION = b"@VERSION@"


def json_templates(folder):
    """Taken from the real server, so that both kinds of run parse the same bytes."""
    with ControlPlane(folder / "plane") as plane:

        def read(raw):
            content = plane.send("GET", f"{collection(raw)}/{raw['metadata']['name']}")[1].strip()
            return re.sub(rb'(?<="resourceVersion":")\d+', _VERSION, content)

        return workload.stored_templates(plane, read)


def _put(store, resource, name, content, delete=False):
    namespace = "bench" * (resource == "pods")
    stored = Stored(
        namespace, name, "Running", content.replace(_VERSION, b"%d" % (store.version + 1), 1)
    )
    store.put_encoded(resource, f"{namespace}/{name}".lstrip("/"), stored, delete=delete)


class _Commands:
    def __init__(self, stores, templates, sizes):
        self._stores, self._templates, self._sizes = stores, templates, sizes
        self._churn, self._sent = None, 0

    def mark(self, name):
        self._stores[name].put(pod(f"new-{time.time_ns()}", "marker"))
        return time.monotonic()

    def set_down(self, name, is_down):
        self._stores[name].set_down(is_down)

    def serve_dra(self, version):
        for store in self._stores.values():
            store.served = {"resource.k8s.io": version} if version else {}

    def churn(self, name, per_second):
        """Returns how many events were made since the last call."""
        if self._churn:
            self._churn.cancel()
        self._churn = per_second and asyncio.create_task(self._make_events(name, per_second))
        sent, self._sent = self._sent, 0
        return sent

    async def _make_events(self, name, per_second):
        """Pods come and go, one in six with a GPU, so that every event changes the accounts."""
        store, nodes = self._stores[name], self._sizes[name]
        pods = [
            workload.copy_of(self._templates[1 + (i % 6 == 0)], i % nodes, 10**7 + i)
            for i in range(nodes)
        ]
        steps, started = itertools.cycle(pods), time.monotonic()
        while time.monotonic() < started + 600:
            due = int((time.monotonic() - started) * per_second) - self._sent
            for _ in range(min(due, 50)):
                pod_name, content = next(steps)
                _put(
                    store,
                    "pods",
                    pod_name,
                    content,
                    delete=f"bench/{pod_name}" in store.objects["pods"],
                )
                self._sent += 1
            await asyncio.sleep(0.002 * (due <= 50))


async def _serve(pipe, templates, sizes):
    stores = {name: Store(history=50_000) for name in sizes}
    for salt, (name, nodes) in enumerate(sizes.items()):
        for item in workload.population(templates, nodes, salt):
            _put(stores[name], *item)
    next(iter(stores.values())).put(workload.MARKER_NODE)
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    async with serve_stores(stores, ssl_context=tls) as servers:
        trust = {"certificate-authority-data": encoded(authority.cert_pem)}
        pipe.send({name: ({"server": url} | trust, {}) for name, url in servers.items()})
        commands = _Commands(stores, templates, sizes)
        while True:
            name, arguments = await asyncio.to_thread(pipe.recv)
            pipe.send(getattr(commands, name)(*arguments))


@contextmanager
def simulator(templates, **nodes_by_context):
    """Yields a process with `contexts`, and `call` for the commands above."""
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(
        target=lambda: asyncio.run(_serve(theirs, templates, nodes_by_context))
    )
    process.start()
    try:
        process.contexts = ours.recv()
        process.call = lambda name, *arguments: ours.send((name, arguments)) or ours.recv()
        yield process
    finally:
        process.kill()
        process.join()
