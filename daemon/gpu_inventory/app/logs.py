"""Logging, to standard error. It never raises, and never waits for the reader."""

import logging
import os
import queue
import sys
import threading
from contextlib import suppress
from functools import cache
from typing import TextIO, cast

import structlog
from structlog.typing import EventDict, Processor

from gpu_inventory.core.basics.text import printable

_MOST_WAITING_LINES = 10_000


class _Writer:
    """A line that cannot be written, or that finds too many waiting, is lost."""

    def __init__(self) -> None:
        self._lines: queue.Queue[str | threading.Event] = queue.Queue(_MOST_WAITING_LINES)
        threading.Thread(target=self._run, name="log", daemon=True).start()

    def write(self, line: str | threading.Event) -> None:
        with suppress(queue.Full):
            self._lines.put_nowait(line)

    def flush(self) -> None:
        """structlog calls this for each line."""

    def _run(self) -> None:
        while True:
            line = self._lines.get()
            if isinstance(line, threading.Event):
                line.set()
                continue
            # Not through sys.stderr, whose lock a stuck write would keep for ever.
            with suppress(OSError, ValueError, AttributeError):
                os.write(sys.stderr.fileno(), line.encode(errors="backslashreplace"))


@cache
def _writer() -> _Writer:
    return _Writer()


def flush_logs() -> None:
    written = threading.Event()
    _writer().write(written)
    written.wait(1)


def _as_text(logger: object, method: str, event: EventDict) -> EventDict:
    """Names and messages come from clusters: they may not start a new line or move the cursor."""
    return {
        k: printable(v) if isinstance(v, str) and k != "exception" else v for k, v in event.items()
    }


class _Libraries(logging.Handler):
    """Passes on a library's message without its exception, which may quote request headers."""

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[0].__name__ if record.exc_info and record.exc_info[0] else None
        # Any client can make aiohttp complain about a malformed request.
        level = logging.DEBUG if record.name == "aiohttp.server" else logging.WARNING
        message = str(record.msg).partition("\n")[0]
        structlog.get_logger().log(level, message, library=record.name, error=error)


def configure_logs(level: str, log_format: str, *, colour: bool = False) -> None:
    renderer: Processor = structlog.processors.JSONRenderer()
    if log_format == "console":
        renderer = structlog.dev.ConsoleRenderer(
            colors=colour, sort_keys=False, exception_formatter=structlog.dev.plain_traceback
        )
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="%Y-%m-%dT%H:%M:%SZ", utc=True),
            structlog.processors.format_exc_info,
            _as_text,
            renderer,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(cast(TextIO, _writer())),
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_Libraries()], force=True)
