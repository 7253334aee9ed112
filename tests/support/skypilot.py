"""Runs a script with real SkyPilot, beside this package and none of its dependencies."""

import json
import os

from tests.support.programs import ROOT, require, run
from tools.install import SKYPILOT_DIR

# Runs before the script: nothing may leave this machine.
PRELUDE = """
import sys
def only_loopback(event, arguments):
    host = arguments[1][0] if event == "socket.connect" and isinstance(arguments[1], tuple) else None
    host = arguments[0] if event == "socket.getaddrinfo" else host
    if host not in (None, "127.0.0.1", "localhost", "::1"):
        raise OSError(f"refused: {host}")
sys.addaudithook(only_loopback)
"""


def skypilot_command(home, kubeconfig, script):
    """The command and its environment."""
    require((SKYPILOT_DIR / ".done").exists(), "SkyPilot")
    environment = {
        "PATH": f"{SKYPILOT_DIR / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(home),
        "KUBECONFIG": str(kubeconfig),
        "PYTHONPATH": str(ROOT / "daemon"),
        "SKYPILOT_DISABLE_USAGE_COLLECTION": "1",
    }
    return [str(SKYPILOT_DIR / "bin/python"), "-c", PRELUDE + script], environment


def run_skypilot(home, kubeconfig, script, **variables):
    """Returns the JSON on the script's last line."""
    arguments, environment = skypilot_command(home, kubeconfig, script)
    return json.loads(
        run(*arguments, env=environment | variables, cwd=home).stdout.splitlines()[-1]
    )
