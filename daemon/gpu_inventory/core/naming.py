"""From a node's labels, or a DRA device's attributes, to the model and kind of an accelerator."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from gpu_inventory.core.catalog import Card, Catalog, LabelRule, ResourceRule, sized, spelling_key
from gpu_inventory.core.records import Kind, Model, Notice, Pairs
from gpu_inventory.core.rules import Rules
from gpu_inventory.core.selectors import is_integer
from gpu_inventory.core.text import is_glob, matches

UNKNOWN = "unknown"
HAMI_ANNOTATION = "hami.io/node-nvidia-register"

_INSTANCE_TYPE = "node.kubernetes.io/instance-type"
_GKE_PARTITION = "cloud.google.com/gke-gpu-partition-size"
_GKE_SHARING = "cloud.google.com/gke-gpu-sharing-strategy"
_AMD_PARTITIONS = ("amd.com/compute-memory-partition", "amd.com/gpu.compute-memory-partition")
_SUFFIXES = re.compile(
    r"(?P<card>.*?)(?:[-_ ]MIG[-_ ](?P<mig>.+?)|-(?P<part>[DTQC]PX|CORE))?(?P<shared>[-_ ]SHARED)?",
    re.IGNORECASE | re.DOTALL,
)


def _split(product: str) -> tuple[str, str, bool]:
    """A product's card, its slice suffix, and whether it is marked as shared."""
    match = _SUFFIXES.fullmatch(product)
    assert match is not None
    suffix = f"-{match['part'].upper()}" if match["part"] else ""
    return match["card"], _mig(match["mig"]) if match["mig"] else suffix, bool(match["shared"])


def _mig(profile: str) -> str:
    return "-MIG-" + profile.lower().replace("+", ".")


def _amd_partition(profile: str) -> str:
    match = re.match(r"[dtqc]px", profile.lower())
    return f"-{match[0].upper()}" if match else ""


