"""Nothing that version 0.1.0 (commit 4745349) offered goes, or changes type.

The JSON files beside this one are `surface.current()` of that commit. They never change.
"""

import json
from pathlib import Path

import pytest

from tests.released import surface

NOTES = ("description", "summary", "title", "version")
PARTS = ("openapi", "flags", "metrics", "config", "values", "client")
# What a caller sends. In an answer, `required` promises a field; here it demands one.
INPUTS = ("config", "values", "FitRequest", "Toleration")


def released(part):
    return json.loads(Path(__file__).with_name(f"{part}.json").read_text())


def breaks(old, new, path=""):
    """The places where `new` lacks something of `old`, or differs from it."""
    if isinstance(old, dict) and isinstance(new, dict):
        is_input = any(name in path for name in INPUTS)
        demands = is_input and set(new.get("required", ())) - set(old.get("required", ()))
        return [f"{path} demands more"] * bool(demands) + [
            fault
            for key, value in old.items()
            if not (key in NOTES and isinstance(value, str))
            for fault in (breaks(value, new[key], f"{path}/{key}") if key in new else [key])
        ]
    if isinstance(old, list) and isinstance(new, list):
        kept = [any(not breaks(item, other, path) for other in new) for item in old]
        return [f"{path}: {item}" for item, is_kept in zip(old, kept, strict=True) if not is_kept]
    return [] if old == new else [f"{path}: {old!r} became {new!r}"]


@pytest.mark.parametrize("part", PARTS)
def test_the_release_keeps_working(part):
    current = json.loads(json.dumps(surface.current()[part]))
    assert breaks(released(part), current, part) == []


@pytest.mark.parametrize(
    "change",
    [
        lambda schema: schema["properties"].pop("fits"),
        lambda schema: schema["properties"]["exact"].update(type="string"),
        lambda schema: schema["required"].remove("replicas"),
    ],
    ids=["gone", "another type", "no longer promised"],
)
def test_a_break_is_noticed(change):
    changed = released("openapi")
    change(changed["components"]["schemas"]["FitAnswer"])
    assert breaks(released("openapi"), changed)
