"""The schema of `catalog.yaml`, and the look-up from any spelling to a card."""

import re
from functools import lru_cache

from msgspec import Struct

from gpu_inventory.core.records import Kind


class Entry(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class ResourceRule(Entry, frozen=True):
    match: str
    vendor: str
    kind: Kind = "whole"
    suffix: str = ""
    gpu: bool = True
    same_chips_as: tuple[str, ...] = ()


class LabelRule(Entry, frozen=True):
    key: str
    vendor: str | None = None
    memory_mib: str | None = None
    verbatim: bool = False


class DriverRule(Entry, frozen=True):
    vendor: str
    product: str
    classes: tuple[str, ...]
    slice_types: tuple[str, ...] = ()
    profile: tuple[str, ...] = ()
    repeat_types: tuple[str, ...] = ()


class CardRule(Entry, frozen=True):
    also: tuple[str, ...] = ()
    larger_gb: int | None = None


class CatalogData(Entry, frozen=True):
    not_devices: tuple[str, ...]
    resources: tuple[ResourceRule, ...]
    drivers: dict[str, DriverRule]
    labels: tuple[LabelRule, ...]
    brand_words: tuple[str, ...]
    variant_words: tuple[str, ...]
    models: dict[str, dict[str, CardRule | None]]
    instance_types: dict[str, str]


class Card(Entry, frozen=True):
    name: str
    vendor: str | None
    """None when the catalog does not know the card."""
    larger_gb: int | None = None
    """Set while the spelling leaves open which of two sizes this is."""


def tokens(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.upper())


def spelling_key(text: str) -> str:
    return "".join(tokens(text))


class Catalog:
    def __init__(self, data: CatalogData) -> None:
        self.data = data
        self._variant = re.compile("|".join(data.variant_words))
        self._cards: dict[str, Card] = {}
        for vendor, models in data.models.items():
            for name, written in models.items():
                rule = written or CardRule()
                for spelling in (name, *rule.also):
                    card = Card(name, vendor, rule.larger_gb)
                    if self._cards.setdefault(spelling_key(spelling), card) != card:
                        raise ValueError(f"the catalog gives the spelling {spelling} to two cards")
        self.card = lru_cache(maxsize=1024)(self._card)

    def resource(self, name: str) -> ResourceRule | None:
        """The rule for a resource, with the match's groups put into its suffix."""
        if any(re.fullmatch(pattern, name) for pattern in self.data.not_devices):
            return None
        for rule in self.data.resources:
            if match := re.fullmatch(rule.match, name):
                suffix = match.expand(rule.suffix)
                return ResourceRule(
                    name, rule.vendor, rule.kind, suffix, rule.gpu, rule.same_chips_as
                )
        return None

    def instance_card(self, instance_type: str) -> Card | None:
        for pattern, name in self.data.instance_types.items():
            if re.fullmatch(pattern, instance_type, re.IGNORECASE):
                return self.card(name)
        return None

    def cleaned(self, text: str) -> str:
        """The name of a product that the catalog does not know."""
        words = tokens(text)
        name = "-".join([word for word in words if word not in self.data.brand_words] or words)
        return re.sub(r"\b([RG]TX|RX)-(?=\d)", r"\1", name)

    def _card(self, text: str) -> Card:
        """The longest run of whole tokens that spells a card, unless the rest says "another"."""
        words = tokens(text)[:24]
        runs = [
            (start, end)
            for start in range(len(words))
            for end in range(start + 1, len(words) + 1)
            if "".join(words[start:end]) in self._cards
        ]
        if runs:
            start, end = max(runs, key=lambda run: len("".join(words[run[0] : run[1]])))
            card = self._cards["".join(words[start:end])]
            rest = words[:start] + words[end:]
            if not any(self._variant.fullmatch(word) for word in rest):
                sizes = [int(m[1]) for w in rest if (m := re.fullmatch(r"([0-9]{1,4})GB?", w))]
                return sized(card, sizes[0]) if sizes else card
        return Card(self.cleaned(text), None)


def sized(card: Card, memory_gb: float) -> Card:
    """Settle the size. Labels report a little less than the nominal memory."""
    if card.larger_gb and memory_gb > 0.9 * card.larger_gb:
        return Card(f"{card.name}-{card.larger_gb}GB", card.vendor)
    return Card(card.name, card.vendor)
