"""Label keys and label selectors as people type them, in kubectl's syntax."""

import re

from gpu_inventory.core.basics.errors import InputError
from gpu_inventory.core.basics.records import Requirement

_NAME = r"[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?"
_KEY = rf"(?:[a-z0-9](?:[-a-z0-9.]{{0,251}}[a-z0-9])?/)?{_NAME}"
_VALUE = rf"(?:{_NAME})?"
_REQUIREMENT = re.compile(
    rf""" \s*+ (?: !\s*+(?P<absent>{_KEY}) | (?P<key>{_KEY}) (?:
        \s*+ (?P<sign>==|=|!=) \s*+ (?P<value>{_VALUE})
      | \s*+ (?P<order>[<>]) \s*+ (?P<number>\d{{1,18}})
      | \s++ (?P<word>in|notin) \s*+ \( (?P<values>\s*+{_VALUE}\s*+(?:,\s*+{_VALUE}\s*+)*) \)
    )? ) \s*+ (?:,(?!\s*+\Z)|\Z)""",
    re.VERBOSE | re.ASCII,
)
_OPERATORS = {
    **dict.fromkeys(("=", "==", "in"), "In"),
    **dict.fromkeys(("!=", "notin"), "NotIn"),
    ">": "Gt",
    "<": "Lt",
}


def check_label_key(key: str, path: str) -> str:
    if not re.fullmatch(_KEY, key, re.ASCII):
        detail = f"{key[:100]!r} is not a label's key, such as topology.kubernetes.io/zone"
        raise InputError(detail, path)
    return key


def parse_selector(text: str, path: str) -> tuple[Requirement, ...]:
    found, at = [], 0
    while at < len(text.rstrip()):
        if not (match := _REQUIREMENT.match(text, at)):
            examples = "zone=a, zone!=a, zone in (a,b), zone or !zone, with commas between"
            raise InputError(f"cannot read {text[at : at + 60]!r}; write {examples}", path)
        found.append(_requirement(match))
        at = match.end()
    return tuple(found)


def _requirement(match: re.Match[str]) -> Requirement:
    if match["absent"]:
        return Requirement(match["absent"], "DoesNotExist")
    operator = match["sign"] or match["order"] or match["word"]
    if not operator:
        return Requirement(match["key"], "Exists")
    written = match["value"] or match["number"] or match["values"] or ""
    values = tuple(value.strip() for value in written.split(","))
    return Requirement(match["key"], _OPERATORS[operator], values)
