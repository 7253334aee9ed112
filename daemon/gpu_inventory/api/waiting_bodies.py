"""The shapes of the answers about jobs that wait."""

from typing import Any

from msgspec import Struct

from gpu_inventory.api.bodies import Listing, Page
from gpu_inventory.core.waiting.jobs import Stage


class WaitingJob(Struct, kw_only=True):
    """`stuck` is null for the pods of another `scheduler`; `queue` is then the one they name."""

    context: str
    namespace: str
    kind: str
    name: str
    since: str | None
    accelerators: dict[str, int]
    stage: Stage
    stuck: bool | None
    detail: str
    queue: str | None
    position: int | None
    ahead: int | None
    starts_by: str | None
    scheduler: str | None


class WaitingJobs(Page):
    waiting: list[WaitingJob]


class OtherJob(Struct):
    """`ends_by` follows from its declared time limit."""

    namespace: str
    kind: str
    name: str
    devices: int
    ends_by: str | None = None


class Explanation(Struct):
    """`before` and `in_the_way` have the first ten at most.

    `manifest` has the job's requests, selectors and tolerations, for a fit in other contexts.
    """

    job: WaitingJob
    advice: str
    before: list[OtherJob]
    in_the_way: list[OtherJob]
    more_in_the_way: int
    manifest: dict[str, Any] | None


class RunningJob(Struct):
    context: str
    namespace: str
    kind: str
    name: str
    pods: int
    nodes: list[str]


class Why(Listing):
    """`nearest` has `NAMESPACE/NAME` of similar jobs, where none has the name."""

    waiting: list[Explanation]
    running: list[RunningJob]
    nearest: list[str]
