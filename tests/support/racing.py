"""Racing `submit`s over two real clusters, of which one refuses some jobs by policy."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from tests.support.control_plane import ControlPlane
from tests.support.daemons import command, spawn, states, write_config
from tests.support.objects import job, node
from tests.support.programs import program, wait_until

_ADMISSION = "/apis/admissionregistration.k8s.io/v1"
REFUSAL = "pods must not be marked risky"


def refuse_risky_pods(plane):
    rule = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "operations": ["CREATE"],
        "resources": ["pods"],
    }
    check = {"expression": "!has(object.spec.subdomain)", "message": REFUSAL}
    named = {"metadata": {"name": "risky"}}
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [check]}
    binding = {"policyName": "risky", "validationActions": ["Deny"]}
    plane.call("POST", f"{_ADMISSION}/validatingadmissionpolicies", named | {"spec": policy})
    plane.call("POST", f"{_ADMISSION}/validatingadmissionpolicybindings", named | {"spec": binding})
    probe = named | job("probe", 1, subdomain="risky")["spec"]["template"] | named
    path = "/api/v1/namespaces/default/pods?dryRun=All"
    wait_until(lambda: REFUSAL.encode() in plane.send("POST", path, probe)[1])


def with_kubectl():
    return {"PATH": str(program("kubectl")).removesuffix("/kubectl")}


def race(folder, *, nodes, workers, jobs_each, most_replicas):
    """Returns what each `submit` printed, once every pod of every job has a node."""
    with ExitStack() as stack:
        planes = {name: stack.enter_context(ControlPlane(folder / name)) for name in "ab"}
        for name, plane in planes.items():
            plane.create(*(node(f"{name}{i:03}") for i in range(nodes)))
            plane.start_scheduler()
            plane.start_job_controller()
        refuse_risky_pods(planes["a"])
        config = write_config(folder, {name: plane.context() for name, plane in planes.items()})
        daemon = stack.enter_context(spawn(folder, "serve", "--config", config))
        wait_until(lambda: set(states(daemon.client).values()) == {"live"})
        submit = ("submit", "-f", "-", "-o", "json", "--server", daemon.url)
        environment = with_kubectl() | {"KUBECONFIG": str(folder / "kubeconfig")}

        def work(seed):
            rng, printed = random.Random(seed), []
            for number in range(jobs_each):
                replicas, gpus = rng.randint(1, most_replicas), rng.choice([1, 2, 4, 8, 8])
                risky = {"subdomain": "risky"} if (seed + number) % 3 == 0 else {}
                manifest = json.dumps(job(f"j{seed}-{number}", replicas, gpus, **risky))
                done = command(*submit, code=None, stdin=manifest, environment=environment)
                assert done.returncode in (0, 1, 3) and done.stdout, done.stderr
                printed.append(
                    json.loads(done.stdout) | {"pods": replicas, "gpus": replicas * gpus}
                )
            return printed

        with ThreadPoolExecutor(workers) as pool:
            printed = [each for some in pool.map(work, range(workers)) for each in some]

        def bound():
            pods = (pod for plane in planes.values() for pod in plane.items("/api/v1/pods"))
            return sum("nodeName" in pod["spec"] for pod in pods)

        created = sum(each["pods"] for each in printed if each["created"])
        wait_until(lambda: bound() == created, 90, "a job is stranded")
        wait_until(lambda: not daemon.client.holds()["holds"], 30, "a hold is left")
        return printed
