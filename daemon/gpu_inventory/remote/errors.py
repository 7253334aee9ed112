"""Why a service gave no answer that can be used."""

import os
import socket
import ssl

from gpu_inventory.core.basics.status import ErrorReason


class RemoteError(Exception):
    """The detail has a cause and a remedy, and never a secret."""

    def __init__(self, reason: ErrorReason, detail: str) -> None:
        super().__init__(detail)
        self.reason: ErrorReason = reason


def too_large_answer(where: str, most_bytes: int) -> RemoteError:
    return RemoteError("protocol", f"{where} answered with over {most_bytes >> 20} MiB")


def network_error(error: BaseException, where: str) -> RemoteError:
    """The libraries' own texts can hold headers, and whatever the other side has sent."""
    error = getattr(error, "certificate_error", error)
    if isinstance(error, ssl.SSLCertVerificationError):
        detail = f"the certificate of {where} is not trusted ({error.verify_message})"
        return RemoteError("tls", f"{detail}; give its CA in ca_file")
    if isinstance(error, ssl.SSLError):
        return RemoteError("tls", f"TLS with {where} failed; check the url's scheme and port")
    if isinstance(error, TimeoutError):
        return RemoteError("unreachable", f"{where} did not answer in time")
    number = getattr(error, "errno", None) or 0
    cause = os.strerror(number).lower() if number > 0 else "the connection broke"
    if isinstance(getattr(error, "os_error", error), socket.gaierror):
        cause = "its name is not known"
    remedy = "check the url, and that it runs"
    return RemoteError("unreachable", f"no answer from {where} ({cause}); {remedy}")
