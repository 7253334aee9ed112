"""Tables that fit the terminal. In a pipe nothing is cut or wrapped, unless COLUMNS is set.

A heading may start with a mark:
  >  the column is aligned right
  =  it is never cut
  ~  it is dropped when room is short
  +  it moves to a second line, with the last column, when room is short
"""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence

from gpu_inventory.cli.terminal import Cell, Line, cut, line, width_of

_GAP = 2
_INDENT = "    "
_NARROWEST = 8


def table(headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> list[Line]:
    marks = [heading[:1] for heading in headings]
    grid = [[line((heading.lstrip(">=~+"), "dim")) for heading in headings]]
    grid += [[line(cell) for cell in row] for row in rows]
    widths = {column: max(width_of(row[column]) for row in grid) for column in range(len(marks))}
    is_bounded = sys.stdout.isatty() or "COLUMNS" in os.environ
    room = shutil.get_terminal_size().columns if is_bounded else sys.maxsize
    # A last column of text takes the room that is left, or else lines of its own.
    trailing = [] if marks[-1] == ">" else [len(marks) - 1]
    for column in trailing:
        del widths[column]
    trailing = _shrink(widths, marks, room) + trailing
    lines = []
    for row in grid:
        lines += _row(row, widths, marks, trailing, room)
    return lines


def _shrink(widths: dict[int, int], marks: Sequence[str], room: int) -> list[int]:
    """Returns the columns that have moved to the second line."""

    def excess() -> int:
        return sum(widths.values()) + _GAP * (len(widths) - 1) - room

    moved: list[int] = []
    for column in reversed(list(widths)):
        if excess() > 0 and marks[column] in "~+":
            del widths[column]
            moved = [column, *moved] if marks[column] == "+" else moved
    cuttable = [column for column in widths if marks[column] not in ">="]
    while (
        excess() > 0
        and cuttable
        and widths[widest := max(cuttable, key=widths.__getitem__)] > _NARROWEST
    ):
        widths[widest] -= 1
    return moved


def _row(
    row: Sequence[Line],
    widths: dict[int, int],
    marks: Sequence[str],
    trailing: list[int],
    room: int,
) -> list[Line]:
    head: Line = []
    for column, width in widths.items():
        cell = cut(row[column], width)
        padding = (" " * (width - width_of(cell)), "")
        head += [
            *([padding, *cell] if marks[column] == ">" else [*cell, padding]),
            (" " * _GAP, ""),
        ]
    cells = [row[column] for column in trailing if width_of(row[column])]
    tail = [span for cell in cells for span in ((" " * _GAP, ""), *cell)][1:]
    if not tail or (len(trailing) == 1 and width_of(head) + width_of(tail) <= room):
        return [head + tail]
    lines = [head] if any(text.strip() for text, _ in head) else []
    if width_of(tail) + len(_INDENT) <= room:
        return [*lines, [(_INDENT, ""), *tail]]
    text, style = "".join(text for text, _ in tail), tail[-1][1]
    parts = textwrap.wrap(
        text,
        max(room, 20),
        initial_indent=_INDENT,
        subsequent_indent=_INDENT,
        break_on_hyphens=False,
    )
    return [*lines, *([(part, style)] for part in parts)]
