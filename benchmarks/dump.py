"""`status --file` on a JSON dump of over 1 GB."""

import json
import os
import subprocess
import time

from benchmarks import workload
from benchmarks.measure import report
from benchmarks.simulator import json_templates
from tests.support.daemons import COMMAND

NODES = 5000


def run(folder):
    with (folder / "dump").open("wb") as file:
        file.write(b'{"apiVersion": "v1", "items": [')
        for index, (*_, content) in enumerate(workload.population(json_templates(folder), NODES)):
            file.write(b",\n" * bool(index) + content)
        file.write(b'], "kind": "List"}')
    started = time.perf_counter()
    arguments = [COMMAND, "status", "-o", "json", "--file", folder / "dump"]
    process = subprocess.Popen(arguments, stdout=subprocess.PIPE)
    assert json.load(process.stdout)["totals"][0]["used"] == NODES * workload.GPU_PODS_PER_NODE
    report("a dump of 5,000 nodes and 150,000 pods", (folder / "dump").stat().st_size / 1e9, "GB")
    report("time", time.perf_counter() - started, "s")
    report("peak memory", os.wait4(process.pid, 0)[2].ru_maxrss / 1024, "MiB")
