"""A real Prometheus, filled with the past."""

import subprocess
import urllib.request
from contextlib import contextmanager, suppress

from gpu_inventory.core.basics.text import quoted
from tests.support.programs import program, reserve_port, run, wait_until


def series(name, labels, start, end, value, every=60):
    """OpenMetrics lines. `value` may be a function of the time, which returns None for a gap."""
    written = ",".join(f"{key}={quoted(text)}" for key, text in labels.items())
    values = ((value(at) if callable(value) else value, at) for at in range(start, end, every))
    return "".join(f"{name}{{{written}}} {v} {at}\n" for v, at in values if v is not None)


@contextmanager
def prometheus(folder, texts):
    """Yields its process, which has `url`."""
    with (folder / "past.txt").open("w") as file:
        file.writelines([*texts, "# EOF\n"])
    flags = ("--max-block-duration=744h", "openmetrics", folder / "past.txt", folder / "data")
    run("promtool", "tsdb", "create-blocks-from", "--quiet", *flags)
    (folder / "prometheus.yaml").write_text("{}")
    address = f"127.0.0.1:{reserve_port()}"
    command = [program("prometheus"), "--config.file=prometheus.yaml"]
    command += [f"--web.listen-address={address}", "--storage.tsdb.retention.time=20y"]

    def is_ready():
        with suppress(OSError), urllib.request.urlopen(f"http://{address}/-/ready"):
            return True

    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(is_ready)
            process.url = f"http://{address}"
            yield process
        finally:
            process.kill()
