"""Lines of text: styled on a terminal, plain in a pipe and under NO_COLOR.

Everything passes through `printable`, so text from a cluster cannot steer the terminal.
"""

import json
import os
import shutil
import sys
import textwrap
from collections.abc import Iterable
from typing import TextIO, TypeAlias

import click

from gpu_inventory.core.basics.text import printable

Span: TypeAlias = tuple[str, str]
"""Text and its style: a colour, `bold`, `dim`, or several with spaces between."""
Line: TypeAlias = list[Span]
Cell: TypeAlias = str | int | Span | Line | None
"""None is a count that is not known."""

_BAR_WIDTH = 10
_LONGEST_INDENT = 16


def has_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def line(*cells: Cell) -> Line:
    spans: Line = []
    for cell in cells:
        if isinstance(cell, list):
            spans += cell
        else:
            spans.append(
                cell if isinstance(cell, tuple) else ("?" if cell is None else str(cell), "")
            )
    return [(printable(text), style) for text, style in spans]


def width_of(spans: Line) -> int:
    text = "".join(text for text, _ in spans)
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def cut(spans: Line, width: int) -> Line:
    """Names differ at their ends, so the middle goes."""
    if width_of(spans) <= width:
        return spans
    text, kept = "".join(text for text, _ in spans), min(width, sum(len(text) for text, _ in spans))
    while True:
        kept -= 1
        short = [(f"{text[: (kept + 1) // 2]}~{text[len(text) - kept // 2 :]}", spans[0][1])]
        if width_of(short) <= width or kept <= 0:
            return short


def bar(used: int, unavailable: int, free: int) -> Line:
    """A part that is not zero always shows."""
    parts = [used, unavailable, free]
    if not any(parts):
        return []
    widths = [max(1, round(_BAR_WIDTH * part / sum(parts))) if part else 0 for part in parts]
    widths[widths.index(max(widths))] += _BAR_WIDTH - sum(widths)
    marks = zip(_marks(), widths, ("blue", "yellow", "green"), strict=True)
    return [(mark * width, style) for mark, width, style in marks]


def length_bar(amount: float, most: float) -> Line:
    return [(_marks()[0] * max(1, round(2 * _BAR_WIDTH * amount / most)), "blue")] if most else []


def _marks() -> str:
    return "█▒░" if has_colour(sys.stdout) and sys.stdout.encoding.lower() == "utf-8" else "#x."


def _styled(text: str, style: str) -> str:
    words = set(style.split())
    colour = next(iter(words - {"bold", "dim"}), None)
    return click.style(text, fg=colour, bold="bold" in words or None, dim="dim" in words or None)


def render(lines: Iterable[Line], *, colour: bool) -> str:
    return "\n".join(
        "".join(
            _styled(text, style) if colour and style and text else text for text, style in spans
        ).rstrip()
        for spans in lines
    )


def show(lines: Iterable[Line], *, err: bool = False) -> None:
    stream = sys.stderr if err else sys.stdout
    if text := render(lines, colour=has_colour(stream)):
        encoding = stream.encoding or "utf-8"
        click.echo(text.encode(encoding, "replace").decode(encoding), err=err)


def wrapped(lines: Iterable[Line]) -> list[Line]:
    """On a terminal, a line's last span goes on under a hanging indent."""
    if not sys.stdout.isatty():
        return list(lines)
    width, result = max(40, shutil.get_terminal_size().columns), list[Line]()
    for spans in lines:
        *head, (text, style) = spans or [("", "")]
        taken = width_of(head)
        indent = " " * (taken if taken <= _LONGEST_INDENT else 2)
        first, *rest = textwrap.wrap(
            "-" * taken + text, width, subsequent_indent=indent, break_on_hyphens=False
        ) or [""]
        fits = len(first) >= taken and taken < width
        result += (
            [[*head, (first[taken:], style)], *([(r, style)] for r in rest)] if fits else [spans]
        )
    return result


def show_json(body: object, *, indent: int | None = 2) -> None:
    click.echo(json.dumps(body, indent=indent))


def show_name(name: str) -> None:
    """A script needs a name exactly as it is."""
    click.echo(line(name)[0][0] if sys.stdout.isatty() else name)
