"""Streams the documents of a saved file, whatever its encoding, compression and format."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from typing import IO, Any

import ijson

from gpu_inventory.config import yaml_reader
from gpu_inventory.config.yaml_reader import MAX_DEPTH, ItemSink
from gpu_inventory.core.errors import InputError
from gpu_inventory.kube.guard import Guard, without_managed_fields

MAX_OBJECT_BYTES = 16 << 20
_CHUNK_BYTES = 1 << 16


class _Rewound(io.RawIOBase):
    """A stream with its first bytes put back. A pipe cannot seek."""

    def __init__(self, head: bytes, rest: Any) -> None:
        self._head, self._rest = head, rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data, self._head = self._head[: len(buffer)], self._head[len(buffer) :]
        data = data or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


class _Text:
    """The file as UTF-8, with a limit on what may be read for one object."""

    def __init__(self, stream: IO[bytes]) -> None:
        source: Any = stream
        head = source.read(4)
        if head.startswith(b"\x1f\x8b"):
            source = gzip.GzipFile(fileobj=io.BufferedReader(_Rewound(head, source)))
            head = source.read(4)
        rewound = io.BufferedReader(_Rewound(head, source))
        self._text = io.TextIOWrapper(rewound, _encoding(head), errors="replace")
        self.head = self._text.read(_CHUNK_BYTES)
        self._unread = self.head
        self.guard: Guard | None = None
        self.object_bytes = 0

    def read(self, size: int) -> bytes:
        if not size:
            return b""
        text, self._unread = self._unread or self._text.read(_CHUNK_BYTES), ""
        # Files joined by `cat` keep their byte order marks.
        chunk = text.replace("\ufeff", "").encode()
        if not text:
            return b""
        self.object_bytes += len(chunk)
        if self.object_bytes > MAX_OBJECT_BYTES:
            raise InputError(
                f"one object is larger than {MAX_OBJECT_BYTES >> 20} MiB, as no real one is"
            )
        if self.guard is None:
            return chunk
        # JSON strings hold no raw line breaks, so this is only ever a YAML document separator.
        chunk = chunk.replace(b"\n---\n", b"\n")
        return self.guard.filter(without_managed_fields(chunk)) or self.read(size)


def _encoding(head: bytes) -> str:
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    return "utf-16-be" if head[:1] == b"\0" else "utf-16-le" if head[1:2] == b"\0" else "utf-8-sig"


def read_documents(stream: IO[bytes], on_item: ItemSink) -> Iterator[Any]:
    """Yields each document without its `items`, which have gone to `on_item` by then."""
    try:
        text = _Text(stream)

        def sink(item: Any, document: dict[Any, Any]) -> None:
            text.object_bytes = 0
            on_item(item, document)

        start = text.head.lstrip()
        if not start:
            raise InputError("it is empty")
        if start.startswith(("NAME ", "NAMESPACE ", "No resources found")):
            raise InputError("it is kubectl's table, which leaves out the requests")
        if start.startswith("Name: "):
            raise InputError("it is the output of kubectl describe")
        is_json = start[0] in "{["
        text.guard = Guard() if is_json else None
        for document in _json(text, sink) if is_json else yaml_reader.documents(text, sink):
            text.object_bytes = 0
            yield document
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError("its gzip stream is cut short or damaged") from None


def _json(text: _Text, on_item: ItemSink) -> Iterator[Any]:
    """ijson's own `items` cannot tell one document from the next, so values are built here."""
    stack: list[tuple[Any, Any]] = []
    current: Any = None
    key: Any = None
    try:
        for event, value in ijson.basic_parse(text, multiple_values=True, buf_size=_CHUNK_BYTES):
            if event == "map_key":
                key = value
                continue
            if event == "start_map" or event == "start_array":
                if len(stack) >= MAX_DEPTH:
                    raise InputError(
                        f"it nests deeper than {MAX_DEPTH} levels, as no real object does"
                    )
                stack.append((current, key))
                current = {} if event == "start_map" else []
                continue
            if event == "end_map" or event == "end_array":
                value, (current, key) = current, stack.pop()
            if type(current) is dict:
                current[key] = value
            elif current is None:
                if value != []:
                    yield value
            elif len(stack) == 1:  # An element of a bare array is a document of its own.
                yield value
            elif len(stack) == 2 and stack[1][1] == "items":
                on_item(value, stack[1][0])
            else:
                current.append(value)
    except (ijson.JSONError, ArithmeticError, ValueError) as error:
        cut = "premature EOF" in str(error) or "Incomplete JSON" in str(error)
        raise InputError("its JSON is cut short" if cut else "it is not valid JSON") from None
