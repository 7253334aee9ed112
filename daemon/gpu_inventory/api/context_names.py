"""Short names for contexts, for tables and the page."""

import re
from collections import Counter
from collections.abc import Mapping

_LONG_FORMS = (
    re.compile(r"arn:aws[\w-]*:eks:(?P<place>[\w-]+):(?P<owner>\d+):cluster/(?P<name>.+)"),
    re.compile(r"gke_(?P<owner>[^_]+)_(?P<place>[^_]+)_(?P<name>[^_]+)"),
    re.compile(r"(?P<owner>.+)@(?P<name>[^.@]+)\.(?P<place>[\w-]+)\.eksctl\.io"),
)


def display_names(configured: Mapping[str, str]) -> dict[str, str]:
    """Each context's shortest name that no other context could be taken for."""
    options = {name: _options(name, given) for name, given in configured.items()}
    uses = Counter(option for own in options.values() for option in set(own))
    return {name: next((o for o in own if uses[o] == 1), name) for name, own in options.items()}


def _options(name: str, given: str) -> list[str]:
    match = next(filter(None, (form.fullmatch(name) for form in _LONG_FORMS)), None)
    forms = ("{name}", "{name}.{place}", "{name}.{owner}") if match else ()
    derived = [form.format_map(match) for form in forms if match]
    return [given, *derived, name] if given else [*derived, name]
