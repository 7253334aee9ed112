"""Applies a changed config, kubeconfig or certificate. What is refused leaves the old in force."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import structlog

from gpu_inventory.config.settings import Settings, parse_listen
from gpu_inventory.core.errors import InputError
from gpu_inventory.fleet.fleet import Fleet
from gpu_inventory.kube.plans import Plan, kubeconfig_paths, make_plans
from gpu_inventory.web.access import Access
from gpu_inventory.web.metrics import Exporter
from gpu_inventory.web.site import Site
from gpu_inventory.web.tls import Certificates

POLL_SECONDS = 1.0

log = structlog.get_logger()


def kubeconfig_stamp(settings: Settings) -> object:
    """`stat` follows links, so this also changes when a mounted Secret swaps its folder."""
    stamps: list[object] = []
    for path in kubeconfig_paths(settings):
        try:
            found = path.stat()
            stamps.append((found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns))
        except OSError:
            stamps.append(None)
    return stamps


@dataclass(frozen=True)
class Source:
    """Where the daemon's settings and contexts come from."""

    settings: Callable[[], Settings]
    plans: Callable[[Settings], list[Plan]] = make_plans
    stamp: Callable[[Settings], object] = kubeconfig_stamp
    simulated: bool = False


@dataclass
class Reloader:
    source: Source
    settings: Settings
    stamp: object
    fleet: Fleet
    site: Site
    exporter: Exporter
    certificates: Certificates | None

    def __post_init__(self) -> None:
        self._listen = self.settings.listen
        self._refused: dict[str, str] = {}

    async def reload_config(self) -> None:
        await self._attempt("config", self._config)

    async def poll(self) -> None:
        if (stamp := self.source.stamp(self.settings)) != self.stamp:
            # A file caught half written could parse, and would restart every context.
            await asyncio.sleep(0.2)
            if stamp == self.source.stamp(self.settings):
                self.stamp = stamp
                await self._attempt("kubeconfig", self._kubeconfig)
        await self._attempt("certificate", self._certificate)

    async def _attempt(self, what: str, step: Callable[[], Awaitable[bool]]) -> None:
        try:
            if await step():
                log.info(f"{what} reloaded")
            self._refused.pop(what, None)
        except InputError as error:
            if what != "certificate" or self._refused.get(what) != str(error):
                log.error(f"{what} reload failed; the old one stays in force", detail=str(error))
            self._refused[what] = str(error)
        self.exporter.reload_successful.set(not self._refused)

    async def _config(self) -> bool:
        settings = await asyncio.to_thread(self.source.settings)
        stamp = self.source.stamp(settings)
        plans = await asyncio.to_thread(self.source.plans, settings)
        access = Access(settings.auth, parse_listen(self._listen)[0])
        if (settings.tls is None) != (self.certificates is None):
            raise InputError("turning TLS on or off needs a restart", "tls")
        if self.certificates and settings.tls:
            self.certificates.load(settings.tls)
        if settings.listen != self._listen:
            log.warning("a new listen address needs a restart", listening=self._listen)
        self.site.note_settled()
        self.settings, self.stamp = settings, stamp
        self.site.access, self.exporter.options = access, settings.metrics
        self._refused.pop("kubeconfig", None)
        await self.fleet.apply(plans)
        return True

    async def _kubeconfig(self) -> bool:
        plans = await asyncio.to_thread(self.source.plans, self.settings)
        self.site.note_settled()
        await self.fleet.apply(plans)
        return True

    async def _certificate(self) -> bool:
        files = self.settings.tls
        return self.certificates.load(files) if self.certificates and files else False
