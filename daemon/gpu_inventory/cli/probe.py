"""A health check for inside the container, where there is no curl. Exits 0 if the daemon is well.

It takes the port from GPU_INVENTORY_LISTEN, and the probe's name from its argument.
"""

import http.client
import os
import ssl
import sys
from contextlib import closing, suppress


def answers(probe: str) -> bool:
    address = "127.0.0.1:" + (os.environ.get("GPU_INVENTORY_LISTEN") or "19400").rpartition(":")[2]
    # The certificate is for the daemon's public name, and nothing secret is sent or read.
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    for connection in (
        http.client.HTTPConnection(address, timeout=2),
        http.client.HTTPSConnection(address, timeout=2, context=tls),
    ):
        with closing(connection), suppress(OSError, http.client.HTTPException):
            connection.request("GET", f"/-/{probe}")
            return connection.getresponse().status == 200
    return False


if __name__ == "__main__":
    sys.exit(not answers(sys.argv[1] if len(sys.argv) > 1 else "healthy"))
