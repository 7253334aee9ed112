"""`status --watch`. On a terminal the table is redrawn; in a pipe each new one follows the last."""

import os
import shutil
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from gpu_inventory.cli.terminal import Line, cut, has_colour, line, render, show, show_json
from gpu_inventory.client import InventoryError

_RETRY_SECONDS = 2
_ENTER, _LEAVE, _CLEAR = "\x1b[?1049h\x1b[?25l", "\x1b[?25h\x1b[?1049l", "\x1b[H\x1b[2J"

Picture = Callable[[], list[Line]]
"""Lays an answer out for the terminal's size at the time of the call."""
_Events = Callable[[], Iterator[object]]
_Draw = Callable[[Any, Picture], None]


def watch(events: _Events, ask: Callable[[], tuple[Any, Picture]], output: str) -> int:
    def append(body: Any, picture: Picture) -> None:
        if output == "json" and body:
            show_json(body, indent=None)
        else:
            show([line(time.strftime("--- %H:%M:%S")), *picture()], err=output == "json")

    try:
        if output == "json" or not sys.stdout.isatty() or os.environ.get("TERM") == "dumb":
            _follow(events, ask, append)
        with _screen() as draw, _quit_on_q():
            _follow(events, ask, draw)
    except KeyboardInterrupt:
        pass
    return 0


def _follow(events: _Events, ask: Callable[[], tuple[Any, Picture]], draw: _Draw) -> None:
    shown: list[Line] | None = None
    while True:
        try:
            for _ in events():
                body, picture = ask()
                if (lines := picture()) != shown:
                    draw(body, picture)
                    shown = lines
        except InventoryError as error:
            if shown is None:
                raise
            lost = [line((f"!! NOT CURRENT: {error}", "bold red"))]
            if lost != shown:
                draw(None, lost.copy)
            shown = lost
            time.sleep(_RETRY_SECONDS)


@contextmanager
def _screen() -> Iterator[_Draw]:
    latest: Picture = list

    def redraw(*_: object) -> None:
        width, height = shutil.get_terminal_size()
        lines, room = latest(), max(2, height - 1)
        if len(lines) > room:
            # What is not live must show, wherever it stands.
            alerts = [spans for spans in lines if spans and spans[0][0].startswith("!!")][
                : room // 2
            ]
            kept = lines[: room - 1 - len(alerts)]
            lines = [*kept, line((f"({len(lines) - len(kept)} more lines)", "dim")), *alerts]
        text = render(
            [cut(spans, width) for spans in (*lines, line(("q quits", "dim")))],
            colour=has_colour(sys.stdout),
        )
        # Not through sys.stdout, whose buffer a signal handler may not enter twice.
        os.write(sys.stdout.fileno(), (_CLEAR + text).encode(sys.stdout.encoding, "replace"))

    def draw(_: Any, picture: Picture) -> None:
        nonlocal latest
        latest = picture
        redraw()

    before = signal.signal(signal.SIGWINCH, redraw)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    click.echo(_ENTER, nl=False, color=True)
    try:
        yield draw
    finally:
        signal.signal(signal.SIGWINCH, before)
        click.echo(_LEAVE, nl=False, color=True)


@contextmanager
def _quit_on_q() -> Iterator[None]:
    if not sys.stdin.isatty():
        yield
        return
    import termios
    import tty

    def listen() -> None:
        while key := os.read(keyboard, 1):
            if key in b"qQ":
                signal.pthread_kill(main_thread, signal.SIGINT)
                return

    keyboard, main_thread = sys.stdin.fileno(), threading.get_ident()
    before = termios.tcgetattr(keyboard)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    tty.setcbreak(keyboard, termios.TCSANOW)
    threading.Thread(target=listen, daemon=True).start()
    try:
        yield
    finally:
        termios.tcsetattr(keyboard, termios.TCSANOW, before)
