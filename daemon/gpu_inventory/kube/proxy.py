"""Which proxy the environment names for a server, by kubectl's rules."""

import ipaddress
from collections.abc import Mapping
from urllib.parse import urlsplit

from gpu_inventory.config.settings import is_loopback


def proxy_for(server: str, environment: Mapping[str, str]) -> str | None:
    def variable(name: str) -> str:
        return environment.get(name.upper()) or environment.get(name) or ""

    url = urlsplit(server)
    host, port = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
    proxy = variable(f"{url.scheme}_proxy")
    exceptions = filter(None, map(str.strip, variable("no_proxy").lower().split(",")))
    if not proxy or is_loopback(host) or any(_covers(entry, host, port) for entry in exceptions):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _covers(entry: str, host: str, port: int) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    except ValueError:
        name = entry.removesuffix(f":{port}").strip("[]").removeprefix("*")
    return (
        entry == "*" or host == name or host.endswith(name if name.startswith(".") else f".{name}")
    )
