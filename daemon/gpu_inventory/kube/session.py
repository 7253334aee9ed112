"""One HTTP session for one context and one set of TLS material."""

import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

import aiohttp

from gpu_inventory.kube.auth.credentials import TlsMaterial
from gpu_inventory.kube.errors import ClusterError
from gpu_inventory.kube.target import Target

_IDLE_SECONDS = 55
"""A probe's connection lasts until the next probe, which saves a handshake."""


def open_session(
    target: Target, material: TlsMaterial, socks_url: str | None
) -> aiohttp.ClientSession:
    context = _tls_context(target, material)
    if socks_url is None:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=context, keepalive_timeout=_IDLE_SECONDS)
        )

    from aiohttp_socks import ProxyConnector

    if target.tls_server_name:
        raise ClusterError(
            "config", "tls-server-name does not work through SOCKS; use an HTTP proxy"
        )
    try:
        connector = ProxyConnector.from_url(
            socks_url, rdns=True, ssl=context, keepalive_timeout=_IDLE_SECONDS
        )
    except ValueError as error:
        raise ClusterError("config", "write the SOCKS proxy as socks5://HOST:PORT") from error
    return aiohttp.ClientSession(connector=connector)


def _tls_context(target: Target, material: TlsMaterial) -> ssl.SSLContext:
    if material.key and b"ENCRYPTED" in material.key:  # OpenSSL would prompt for it.
        raise ClusterError("credentials", "the client key is encrypted; give a plain one")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # As for kubectl, any certificate of the CA file is an anchor, an intermediate one too.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        if target.insecure:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        elif material.ca:
            context.load_verify_locations(cadata=material.ca.decode("ascii", "ignore"))
        elif target.server.startswith("https:"):
            context.load_default_certs()
        if material.cert and material.key:
            with _as_path(material.cert) as cert, _as_path(material.key) as key:
                context.load_cert_chain(cert, key)
    except (ssl.SSLError, ValueError) as error:
        cause = getattr(error, "reason", None) or "no PEM"
        detail = f"the CA, client certificate or key is not usable PEM ({cause})"
        raise ClusterError("credentials", f"{detail}; fetch the kubeconfig again") from error
    return context


@contextmanager
def _as_path(content: bytes) -> Iterator[str]:
    """OpenSSL loads keys only from paths. A pipe has one, and keeps the key off any disk."""
    reading, writing = os.pipe()
    try:
        with os.fdopen(writing, "wb", buffering=0) as pipe:
            os.set_blocking(writing, False)
            if pipe.write(content) != len(content):
                detail = "the client certificate or key is too large; is it the right file?"
                raise ClusterError("credentials", detail)
        yield f"/dev/fd/{reading}"
    finally:
        os.close(reading)