class Naming:
    """The catalog as one context's rules extend it. Results are cached, and so shared."""

    def __init__(self, catalog: Catalog, rules: Rules) -> None:
        self.catalog = catalog
        self._rules = rules
        # The name that an alias gives stands for itself, even if the catalog would shorten it.
        aliases = {name: name for name in rules.model_aliases.values()} | rules.model_aliases
        self._aliases = {spelling_key(key): name for key, name in aliases.items()}
        self._own_labels = tuple(LabelRule(key) for key in rules.model_labels)
        self._label_keys = {_INSTANCE_TYPE, _GKE_PARTITION, _GKE_SHARING, *_AMD_PARTITIONS}
        for label in (*self._own_labels, *catalog.data.labels):
            self._label_keys.update(filter(None, (label.key, label.memory_mib)))
        self.resource = lru_cache(maxsize=1024)(self._resource)
        self.node_models = lru_cache(maxsize=1024)(self._node_models)
        self.device_model = lru_cache(maxsize=256)(self._device_model)
        self._canonical = lru_cache(maxsize=256)(self._canonical_name)

    def naming_labels(self, labels: Mapping[str, str]) -> Pairs:
        """The labels that can bear on a name. Nodes that agree on them are named once."""
        return tuple(
            sorted(
                pair
                for pair in labels.items()
                if pair[0] in self._label_keys or pair[0].endswith((".product", ".replicas"))
            )
        )

    def selects(self, patterns: Iterable[str], name: str) -> bool:
        """Whether a user's model names or globs, in any known spelling, cover this name."""
        name = name.upper()
        return any(
            matches(pattern.upper(), name)
            or (not is_glob(pattern) and self._canonical(pattern) == name)
            for pattern in patterns
        )

    def _canonical_name(self, spelling: str) -> str:
        card, suffix, shared = _split(spelling)
        return (self._card(card).name + suffix + "-SHARED" * shared).upper()

    def _resource(self, name: str) -> ResourceRule | None:
        base = name.removesuffix(".shared")
        rule = self.catalog.resource(base)
        if rule is None and base in self._rules.resources:
            vendor = "nvidia" if base.startswith("nvidia.com/") else ""
            rule = ResourceRule(base, vendor, gpu=bool(vendor) or "gpu" in base.lower())
        if rule is None or base == name:
            return rule
        return ResourceRule(name, rule.vendor, "shared", rule.suffix, rule.gpu)

    def _card(self, text: str) -> Card:
        card = self.catalog.card(text)
        alias = self._aliases.get(spelling_key(text)) or self._aliases.get(spelling_key(card.name))
        if alias is None:
            return card
        target = self.catalog.card(alias)
        is_catalogs = spelling_key(self.catalog.cleaned(alias)) == spelling_key(target.name)
        name = target.name if target.vendor and is_catalogs else alias
        return Card(name, target.vendor or card.vendor)

    def _node_models(
        self, pairs: Pairs, resources: tuple[str, ...], offered: frozenset[str], hami: bool
    ) -> tuple[tuple[Model, ...], tuple[Notice, ...]]:
        """Name `resources`, of which the node has some of each in `offered`."""
        labels = {key: value for key, value in pairs if value.strip()}
        notices = []
        for key, value in list(labels.items()):
            if key.endswith(".product") and "-MIG-INVALID" in value.upper():
                detail = f"{key} is {value}; give all its cards one MIG profile, or use mixed MIG"
                notices.append(Notice("mig_invalid", detail))
                del labels[key]
            elif self._is_number_label(key) and not (is_integer(value) and int(value) >= 0):
                notices.append(Notice("bad_label", f"{key} is {value!r}, not a number; ignored"))
                del labels[key]
        models = tuple(self._model(labels, resource, offered, hami) for resource in resources)
        return models, tuple(notices)

    def _is_number_label(self, key: str) -> bool:
        if key.endswith(".replicas"):
            return self.resource(key.removesuffix(".replicas")) is not None
        return any(key == label.memory_mib for label in self.catalog.data.labels)

    def _model(
        self, labels: dict[str, str], resource: str, offered: frozenset[str], hami: bool
    ) -> Model:
        rule = self.resource(resource)
        assert rule is not None
        base = resource.removesuffix(".shared")
        card, label = self._find_card(labels, base, rule.vendor, offered)

        _, suffix, shared = _split(labels.get(f"{base}.product", ""))
        shared = shared or int(labels.get(f"{base}.replicas", "1")) > 1
        if f"{base}.shared" in offered:
            shared = False  # The labels describe the renamed resource.
        if base == "nvidia.com/gpu":
            if not suffix and _GKE_PARTITION in labels:
                suffix = _mig(labels[_GKE_PARTITION])
            shared = shared or hami or labels.get(_GKE_SHARING, "none").lower() != "none"
        elif base == "amd.com/gpu":
            suffix = _amd_partition(next((labels[k] for k in _AMD_PARTITIONS if k in labels), ""))
        if rule.suffix:
            suffix = _split(rule.suffix)[1] or rule.suffix
        shared = shared or rule.kind == "shared"

        kind: Kind = "shared" if shared else "slice" if suffix else rule.kind
        name = card + suffix + "-SHARED" * shared
        product = labels.get(label) if card != UNKNOWN else None
        return Model(name, kind, resource, card, rule.vendor or None, rule.gpu, product, label)

    def _find_card(
        self, labels: dict[str, str], resource: str, vendor: str, offered: frozenset[str]
    ) -> tuple[str, str]:
        """The card's name and the label that gave it."""
        own = LabelRule(f"{resource}.product", vendor)
        built_in = [r for r in self.catalog.data.labels if vendor and r.vendor in (None, vendor)]
        vendors = {found.vendor for name in offered if (found := self.resource(name))}
        by_instance = self.catalog.instance_card(labels.get(_INSTANCE_TYPE, ""))
        for rule in (*self._own_labels, own, *built_in):
            text = _split(labels.get(rule.key, ""))[0]
            if not spelling_key(text):
                continue
            card = self._card(text)
            if card.vendor not in (None, vendor) and (vendor or card.vendor in vendors):
                if rule.vendor is None:
                    continue
                card = Card(self.catalog.cleaned(text), None)
            if rule.verbatim and card == Card(self.catalog.cleaned(text), None):
                return text, rule.key
            if card.larger_gb and rule.memory_mib in labels:
                card = sized(card, int(labels[rule.memory_mib]) / 1024)
            elif card.larger_gb and by_instance == sized(card, card.larger_gb):
                card = by_instance
            return self._card(card.name).name if card.vendor else card.name, rule.key
        if by_instance and by_instance.vendor == vendor:
            return self._card(by_instance.name).name, _INSTANCE_TYPE
        return UNKNOWN, (built_in[0] if built_in else own).key

    def _device_model(self, driver: str, product: str, type_: str, profile: str) -> Model | None:
        rule = self.catalog.data.drivers[driver]
        if type_ in rule.repeat_types:
            return None
        text = _split(product)[0]
        card = UNKNOWN
        if spelling_key(text) and text.lower() != UNKNOWN:
            found = self._card(text)
            card = found.name if found.vendor in (None, rule.vendor) else self.catalog.cleaned(text)
        suffix = ""
        if type_ in rule.slice_types:
            suffix = _amd_partition(profile) or (_mig(profile) if profile else "-SLICE")
        kind: Kind = "slice" if suffix else "whole"
        return Model(card + suffix, kind, driver, card, rule.vendor, True, product or None, None)
