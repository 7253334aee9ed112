"""Reads a YAML dump without holding its `items`."""

from collections.abc import Callable
from typing import Any

import yaml

from gpu_inventory.core.basics.yaml_loader import Loader, yaml_errors

ItemSink = Callable[[Any, dict[Any, Any]], None]
"""Takes one element of a document's `items`, and the document as read so far."""


class _StreamingLoader(Loader):
    def __init__(self, stream: Any, on_item: ItemSink, on_document: Callable[[Any], None]) -> None:
        super().__init__(stream)
        self._on_item = on_item
        self._on_document = on_document
        self._depth = 0
        self._root: Any = None
        self._in_items = False

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self._depth == 1:
            self._enter_top_level(parent, index)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        if self._depth == 2 and self._in_items and isinstance(parent, yaml.SequenceNode):
            self.aliased_values = self.aliased_characters = 0
            head = {k.value: v.value for k, v in self._root.value if isinstance(v, yaml.ScalarNode)}
            self._on_item(self.construct_document(node), head)
            return _TAKEN
        return node

    def compose_document(self) -> Any:
        self.aliased_values = self.aliased_characters = 0
        return super().compose_document()

    def _enter_top_level(self, root: Any, index: Any) -> None:
        self._root, self._in_items = root, getattr(index, "value", None) == "items"
        if index is None and isinstance(root, yaml.MappingNode):
            key = getattr(self.peek_event(), "value", None)
            # `kubectl get -o yaml >> file` starts the next object with no --- before it.
            if any(known.value == key for known, _ in root.value[:_MOST_TOP_LEVEL_KEYS]):
                self._on_document(self.construct_document(root))
                root.value.clear()


_TAKEN = yaml.ScalarNode("tag:yaml.org,2002:null", "")
_MOST_TOP_LEVEL_KEYS = 32


def stream_yaml(stream: Any, on_item: ItemSink, on_document: Callable[[Any], None]) -> None:
    with yaml_errors():
        loader = _StreamingLoader(stream, on_item, on_document)
        while loader.check_data():  # type: ignore[no-untyped-call]
            if (document := loader.get_data()) is not None:
                on_document(document)
