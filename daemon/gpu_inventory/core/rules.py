"""A context's counting rules."""

from typing import Annotated

from msgspec import Meta, Struct

from gpu_inventory.core.selectors import Toleration

Name = Annotated[str, Meta(min_length=1, max_length=1024)]


class Preemptible(Struct, frozen=True, forbid_unknown_fields=True):
    max_priority: int = -1
    namespaces: tuple[Name, ...] = ()


class Rules(Struct, frozen=True, forbid_unknown_fields=True):
    tolerations: tuple[Toleration, ...] = ()
    node_selector: dict[str, str] = {}
    preemptible: Preemptible = Preemptible()
    model_labels: tuple[Name, ...] = ()
    model_aliases: dict[str, Name] = {}
    resources: tuple[Name, ...] = ()
    pod_labels: tuple[Name, ...] = ()
    expect_system_pods: bool = True
