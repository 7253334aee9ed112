import http.server
import sys
import threading
import time
from contextlib import contextmanager, suppress

import pytest

from gpu_inventory.client import Client, InventoryError
from tests.support.programs import ROOT, reserve_port, run


def test_it_needs_only_the_standard_library_and_imports_nothing_of_the_daemon():
    code = (
        "import sys, gpu_inventory.client; print(*(m for m in sys.modules if m.startswith('gpu_')))"
    )
    loaded = run(sys.executable, "-S", "-c", code, cwd=ROOT / "daemon").stdout.split()
    assert {name.split(".")[1] for name in loaded if "." in name} == {"client"}


@contextmanager
def answering(*pieces):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            with suppress(OSError):
                for piece in pieces:
                    self.wfile.write(piece)
                    time.sleep(0.05)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield Client(f"127.0.0.1:{server.server_port}", timeout_seconds=1)
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("pieces", "said", "status"),
    [
        ([b"HTTP/1.0 200 OK\r\n\r\n<html>"], "not as gpu-inventory does", 200),
        ([b"HTTP/1.0 200 OK\r\n\r\n{}"], "not as gpu-inventory does", 200),
        ([b"HTTP/1.0 302 Found\r\nLocation: /x\r\n\r\n"], "answered 302", 302),
        (
            [b'HTTP/1.0 400 Bad\r\n\r\n{"detail": "count: wrong", "path": "count"}'],
            "count: wrong",
            400,
        ),
        (
            [b"HTTP/1.0 200 OK\r\nContent-Length: 99\r\n\r\n", *[b" "] * 83, b'{"revision":"1"}'],
            "timed out",
            None,
        ),
    ],
)
def test_every_failure_is_an_inventory_error(pieces, said, status):
    with answering(*pieces) as client, pytest.raises(InventoryError, match=said) as caught:
        client.inventory()
    assert caught.value.status == status


def test_an_event_stream_never_just_ends():
    with answering(
        b'HTTP/1.0 200 OK\r\n\r\n: keep-alive\n\nevent: removed\ndata: {"name": "a"}\n\n'
    ) as client:
        events = client.events()
        assert next(events) == ("removed", {"name": "a"})
        with pytest.raises(InventoryError, match="ended"):
            next(events)


def test_an_empty_token_file_is_named(tmp_path):
    (tmp_path / "token").write_text("# none yet\n")
    with pytest.raises(InventoryError, match="token holds no token"):
        Client(f"http://127.0.0.1:{reserve_port()}", token_file=tmp_path / "token").inventory()
