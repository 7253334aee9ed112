"""Asks Prometheus what the exporters say of use and health."""

import asyncio
import re
import sys
from collections.abc import Mapping

from gpu_inventory.core.accounts.readings import IDLE_PERCENT, CardReading, Fault, Window
from gpu_inventory.core.basics.text import quoted, shorten
from gpu_inventory.core.devices.catalog import Exporters
from gpu_inventory.remote.prometheus import PrometheusClient

_LOOKBACK_SECONDS = 300
"""Prometheus takes a sample to stand for this long, so no shorter gap can be seen."""
_LEAST_STEPS = 15
_SAMPLES_A_TURN = 1000


class ExporterQueries:
    def __init__(self, client: PrometheusClient, names: Exporters) -> None:
        self._client, self._names = client, names
        self._not_a_node = re.compile(names.not_a_node)

    async def window(self, seconds: int) -> Window:
        cards: dict[str, list[CardReading]] = {}
        for index, sample in enumerate(await self._client.query(self._use(seconds)), 1):
            labels, (_, peak) = sample.metric, sample.value
            card = "/".join(labels.get(name, "") for name in self._names.card_labels)
            profile = sys.intern(labels.get(self._names.profile_label, ""))
            reading = CardReading(
                sys.intern(card), self._hosts(labels), profile, peak < IDLE_PERCENT
            )
            if name := _first(labels, self._names.pod_labels):
                holder = sys.intern(f"{_first(labels, self._names.namespace_labels)}/{name}")
                cards.setdefault(holder, []).append(reading)
            if index % _SAMPLES_A_TURN == 0:
                await asyncio.sleep(0)
        return cards

    async def faults(self) -> tuple[Fault, ...]:
        names = self._names
        by = ", ".join(
            names.node_labels + names.namespace_labels + names.pod_labels + names.fault_labels
        )
        parts = (
            _marked(
                f"max by ({by}) ({self._client.series(each.series)} {each.when})",
                "means",
                each.means,
            )
            for each in names.faults
        )
        samples = await self._client.query(" or ".join(parts))
        return tuple(self._fault(sample.metric) for sample in samples)

    async def why_empty(self) -> str:
        """Nothing, if it has the series: then they are only too young."""
        client, own = self._client, [each.series for each in self._names.busy]
        if await self._has([client.series(each) for each in own]):
            return ""
        if await self._has([f"{{{each}}}" for each in own]):
            return f"the selector matches none of the exporters' series in {client.where}; mend it"
        remedy = "have it scrape dcgm-exporter or AMD's device-metrics-exporter"
        return f"{client.where} has no series of GPU use; {remedy}"

    async def _has(self, selectors: list[str]) -> bool:
        return bool(await self._client.query(" or ".join(f"count({each})" for each in selectors)))

    def _use(self, seconds: int) -> str:
        """Where the holder has moved aside, `pod` is the exporter, whose restart must not count."""
        names = self._names
        moved, *others = names.pod_labels
        by = [*names.namespace_labels, *names.node_labels, *names.card_labels, names.profile_label]
        parts = [
            self._use_of(f'{moved}!=""', [moved, *by], seconds),
            self._use_of(f'{moved}=""', [*others, *by], seconds),
        ]
        return " or ".join(parts)

    def _use_of(self, matcher: str, by: list[str], seconds: int) -> str:
        """For each card and holder: its peak if it was busy, 0 if it has no gap, or nothing."""
        busy, step = self._names.busy, min(_LOOKBACK_SECONDS, seconds // _LEAST_STEPS)
        selectors = [self._client.series(each.series, matcher) for each in busy]
        peaks = (
            _marked(f"max_over_time({series}[{seconds}s]) * {100 / each.full:g}", "of", str(index))
            for index, (series, each) in enumerate(zip(selectors, busy, strict=True))
        )
        peak, present = (
            f"max by ({','.join(by)}) ({' or '.join(of)})" for of in (peaks, selectors)
        )
        steps = f"count_over_time(({present})[{seconds}s:{step}s])"
        return f"({peak} >= {IDLE_PERCENT} or 0 * ({steps} >= {seconds // step}))"

    def _hosts(self, labels: Mapping[str, str]) -> tuple[str, ...]:
        given = (labels[name] for name in self._names.node_labels if name in labels)
        return tuple(sys.intern(host) for host in given if not self._not_a_node.fullmatch(host))

    def _fault(self, labels: Mapping[str, str]) -> Fault:
        pairs = zip(self._names.namespace_labels, self._names.pod_labels, strict=True)
        pods = (f"{labels.get(namespace)}/{labels.get(name)}" for namespace, name in pairs)
        which = ", ".join(f"{n} {labels[n]}" for n in self._names.fault_labels if n in labels)
        detail = labels.get("means", "") + f" ({which})" * bool(which)
        return Fault(self._hosts(labels), tuple(pods), shorten(detail))


def _first(labels: Mapping[str, str], names: tuple[str, ...]) -> str:
    return next((labels[name] for name in names if name in labels), "")


def _marked(expression: str, label: str, value: str) -> str:
    """`or` would drop the series of one part that have the labels of another's."""
    return f'label_replace({expression}, "{label}", {quoted(value)}, "", "")'
