"""Instant queries to a Prometheus, or to whatever has its API."""

import asyncio
import math
from typing import Self

import msgspec
from msgspec import Struct

from gpu_inventory.api.calls import Call
from gpu_inventory.config.promql import matchers
from gpu_inventory.config.settings import Prometheus
from gpu_inventory.core.basics.text import shorten
from gpu_inventory.remote.errors import RemoteError
from gpu_inventory.remote.http import HttpService

_MOST_BYTES = 64 << 20
_SERIES_A_TURN = 1000


class Sample(Struct, gc=False):
    metric: dict[str, str]
    value: tuple[float, float]
    """Its time, and the number."""


class _Data(Struct):
    result: list[msgspec.Raw]


class _Answer(Struct):
    status: str
    data: _Data | None = None
    error: str = ""
    warnings: list[str] = []


class PrometheusClient:
    """It raises `RemoteError` alone."""

    def __init__(self, settings: Prometheus, timeout_seconds: float) -> None:
        self._http = HttpService(settings.url, settings.token_file, settings.ca_file)
        self._timeout_seconds = timeout_seconds
        self._matchers = matchers(settings.selector)
        self.where = f"Prometheus at {self._http.where}"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.close()

    def series(self, *own: str) -> str:
        """A series selector with those matchers, and with the config's."""
        return "{" + ", ".join([*own, *self._matchers]) + "}"

    async def query(self, expression: str, at: float | None = None) -> list[Sample]:
        """Without the samples that are not a number."""
        parameters = [("query", expression), *([("time", str(at))] if at else [])]
        call = Call("GET", "/api/v1/query", tuple(parameters))
        try:
            async with asyncio.timeout(self._timeout_seconds):
                reply = await self._http.call(call, _MOST_BYTES)
        except TimeoutError:
            detail = f"{self.where} did not answer within {self._timeout_seconds:g} s"
            raise RemoteError("unreachable", detail) from None
        if reply.status in (401, 403):
            remedy = "give it a token file with a token that may query"
            raise RemoteError("unauthorized", f"{self.where} refused the token; {remedy}")
        try:
            return await self._samples(msgspec.json.decode(reply.body, type=_Answer))
        except (ValueError, msgspec.DecodeError, RecursionError):
            remedy = "check the url, which ends before /api/v1"
            detail = f"{self._http.where} answered {reply.status}, but not as Prometheus does"
            raise RemoteError("protocol", f"{detail}; {remedy}") from None

    async def _samples(self, answer: _Answer) -> list[Sample]:
        if answer.status != "success" or answer.data is None:
            said = shorten(answer.error or answer.status)
            raise RemoteError("protocol", f"{self.where} refused a query: {said}")
        if answer.warnings:  # Thanos says so when a store is missing from an answer.
            said = shorten(answer.warnings[0])
            raise RemoteError("protocol", f"{self.where} answered only in part: {said}")
        decode, samples = msgspec.json.Decoder(Sample, strict=False).decode, list[Sample]()
        for start in range(0, len(answer.data.result), _SERIES_A_TURN):
            samples += map(decode, answer.data.result[start : start + _SERIES_A_TURN])
            await asyncio.sleep(0)
        return [sample for sample in samples if not math.isnan(sample.value[1])]
