"""From an exception of the network, or a refusal by the server, to a cause and a remedy."""

import os
import ssl
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

import aiohttp

from gpu_inventory.core.basics.status import ErrorReason
from gpu_inventory.kube.errors import ClusterError

_MOST_RETRY_AFTER_SECONDS = 300


def explain(error: Exception, host: str, *, is_proxied: bool) -> ClusterError | None:
    """None if the network is not at fault. aiohttp's own texts can hold passwords and headers."""
    from aiohttp_socks import ProxyConnectionError, ProxyError, ProxyTimeoutError

    where = f"{host} through its proxy" if is_proxied else host
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        error = error.certificate_error
    reason: ErrorReason = "unreachable"
    match error:
        case ssl.SSLCertVerificationError():
            reason = "tls"
            detail = f"the certificate of {where} is not trusted ({error.verify_message}); "
            detail += "check the kubeconfig's certificate-authority and tls-server-name"
        case ssl.SSLError():
            reason = "tls"
            detail = f"TLS with {where} failed; check the server's URL and the client certificate"
        case TimeoutError() | ProxyTimeoutError():
            detail = f"{where} did not answer in time; check the network and the control plane"
        case aiohttp.ClientHttpProxyError():
            detail = f"the proxy answered {error.status} for {host}; check its URL and password"
        case aiohttp.ClientConnectorDNSError():
            detail = f"cannot resolve {where}; check the server's name, DNS and any VPN"
        case aiohttp.ClientConnectorError() | ProxyConnectionError() | ProxyError():
            number = getattr(error, "errno", None)
            why = f" ({os.strerror(number).lower()})" if number else ""
            detail = f"cannot connect to {where}{why}; check that the cluster is up and reachable"
        case aiohttp.ClientResponseError() | aiohttp.InvalidURL():
            reason = "protocol"
            detail = f"{where} does not speak HTTP; check the server's and proxy's URLs"
        case aiohttp.ClientError() | OSError():
            detail = f"the connection to {where} broke; check the network and the control plane"
        case ValueError():
            reason, detail = "config", "a URL or an impersonated name is malformed; mend it"
        case _:
            return None
    return ClusterError(reason, detail)


def refusal(code: int, said: str, *, host: str, remedy: str, retry_after: str) -> ClusterError:
    """`said` is the server's message, and `remedy` what to do about refused credentials."""
    reason: ErrorReason = "unreachable" if code in (502, 503, 504) else "protocol"
    detail = f"{host} answered {code}: " + (said or "no status; is a proxy in the way?")
    if code == 401:
        reason, detail = "unauthorized", f"{host} refused the credentials; {remedy}"
    elif code == 403:
        reason = "forbidden"
        detail = f"{said or detail}; `gpu-inventory check` prints the rule to add"
    elif code == 429:
        reason = "throttled"
        detail = f"{host} asks us to slow down; check its load and flow control"
    asks_to_wait = bool(retry_after) and (code == 429 or code >= 500)
    return ClusterError(
        reason,
        detail,
        status=code,
        retry_after_seconds=_seconds(retry_after) if asks_to_wait else None,
    )


def _seconds(retry_after: str) -> float:
    seconds = 0.0
    with suppress(ValueError, OverflowError):
        seconds = (
            int(retry_after)
            if retry_after.isdigit()
            else parsedate_to_datetime(retry_after).timestamp() - time.time()
        )
    return max(0, min(seconds, _MOST_RETRY_AFTER_SECONDS))
