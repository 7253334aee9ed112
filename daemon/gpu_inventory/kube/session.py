"""One HTTP session for one context and one set of TLS material, built by kubernetes_asyncio."""

import os
import ssl
import sys
import tempfile
from contextlib import ExitStack
from typing import cast

import aiohttp
from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.client.rest import RESTClientObject

from gpu_inventory.kube.credentials import TlsMaterial
from gpu_inventory.kube.errors import ClusterError
from gpu_inventory.kube.target import Target


async def open_session(
    target: Target, material: TlsMaterial, socks_url: str | None
) -> aiohttp.ClientSession:
    configuration = Configuration(host=target.server)  # Its own: the default one is global.
    configuration.verify_ssl = not target.insecure
    # Python 3.13's strict checks refuse many cluster CAs that kubectl accepts.
    configuration.disable_strict_ssl_verification = True
    # Otherwise ~/.netrc would be read, and its entries would clash with a bearer token.
    configuration.trust_env = False
    try:
        with ExitStack() as files:
            configuration.ssl_ca_cert = _as_file(material.ca, files)
            configuration.cert_file = _as_file(material.cert, files)
            configuration.key_file = _as_file(material.key, files)
            if material.key and b"ENCRYPTED" in material.key:  # OpenSSL would prompt for it.
                raise ClusterError("credentials", "the client key is encrypted; give a plain one")
            session: aiohttp.ClientSession = RESTClientObject(configuration).pool_manager
    except ssl.SSLError as error:
        detail = f"the CA, client certificate or key is not usable PEM ({error.reason or 'no PEM'})"
        raise ClusterError("credentials", f"{detail}; fetch the kubeconfig again") from None
    if socks_url is None:
        return session

    from aiohttp_socks import ProxyConnector

    # kubernetes_asyncio has no SOCKS, and no public way to the TLS context that it built.
    context = cast(aiohttp.TCPConnector, session.connector)._ssl
    await session.close()
    if target.tls_server_name:
        raise ClusterError(
            "config", "tls-server-name does not work through SOCKS; use an HTTP proxy"
        )
    try:
        connector = ProxyConnector.from_url(socks_url, rdns=True, ssl=context)
    except ValueError:
        raise ClusterError("config", "write the SOCKS proxy as socks5://HOST:PORT") from None
    return aiohttp.ClientSession(connector=connector)


def _as_file(content: bytes | None, files: ExitStack) -> str | None:
    """OpenSSL loads keys only from paths. On Linux this one is in memory and has no name."""
    if content is None:
        return None
    if sys.platform == "linux":
        descriptor = os.memfd_create("tls")
        files.callback(os.close, descriptor)
        path = f"/proc/self/fd/{descriptor}"
    else:
        descriptor, path = tempfile.mkstemp()
        files.callback(os.unlink, path)
        files.callback(os.close, descriptor)
    os.write(descriptor, content)
    return path
