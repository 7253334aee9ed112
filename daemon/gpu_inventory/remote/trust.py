"""The certificates that a service must show."""

import ssl
from functools import lru_cache
from pathlib import Path

from gpu_inventory.config.files import read_bytes, text_of
from gpu_inventory.core.basics.errors import InputError


def tls_context(ca_file: str) -> ssl.SSLContext:
    """Without a file, the system's authorities."""
    if not ca_file:
        return _trusting(None)
    pem = text_of(read_bytes(Path(ca_file))).encode("ascii", "ignore").decode()
    try:
        return _trusting(pem or "empty")
    except ssl.SSLError:
        raise InputError(f"cannot use {ca_file} as a CA; give a PEM certificate") from None


@lru_cache(maxsize=1024)
def _trusting(pem: str | None) -> ssl.SSLContext:
    """Shared, since the system's authorities take a megabyte each time."""
    return ssl.create_default_context(cadata=pem)
