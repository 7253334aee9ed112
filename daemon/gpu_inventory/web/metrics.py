"""The daemon's own metrics, and the rendering of a scrape."""

import asyncio
import gzip
import platform
from concurrent.futures import ThreadPoolExecutor

import prometheus_client as prometheus

from gpu_inventory import __version__
from gpu_inventory.config.settings import Metrics
from gpu_inventory.core.basics.errors import InputError
from gpu_inventory.fleet.backend import FleetBackend
from gpu_inventory.hub.hub import Hub
from gpu_inventory.hub.member_metrics import member_metrics
from gpu_inventory.web.series import PREFIX, Scrape

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_SHORT_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5)
_LAG_SAMPLE_SECONDS = 0.25


class Exporter:
    def __init__(self, own: FleetBackend, hub: Hub | None = None, *, simulated: bool) -> None:
        self._own, self._hub = own, hub
        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        self.options = Metrics()
        self.requests = prometheus.Histogram(
            PREFIX + "http_request_duration_seconds",
            "Time to answer, for requests that do not wait on purpose.",
            ["route"],
            buckets=_SHORT_BUCKETS,
            registry=registry,
        )
        self.reload_successful = prometheus.Gauge(
            PREFIX + "config_last_reload_successful",
            "0 while the config, a kubeconfig or the certificate on disk is refused.",
            registry=registry,
        )
        self.reload_successful.set(1)
        self._lists = prometheus.Histogram(
            PREFIX + "sync_duration_seconds",
            "Time to list one resource of one context.",
            ["api_resource"],
            buckets=(0.1, 0.5, 2.5, 10, 30, 120),
            registry=registry,
        )
        self._lag = prometheus.Histogram(
            PREFIX + "event_loop_lag_seconds",
            "How late a timer ran.",
            buckets=_SHORT_BUCKETS,
            registry=registry,
        )
        labels = ["version", "python_version", "simulated"]
        build = prometheus.Gauge(PREFIX + "build_info", "Always 1.", labels, registry=registry)
        build.labels(__version__, platform.python_version(), str(simulated).lower()).set(1)
        # Its own thread: the default pool may be full of hanging name look-ups.
        self._thread = ThreadPoolExecutor(1, "scrape")

    def observe_list(self, resource: str, seconds: float) -> None:
        self._lists.labels(resource).observe(seconds)

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        try:
            while True:
                due = loop.time() + _LAG_SAMPLE_SECONDS
                await asyncio.sleep(_LAG_SAMPLE_SECONDS)
                self._lag.observe(max(0, loop.time() - due))
        finally:
            self._thread.shutdown(wait=False, cancel_futures=True)

    async def of_member(self, name: str, *, compress: bool) -> bytes:
        if not self._hub:
            raise InputError("this daemon is not a hub, so it has no members", "member")
        text = await member_metrics(self._hub.members, name)
        return await asyncio.to_thread(gzip.compress, text, 1) if compress else text

    async def render(self, *, compress: bool) -> bytes:
        for watcher in list(self._own.fleet.watchers.values()):
            await watcher.survey_waiting_jobs()
        scrape = Scrape(self._own, self.options, self._hub)

        def work() -> bytes:
            parts = [prometheus.generate_latest(source) for source in (scrape, self._registry)]
            text = b"".join([*parts, scrape.node_series()])
            return gzip.compress(text, compresslevel=1) if compress else text

        return await asyncio.get_running_loop().run_in_executor(self._thread, work)
