"""Everything needed to reach one cluster as one identity. Equal targets need no reconnection."""

from pathlib import Path

from msgspec import Struct

from gpu_inventory.core.basics.records import Pairs


class _Secret(Struct, frozen=True, kw_only=True):
    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


class ExecPlugin(_Secret, frozen=True, kw_only=True):
    command: str
    args: tuple[str, ...]
    env: Pairs
    api_version: str
    install_hint: str
    provide_cluster_info: bool


class Target(_Secret, frozen=True, kw_only=True):
    """Material given as a path is read again for each request, so that it may rotate."""

    server: str
    ca: bytes | Path | None = None
    insecure: bool = False
    tls_server_name: str | None = None
    proxy_url: str | None = None
    compress: bool = True
    exec_config: object = None
    token: str | None = None
    token_file: Path | None = None
    basic: tuple[str, str] | None = None
    cert: bytes | Path | None = None
    key: bytes | Path | None = None
    plugin: ExecPlugin | None = None
    impersonation: Pairs = ()
    remedy: str = "renew the credentials, and check them with kubectl"
    """What to tell someone whose credentials are refused."""
