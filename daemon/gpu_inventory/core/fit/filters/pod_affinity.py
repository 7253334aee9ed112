"""Required pod affinity: only near pods that match all its terms."""

from gpu_inventory.core.fit.filters.base import Filter, Job, only
from gpu_inventory.core.fit.filters.neighbours import bound_pods, domains_of, term_matches
from gpu_inventory.core.fit.reasons import Reason
from gpu_inventory.core.fit.rules import Together
from gpu_inventory.core.records import Requirement

REASON = Reason(
    "pod_affinity",
    "is not near the pods that it needs",
    "are not near the pods that it needs",
    "not near the pods it needs",
)


def prepare(job: Job) -> Filter | None:
    snapshot, terms = job.snapshot, job.pod_set.attracts
    if not terms:
        return None
    present = bound_pods(snapshot, terms)
    domains = {
        term.topology_key: domains_of(snapshot, present, term.topology_key) for term in terms
    }
    feeders = job.sets_where(
        lambda other: all(term_matches(snapshot, t, other.home, other.labels) for t in terms)
    )
    # The first pod of a set that attracts itself may go anywhere, but only if no pod matches yet.
    if not feeders or (feeders == {job.index} and any(domains.values())):
        near = [Requirement(key, "In", tuple(values)) for key, values in domains.items()]
        return only(REASON, snapshot.select(near))
    rules = [Together(key, feeders, dict.fromkeys(values, 1)) for key, values in domains.items()]
    return only(REASON, snapshot.select([Requirement(key, "Exists") for key in domains]), rules)
