"""`submit` of a one-role Job, against a bare `kubectl create`, on a real API server."""

import itertools
import json
import statistics

from benchmarks.fits import compare
from benchmarks.measure import timed, until_live
from tests.support.control_plane import ControlPlane
from tests.support.daemons import command, spawn, write_config
from tests.support.objects import job, node
from tests.support.programs import run as run_program
from tests.support.racing import with_kubectl


def run(folder):
    with ControlPlane(folder / "plane") as plane:
        plane.create(*(node(f"n{i}") for i in range(50)))
        config, numbers = write_config(folder, {"a": plane.context()}), itertools.count()
        kubeconfig = folder / "kubeconfig"

        def median(action):
            jobs = (json.dumps(job(f"j{next(numbers)}", 2)) for _ in range(15))
            return statistics.median(timed(action, manifest) for manifest in jobs)

        def bare(manifest):
            run_program("kubectl", "--kubeconfig", kubeconfig, "create", "-f", "-", input=manifest)

        def submit(manifest):
            environment = with_kubectl() | {"KUBECONFIG": str(kubeconfig)}
            command(
                "submit", "-f", "-", "--server", daemon.url, stdin=manifest, environment=environment
            )

        with spawn(folder, "serve", "--config", config) as daemon:
            until_live(daemon)
            compare("submit against kubectl create", lambda: median(bare), lambda: median(submit))
