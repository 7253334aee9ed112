"""Eight racing `submit`s fill two real clusters of 300 nodes, and strand nothing."""

from benchmarks.measure import report
from tests.support.racing import race

NODES = 300


def run(folder):
    printed = race(folder, nodes=NODES, workers=8, jobs_each=14, most_replicas=24)
    created = [each for each in printed if each["created"]]
    report("jobs submitted", len(printed))
    report("jobs created, none stranded", len(created))
    report("their pods", sum(each["pods"] for each in created))
    report(f"their GPUs, of {2 * 8 * NODES}", sum(each["gpus"] for each in created))
    report("jobs that one cluster refused by policy", sum(bool(e["refused"]) for e in printed))
    assert created and any(each["refused"] for each in created)
