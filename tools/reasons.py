"""Writes docs/reasons.md from the tables in `core/basics/reasons.py`."""

from itertools import groupby
from pathlib import Path

from gpu_inventory.core.basics.reasons import LackReason, NodeReason, Reason

PAGE = Path(__file__).parent.parent / "docs/reasons.md"

_INTRODUCTION = """# Reasons

<!-- Written by `make generated` from core/basics/reasons.py. -->

Each warning has a `reason` for programs and a `detail` for people. A later release may add reasons.
A count that may be wrong also makes a fit inexact, where it could change the answer.
"""


def _table(heading, members):
    rows = "".join(f"| `{member}` | {member.meaning} |\n" for member in members)
    return f"\n## {heading}\n\n| reason | meaning |\n|---|---|\n{rows}"


def generate():
    warnings = [_table(*pair) for pair in groupby(Reason, lambda member: member.heading)]
    nodes = _table("Why a node takes no replica (`rejected`)", NodeReason)
    lacks = _table("Why it does not fit (`lacks`)", LackReason)
    return {PAGE: "".join([_INTRODUCTION, *warnings, lacks, nodes])}


if __name__ == "__main__":
    for path, text in generate().items():
        path.write_text(text)
