"""Tolerations and label selectors, with Kubernetes' semantics."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Literal

from msgspec import Struct

from gpu_inventory.core.records import Frozen, Raw, Requirement, Taint

HARD_EFFECTS = ("NoSchedule", "NoExecute")
_INTEGER = re.compile(r"[+-]?\d{1,19}", re.ASCII)


class Toleration(Struct, frozen=True, forbid_unknown_fields=True, rename="camel"):
    """As in a pod spec."""

    key: str = ""
    operator: Literal["", "Equal", "Exists"] = "Equal"
    value: str = ""
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] = ""
    toleration_seconds: int | None = None

    def __post_init__(self) -> None:
        if self.operator == "Exists" and self.value:
            raise ValueError("operator Exists takes no value; remove it, or use Equal")
        if self.operator != "Exists" and not self.key:
            raise ValueError("a toleration needs a key, or operator Exists to tolerate every taint")


def tolerated(taint: Taint, tolerations: Iterable[Toleration]) -> bool:
    return any(
        toleration.effect in ("", taint.effect)
        and toleration.key in ("", taint.key)
        and (toleration.operator == "Exists" or toleration.value == taint.value)
        for toleration in tolerations
    )


class NodeTerm(Frozen, frozen=True):
    """One entry of `nodeSelectorTerms`. An empty term matches no node."""

    expressions: tuple[Requirement, ...] = ()
    fields: tuple[Requirement, ...] = ()

    def matches(self, name: str, labels: Mapping[str, str]) -> bool:
        if self.fields:
            return satisfies({"metadata.name": name}, self.fields) and satisfies(
                labels, self.expressions
            )
        return bool(self.expressions) and satisfies(labels, self.expressions)


class Values(tuple[str, ...]):
    """A requirement's values with a set's look-up: jobs list hosts by the hundred."""

    @cached_property
    def _members(self) -> frozenset[str]:
        return frozenset(self)

    def __contains__(self, value: object) -> bool:
        return value in self._members


class NodeTerms(tuple[NodeTerm, ...]):
    """Alternatives. There may be one for each host, so a node meets only those that can match."""

    @cached_property
    def _index(self) -> tuple[dict[str | None, dict[str, list[NodeTerm]]], list[NodeTerm]]:
        """Terms by a label (None: the node's name) and each value that they allow; the others."""
        by_key: dict[str | None, dict[str, list[NodeTerm]]] = {}
        others = []
        for term in self:
            needs = [(None, r) for r in term.fields] + [(r.key, r) for r in term.expressions]
            if need := next((need for need in needs if need[1].operator == "In"), None):
                for value in need[1].values:
                    by_key.setdefault(need[0], {}).setdefault(value, []).append(term)
            else:
                others.append(term)
        return by_key, others

    def match(self, name: str, labels: Mapping[str, str]) -> NodeTerm | None:
        by_key, others = self._index
        for key, by_value in by_key.items():
            for term in by_value.get(name if key is None else labels.get(key, ""), ()):
                if term.matches(name, labels):
                    return term
        for term in others:
            if term.matches(name, labels):
                return term
        return None


def satisfies(labels: Mapping[str, str], requirements: Iterable[Requirement]) -> bool:
    for requirement in requirements:
        value = labels.get(requirement.key)
        match requirement.operator:
            case "In":
                met = value in requirement.values
            case "NotIn":
                met = value not in requirement.values
            case "Exists":
                met = value is not None
            case "DoesNotExist":
                met = value is None
            case "Gt" | "Lt" if is_integer(value) and is_integer(requirement.values[0]):
                difference = int(value or "") - int(requirement.values[0])
                met = difference > 0 if requirement.operator == "Gt" else difference < 0
            case _:
                met = False
        if not met:
            return False
    return True


def is_integer(text: str | None) -> bool:
    return text is not None and _INTEGER.fullmatch(text) is not None and abs(int(text)) < 2**63


def equalities(labels: Mapping[str, str]) -> tuple[Requirement, ...]:
    return tuple(Requirement(str(key), "In", (str(value),)) for key, value in labels.items())


def requirements(written: Iterable[Raw] | None) -> tuple[Requirement, ...]:
    return tuple(
        Requirement(
            str(item["key"]), str(item["operator"]), tuple(map(str, item.get("values") or ()))
        )
        for item in written or ()
    )
