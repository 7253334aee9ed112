"""What an hour of a model costs, from the prices of cards."""

import re
from collections.abc import Mapping

from gpu_inventory.core.devices import model_names as names
from gpu_inventory.core.devices.naming import Naming


def price_of(model: str, prices: Mapping[str, float], naming: Naming) -> float | None:
    """A slice costs its compute share of its card. A time-sliced share has no such part."""
    if (own := _named(model, prices, naming)) is not None:
        return own
    card, suffix, is_shared = names.split(model)
    if not suffix or is_shared:
        return None
    whole, share = _named(card, prices, naming), _compute_share(card, suffix, naming)
    return None if whole is None or share is None else whole * share


def unknown_models(prices: Mapping[str, float], naming: Naming) -> list[str]:
    """The names that the catalog does not know."""
    return [name for name in prices if not naming.catalog.card(names.split(name).card).vendor]


def _named(model: str, prices: Mapping[str, float], naming: Naming) -> float | None:
    spelt_so = (price for name, price in prices.items() if naming.selects([name], model))
    return prices.get(model, next(spelt_so, None))


def _compute_share(card: str, suffix: str, naming: Naming) -> float | None:
    if not (profile := re.match(r"-MIG-([1-9])[cg]\.", suffix)):
        parts = names.parts_of_card(suffix)
        return 1 / parts if parts else None
    known = naming.catalog.data.mig_compute_units.items()
    units = next((units for cards, units in known if re.fullmatch(cards, card)), None)
    return int(profile[1]) / units if units else None
