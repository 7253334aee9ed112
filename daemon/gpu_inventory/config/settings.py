"""The config file's schema."""

import ipaddress
from typing import Annotated, Literal

from msgspec import Meta, Struct

from gpu_inventory.core.basics.errors import InputError
from gpu_inventory.core.basics.text import matches
from gpu_inventory.core.devices.rules import Name, Rules

DEFAULT_LISTEN = "127.0.0.1:19400"
DecoderName = Literal["ijson", "msgspec"]


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Impersonate(Section, frozen=True):
    user: Name
    groups: tuple[Name, ...] = ()


class Identity(Section, frozen=True):
    """A key left blank is refused: it must not read as "use the context's own identity"."""

    token_file: Name = ""
    user: Name = ""
    impersonate: Impersonate | None = None

    def __post_init__(self) -> None:
        if self.token_file and self.user:
            raise ValueError("give token_file or user, not both")


class ContextConfig(Rules, frozen=True, forbid_unknown_fields=True):
    identity: Identity = Identity()

    @property
    def rules(self) -> Rules:
        return Rules(**{name: getattr(self, name) for name in Rules.__struct_fields__})


class Metrics(Section, frozen=True):
    per_node: bool = True
    per_namespace: bool = True


class Team(Section, frozen=True):
    name: Name
    token_file: Name
    namespaces: Annotated[tuple[Name, ...], Meta(min_length=1)]
    max_held: Annotated[int, Meta(ge=0)] | None = None

    def owns(self, namespace: str | None) -> bool:
        return namespace is not None and any(matches(each, namespace) for each in self.namespaces)


class Auth(Section, frozen=True):
    token_file: Name = ""
    trust_loopback: bool = False
    allow_anonymous: bool = False
    hold_token_file: Name = ""
    teams: tuple[Team, ...] = ()

    def __post_init__(self) -> None:
        if len({team.name for team in self.teams}) < len(self.teams):
            raise ValueError("two teams have one name; rename one")
        if self.teams and self.allow_anonymous:
            raise ValueError("with allow_anonymous a team could see everything; remove it")


class HoldsStore(Section, frozen=True):
    context: Name
    namespace: Annotated[str, Meta(pattern="^[a-z0-9]([-a-z0-9]*[a-z0-9])?$", max_length=63)]


class Holds(Section, frozen=True):
    store: HoldsStore | None = None
    order: Literal["first_fit", "oldest_first"] = "first_fit"


class Tls(Section, frozen=True):
    cert_file: Name
    key_file: Name


class Settings(Section, frozen=True):
    listen: str = DEFAULT_LISTEN
    kubeconfig: tuple[Name, ...] = ()
    contexts: tuple[Name, ...] = ()
    exclude_contexts: tuple[Name, ...] = ()
    in_cluster_name: Name = "in-cluster"
    # A watch must outlast the server's bookmark lead, and three must fit: see kube/watcher.py.
    stale_after_seconds: Annotated[float, Meta(ge=15, le=86400)] = 30.0
    decoder: DecoderName = "ijson"
    defaults: ContextConfig = ContextConfig()
    context_configs: dict[str, ContextConfig] = {}
    """Once loaded, each entry already holds the defaults that it does not replace."""
    metrics: Metrics = Metrics()
    auth: Auth = Auth()
    tls: Tls | None = None
    holds: Holds = Holds()

    def for_context(self, name: str) -> ContextConfig:
        entries = self.context_configs.items()
        return next((entry for key, entry in entries if matches(key, name)), self.defaults)


def parse_listen(listen: str) -> tuple[str, int]:
    """An empty host means every address."""
    host, colon, port = listen.rpartition(":")
    bracketed = host.startswith("[") and host.endswith("]")
    valid_port = port.isascii() and port.isdigit() and len(port) <= 5 and int(port) < 65536
    if not colon or not valid_port or (":" in host and not bracketed) or "/" in host:
        raise InputError(f"{listen!r} is not HOST:PORT, such as {DEFAULT_LISTEN}", "listen")
    return host.strip("[]"), int(port)


def is_loopback(host: str) -> bool:
    name = host.lower().removesuffix(".")
    if name == "localhost" or name.endswith(".localhost"):
        return True
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        return False
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback
