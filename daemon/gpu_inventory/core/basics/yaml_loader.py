"""PyYAML's loader for files that people write or save: kubectl's scalars, and limits.

Errors give a line and never quote the file, which may hold secrets.
"""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import yaml
from yaml.composer import Composer
from yaml.constructor import SafeConstructor
from yaml.cyaml import CParser  # type: ignore[attr-defined]
from yaml.resolver import BaseResolver

from gpu_inventory.core.basics.errors import InputError

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 100_000
MAX_ALIASED_CHARACTERS = 1 << 20

_TAG = "tag:yaml.org,2002:"
# Timestamps and base-60 numbers stay text, as they do for kubectl.
_SCALARS = {
    "null": (r"~|null|Null|NULL|", ["", *"~nN"]),
    "bool": (
        "yes|Yes|YES|no|No|NO|true|True|TRUE|false|False|FALSE|on|On|ON|off|Off|OFF",
        "yYnNtTfFoO",
    ),
    "int": (
        r"[-+]?(0[xX][\da-fA-F]{1,16}|0[oO][0-7]{1,22}|0b[01]{1,64}|\d(_?\d){0,37})",
        "-+0123456789",
    ),
    "float": (r"[-+]?(\d{1,30}\.\d{0,30}|\.\d{1,30})([eE][-+]?\d{1,2})?", "-+.0123456789"),
    "merge": ("<<", "<"),
}


class Loader(Composer, CParser, SafeConstructor, BaseResolver):
    """libyaml parses. Its own composer is left out, since deep nesting would crash it."""

    kept_tags: Collection[str] = ()

    def __init__(self, stream: Any, *, unique_keys: bool = True) -> None:
        CParser.__init__(self, stream)
        Composer.__init__(self)
        SafeConstructor.__init__(self)
        BaseResolver.__init__(self)
        self.aliased_values = self.aliased_characters = 0
        self._unique_keys = unique_keys
        self._path: list[Any] = []
        self._values = self._characters = self._deepest = 0
        self._extents: dict[str, tuple[int, int, int]] = {}
        """By anchor: how many values, characters and levels it stands for."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        event: Any = self.peek_event()
        if isinstance(event, yaml.AliasEvent):
            self._expand(event)
            return super().compose_node(parent, index)
        if event.tag not in self.kept_tags:
            event.tag = None  # To kubectl, too, any other tag builds no object.
        self._values += 1
        if type(event) is yaml.ScalarEvent and not event.anchor:
            self._characters += len(event.value)
            return self.compose_scalar_node(None)  # type: ignore[arg-type]
        if isinstance(parent, yaml.MappingNode) and index is None and not event.anchor:
            raise error_at("a key must be plain text; is this an unrendered template?", event)
        return self._compose_measured(parent, index, event)

    def _compose_measured(self, parent: Any, index: Any, event: Any) -> Any:
        self.anchors.pop(event.anchor, None)  # An anchor may be given again.
        self._extents.pop(event.anchor, None)
        self._path.append(index)
        values, deepest, self._deepest = self._values, self._deepest, 0
        characters = self._characters
        self._characters += len(getattr(event, "value", ""))
        self._reach(0, event)
        node = super().compose_node(parent, index)
        if self._unique_keys and isinstance(node, yaml.MappingNode):
            self.check_keys(node)
        self._path.pop()
        if event.anchor:
            levels = self._deepest - len(self._path)
            self._extents[event.anchor] = (
                self._values - values + 1,
                self._characters - characters,
                levels,
            )
        self._deepest = max(self._deepest, deepest)
        return node

    def _expand(self, event: Any) -> None:
        if event.anchor not in self._extents or event.anchor not in self.anchors:
            raise error_at("an alias has no anchor before it; quote text that starts with *", event)
        values, characters, levels = self._extents[event.anchor]
        self._values += values
        self.aliased_values += values
        if self.aliased_values > MAX_ALIASED_VALUES:
            raise error_at(f"aliases expand to over {MAX_ALIASED_VALUES} values; use fewer", event)
        self._characters += characters
        self.aliased_characters += characters
        if self.aliased_characters > MAX_ALIASED_CHARACTERS:
            raise error_at(
                f"aliases expand to over {MAX_ALIASED_CHARACTERS >> 20} MiB; use fewer", event
            )
        self._reach(levels, event)

    def _reach(self, more_levels: int, event: Any) -> None:
        self._deepest = max(self._deepest, len(self._path) + more_levels)
        if self._deepest > MAX_DEPTH:
            raise error_at(
                f"it nests deeper than {MAX_DEPTH} levels, as no real object does", event
            )

    def check_keys(self, node: yaml.MappingNode) -> None:
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value == "<<":
                continue
            if key.value in seen:
                steps = [
                    f"[{s}]" if type(s) is int else f".{s.value}"
                    for s in self._path[1:]
                    if s is not None
                ]
                path = "".join([*steps, f".{key.value}"]).removeprefix(".")
                raise error_at(f"{path} is given twice; keep one, or put --- between objects", key)
            seen.add(key.value)


def _integer(loader: Loader, node: yaml.ScalarNode) -> int:
    """A leading zero means octal, as in a file mode of 0644."""
    text = node.value.replace("_", "")
    if re.fullmatch(r"[-+]?0\d+", text):
        return int(text, 10 if "8" in text or "9" in text else 8)
    return int(text, 0)


for _name, (_pattern, _starts) in _SCALARS.items():
    Loader.add_implicit_resolver(_TAG + _name, re.compile(rf"(?:{_pattern})\Z", re.ASCII), _starts)
Loader.yaml_constructors = SafeConstructor.yaml_constructors | {
    _TAG + "int": _integer,
    _TAG + "merge": SafeConstructor.construct_yaml_str,
}


def error_at(detail: str, place: Any) -> InputError:
    return InputError(f"line {place.start_mark.line + 1}: {detail}")


@contextmanager
def yaml_errors() -> Iterator[None]:
    try:
        yield
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        remedy = (
            "check its indentation and quotes, remove tabs and ``` lines, and quote text that "
            "starts with *, @ or %"
        )
        raise InputError(f"line {line}: not valid YAML ({error.problem}); {remedy}") from None
    except (yaml.YAMLError, UnicodeError):
        raise InputError("it is not text in UTF-8 or UTF-16; save it as UTF-8") from None
