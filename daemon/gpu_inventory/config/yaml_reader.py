"""A YAML reader for files that people write or save: bounded, strict about duplicates, streaming.

It builds values from libyaml's events without recursion. Errors give a line and never quote the
file, which may hold secrets.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from gpu_inventory.core.errors import InputError

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 100_000
MAX_FILE_BYTES = 16 << 20

ItemSink = Callable[[Any, dict[Any, Any]], None]
"""Takes one element of a document's `items`, and the document as read so far."""

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NO_KEY, _MERGE = object(), object()
_WORDS: dict[str, object] = {"": None, "~": None} | {
    spelling: value
    for words, value in (("null", None), ("true yes on", True), ("false no off", False))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}


@dataclass(slots=True)
class _Frame:
    value: Any
    anchor: str | None
    key: Any = _NO_KEY
    size: int = 1
    height: int = 1
    merged: tuple[dict[Any, Any], ...] = ()


def _scalar(event: Any) -> object:
    """Timestamps and base-60 numbers stay text, as they do for kubectl."""
    text: str = event.value
    if not event.implicit[0]:
        return text
    if text in _WORDS:
        return _WORDS[text]
    if text[0] in "+-.0123456789" and len(text) < 40 and text.isascii():
        try:
            if text.lstrip("+-").isdigit():
                return int(text)
            if "." in text and "_" not in text:
                return float(text)
        except ValueError:
            pass
    return _MERGE if text == "<<" else text


class _Builder:
    def __init__(self, on_item: ItemSink | None, unique_keys: bool) -> None:
        self._on_item = on_item
        self._unique_keys = unique_keys
        self._stack: list[_Frame] = []
        self._anchors: dict[str, tuple[object, int, int]] = {}
        self._aliased = 0
        self._finished: dict[Any, Any] | None = None

    def documents(self, events: Iterator[Any]) -> Iterator[Any]:
        stack = self._stack
        for event in events:
            kind, size, height = type(event), 1, 0
            if kind is yaml.ScalarEvent:
                value, anchor = _scalar(event), event.anchor
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                self._check_depth(1, event)
                stack.append(_Frame({} if kind is yaml.MappingStartEvent else [], event.anchor))
                continue
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                frame = stack.pop()
                for defaults in frame.merged:
                    frame.value = defaults | frame.value
                value, anchor, size, height = frame.value, frame.anchor, frame.size, frame.height
            elif kind is yaml.AliasEvent:
                (value, size, height), anchor = self._alias(event), None
            else:
                continue
            if anchor:
                self._anchors[anchor] = (value, size, height)
            if stack:
                stack[-1].size += size
                stack[-1].height = max(stack[-1].height, height + 1)
                self._attach(value, event)
                if self._finished:
                    yield self._finished
                    self._finished = None
            else:
                self._anchors, self._aliased = {}, 0
                if value is not None:
                    yield value

    def _alias(self, event: Any) -> tuple[object, int, int]:
        if event.anchor not in self._anchors:
            raise self._error(
                "an alias has no anchor before it; quote text that starts with *", event
            )
        found = self._anchors[event.anchor]
        self._aliased += found[1]
        if self._aliased > MAX_ALIASED_VALUES:
            raise self._error(
                f"aliases expand to over {MAX_ALIASED_VALUES} values; use fewer", event
            )
        self._check_depth(found[2], event)
        return found

    def _check_depth(self, more: int, event: Any) -> None:
        if len(self._stack) + more > MAX_DEPTH:
            raise self._error(
                f"it nests deeper than {MAX_DEPTH} levels, as no real object does", event
            )

    def _attach(self, value: Any, event: Any) -> None:
        frame = self._stack[-1]
        if isinstance(frame.value, list):
            if self._on_item and len(self._stack) == 2 and self._stack[0].key == "items":
                self._aliased = 0
                self._on_item(value, self._stack[0].value)
            else:
                frame.value.append("<<" if value is _MERGE else value)
        elif frame.key is _NO_KEY:
            if isinstance(value, dict | list):
                raise self._error(
                    "a key must be plain text; is this an unrendered template?", event
                )
            if self._on_item and len(self._stack) == 1 and value in frame.value:
                # `kubectl get -o yaml >> file` starts the next object with no --- before it.
                self._finished, frame.value = frame.value, {}
            elif self._unique_keys and value in frame.value:
                keys = [f.key if f.key is not _NO_KEY else [len(f.value)] for f in self._stack[:-1]]
                path = ".".join(map(str, [*keys, value])).replace(".[", "[")
                raise self._error(
                    f"{path} is given twice; keep one, or put --- between objects", event
                )
            frame.key = value
        elif frame.key is _MERGE:
            sources = value if isinstance(value, list) else [value]
            if not all(isinstance(source, dict) for source in sources):
                raise self._error("<< takes a mapping, or a list of them", event)
            frame.merged, frame.key = (*frame.merged, *sources), _NO_KEY
        else:
            frame.value[frame.key], frame.key = "<<" if value is _MERGE else value, _NO_KEY

    @staticmethod
    def _error(detail: str, event: Any) -> InputError:
        return InputError(f"line {event.start_mark.line + 1}: {detail}")


def documents(
    stream: Any, on_item: ItemSink | None = None, *, unique_keys: bool = True
) -> Iterator[Any]:
    """The documents that are not empty. With `on_item`, their `items` go there and are not kept."""
    try:
        yield from _Builder(on_item, unique_keys).documents(yaml.parse(stream, _LOADER))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        remedy = "check its indentation and quotes"
        if "cannot start any token" in (error.problem or ""):
            remedy = "remove tabs and ``` lines, and quote text that starts with @ or %"
        elif "alias" in (error.context or ""):
            remedy = "quote text that starts with *"
        raise InputError(f"line {line}: not valid YAML ({error.problem}); {remedy}") from None
    except (yaml.YAMLError, UnicodeError):
        raise InputError("it is not text in UTF-8 or UTF-16; save it as UTF-8") from None


def parse_file(content: bytes, *, unique_keys: bool = True) -> list[Any]:
    """YAML takes most JSON too, but not tabs before it or escaped surrogate pairs."""

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = dict(pairs)
        if unique_keys and len(found) < len(pairs):
            raise ValueError
        return found

    try:
        document = json.loads(content, parse_constant=str, object_pairs_hook=mapping)
        json.dumps(document, ensure_ascii=False).encode()  # Half of a pair is not text.
    except (ValueError, RecursionError):
        # Where it is JSON with a fault, this finds the same fault and gives its line.
        return list(documents(content, unique_keys=unique_keys))
    return [] if document is None else [document]


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "not a file name"
        raise InputError(
            f"cannot read {path}: {cause}; check the path and its permissions"
        ) from None
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB; is it the right file?")
    return content


def read_mapping(path: Path, *, unique_keys: bool = True) -> dict[Any, Any]:
    """A file of one mapping. An empty file is an empty mapping."""
    content = read_bytes(path)
    try:
        found = parse_file(content, unique_keys=unique_keys) or [{}]
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if len(found) > 1 or not isinstance(found[0], dict):
        raise InputError(f"{path} must hold one YAML mapping of keys to values")
    return found[0]
