"""A listener's TLS context, which follows its certificate files."""

import ssl
from pathlib import Path

from gpu_inventory.config.files import read_bytes
from gpu_inventory.config.settings import Tls
from gpu_inventory.core.basics.errors import InputError


class Certificates:
    def __init__(self, files: Tls) -> None:
        self._loaded = (b"", b"")
        self.load(files)
        self.context = self._newest
        self.context.sni_callback = self._on_hello

    def load(self, files: Tls) -> bool:
        """Use these files for new connections. True if they have changed."""
        content = (read_bytes(Path(files.cert_file)), read_bytes(Path(files.key_file)))
        if content == self._loaded and any(content):
            return False
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            context.load_cert_chain(files.cert_file, files.key_file, password="")
        except OSError:
            detail = f"{files.cert_file} and {files.key_file} must be a matching PEM pair"
            raise InputError(detail, "tls") from None
        self._newest, self._loaded = context, content
        return True

    def _on_hello(
        self, connection: ssl.SSLSocket | ssl.SSLObject, name: str | None, _: object
    ) -> None:
        connection.context = self._newest
