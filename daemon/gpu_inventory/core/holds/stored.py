"""The form in which replicas share their holds. docs/routing.md describes it.

These types are the format. They stand apart from those in memory, so that a change there cannot
change what is stored. Within a version they may only gain fields that have a default.
"""

from typing import Annotated, Literal, NamedTuple, TypeAlias

import msgspec
from msgspec import Meta, Struct

from gpu_inventory.core.holds.hold import Hold
from gpu_inventory.core.resources.pod_traits import PLAIN

VERSION = 1

_Amounts: TypeAlias = tuple[tuple[str, int], ...]
_Time: TypeAlias = Annotated[float, Meta(ge=0, lt=2**35)]


class Damaged(Exception):
    pass


class FromLaterRelease(Exception):
    """It must not be overwritten."""


class _Requirement(Struct):
    key: str
    operator: str
    values: tuple[str, ...] = ()


class _PodTerm(Struct):
    selector: tuple[_Requirement, ...] | None
    namespaces: tuple[str, ...]
    namespace_selector: tuple[_Requirement, ...] | None
    topology_key: str


class _HostPort(Struct):
    port: int
    protocol: str
    address: str


class _Traits(Struct):
    repels: tuple[_PodTerm, ...] = ()
    host_ports: tuple[_HostPort, ...] = ()
    volume_claims: tuple[str, ...] = ()
    terminating: bool = False
    is_daemon: bool = False


class _Place(Struct):
    node: str
    node_uid: str
    room: int
    row: tuple[str, Literal["whole", "slice", "shared"], str] | None
    """The model, its kind and its resource."""
    devices_each: int


class _Set(Struct, kw_only=True, omit_defaults=True):
    name: str
    workload: int = 0
    replicas: int
    has_template: bool = True
    namespace: str
    labels: tuple[tuple[str, str], ...] = ()
    traits: _Traits | None = None
    requests: _Amounts
    beside_devices: _Amounts
    places: tuple[_Place, ...]
    charges: tuple[tuple[tuple[str, str, str, str], int], ...] = ()
    """A quota's kind, name, flavor and resource, with what each pod is charged."""


class _Binding(Struct, omit_defaults=True):
    pod_set: int
    node: str
    at: float
    has_ended: bool = False


class _Hold(Struct, kw_only=True, omit_defaults=True):
    id: str
    context: str
    model: str | None = None
    team: str | None = None
    created: _Time
    expires: _Time
    is_released: bool = False
    sets: tuple[_Set, ...]
    bound: dict[str, _Binding] = {}

    def __post_init__(self) -> None:
        if any(binding.pod_set not in range(len(self.sets)) for binding in self.bound.values()):
            raise ValueError("a bound pod is of no set")


class _Head(Struct):
    version: int


class _Document(_Head, omit_defaults=True):
    holds: list[_Hold]
    epoch: str | None = None
    incomplete_until: _Time = 0


class Contents(NamedTuple):
    holds: list[Hold]
    epoch: str | None = None
    """Changes whenever the store is written anew after a loss."""
    incomplete_until: float = 0
    """It was written anew by a replica that did not know what it had held."""


def encode(contents: Contents) -> str:
    document = _Document(
        VERSION, list(map(_to_stored, contents.holds)), contents.epoch, contents.incomplete_until
    )
    return msgspec.json.encode(document).decode()


def decode(text: str) -> Contents:
    try:
        if msgspec.json.decode(text, type=_Head).version > VERSION:
            raise FromLaterRelease
        document = msgspec.json.decode(text, type=_Document)
        holds = list(map(_from_stored, document.holds))
        return Contents(holds, document.epoch, document.incomplete_until)
    except (msgspec.DecodeError, RecursionError):
        raise Damaged from None


def _to_stored(hold: Hold) -> _Hold:
    stored = msgspec.convert(hold, _Hold, from_attributes=True)
    for own, held in zip(stored.sets, hold.sets, strict=True):
        if held.traits == PLAIN:
            own.traits = None
    return stored


def _from_stored(stored: _Hold) -> Hold:
    return msgspec.convert(msgspec.to_builtins(stored), Hold)
