"""Runs a script with real SkyPilot, beside this package and none of its dependencies."""

import json
import os

from tests.support.programs import ROOT, require, run
from tools.install import OLD_SKYPILOT_DIR

# Runs before the script: nothing may leave this machine.
PRELUDE = """
import sys
def only_loopback(event, arguments):
    host = arguments[0] if event == "socket.getaddrinfo" else None
    if event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    if host not in (None, "127.0.0.1", "localhost", "::1"):
        raise OSError(f"refused: {host}")
sys.addaudithook(only_loopback)
"""


def run_skypilot(home, kubeconfig, script, installed=OLD_SKYPILOT_DIR, **variables):
    """Returns the JSON on the script's last line."""
    require((installed / ".done").exists(), "SkyPilot")
    environment = {
        "PATH": f"{installed / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(home),
        "KUBECONFIG": str(kubeconfig),
        "PYTHONPATH": str(ROOT / "daemon"),
        "SKYPILOT_DISABLE_USAGE_COLLECTION": "1",
    }
    python = installed / "bin/python"
    result = run(python, "-c", PRELUDE + script, env=environment | variables, cwd=home)
    return json.loads(result.stdout.splitlines()[-1])
