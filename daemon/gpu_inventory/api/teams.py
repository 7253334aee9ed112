"""What a team may ask, and what it sees of an answer. A body that is not listed here is refused."""

from collections.abc import Callable, Collection
from typing import Any, TypeVar, cast

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from gpu_inventory.api import bodies, fit_bodies
from gpu_inventory.api.calls import Call
from gpu_inventory.api.held_up import held_by
from gpu_inventory.api.queries import check_globs
from gpu_inventory.api.questions import Question
from gpu_inventory.api.usage import OTHER
from gpu_inventory.api.waiting_bodies import Explanation, OtherJob, WaitingJobs, Why
from gpu_inventory.config.settings import Team
from gpu_inventory.core.basics.errors import Forbidden, InputError, listing
from gpu_inventory.core.basics.reasons import Reason
from gpu_inventory.core.basics.records import Kind, Notice

T = TypeVar("T")

FOR_TEAM = "for_team"

_WITHHELD = "the server's message is withheld from teams"
_MAY_NAME_OTHERS = {
    Reason.SCHEDULER_DISAGREES,
    Reason.KUBELET_REFUSES,
    Reason.UNREADABLE_OBJECT,
    Reason.NOT_LIVE,
    Reason.HOLDS_STORE,
    Reason.NO_READINGS,
    Reason.MEMBER_UNREACHABLE,
    Reason.MEMBER_REFUSED,
}
"""Their details quote a server, or name any object."""


def for_team(team: Team) -> tuple[str, str]:
    """The parameter with which a hub has a member answer as for that team's token."""
    return FOR_TEAM, msgspec.json.encode(replace(team, token_file="-")).decode()


def acting_team(call: Call, own: Team | None) -> tuple[Call, Team | None]:
    """The call without `for_team`, and the team whose limits apply to it."""
    given = [text for name, text in call.parameters if name == FOR_TEAM]
    if not given:
        return call, own
    if own:
        raise Forbidden("a team's token cannot ask for another team")
    try:
        (team,) = (msgspec.json.decode(text, type=Team) for text in given)
    except (ValueError, msgspec.DecodeError):
        raise InputError("only a hub sends this; leave it out", FOR_TEAM) from None
    check_globs(team.namespaces, FOR_TEAM)
    rest = tuple(pair for pair in call.parameters if pair[0] != FOR_TEAM)
    return replace(call, parameters=rest), team


def check_question(team: Team, question: Question) -> None:
    workload = question.workload
    named = [pod_set.namespace for pod_set in workload.pod_sets]
    named += filter(None, (document.namespace for document in workload.all_documents))
    if not all(map(team.owns, named)):
        raise Forbidden(
            f"name one of the team {team.name}'s namespaces: {listing(team.namespaces)}"
        )


class TeamView:
    def __init__(self, team: Team, own_holds: Collection[str] = ()) -> None:
        self._team, self._own_hold_ids = team, own_holds

    def __call__(self, body: T) -> T:
        views: dict[type, Callable[[Any], Any]] = {
            bodies.ContextEntry: self._context,
            bodies.Inventory: self._inventory,
            bodies.Nodes: replace,
            bodies.Domains: replace,
            # These are narrowed before they are paged or summed: see `Route.for_team`.
            bodies.Pods: replace,
            bodies.Usage: replace,
            bodies.Idle: replace,
            bodies.Queues: replace,
            WaitingJobs: replace,
            Why: lambda b: replace(b, waiting=list(map(self._explanation, b.waiting))),
            bodies.Namespaces: self._namespaces,
            fit_bodies.Holds: self._own_holds,
            fit_bodies.FitAnswer: lambda b: replace(b, contexts=list(map(self, b.contexts))),
            fit_bodies.ContextFit: self._fit,
        }
        if type(body) not in views:
            raise Forbidden("this route is not open to a team's token")
        seen = views[type(body)](body)
        seen.warnings = list(dict.fromkeys(map(_notice, seen.warnings)))
        return cast(T, seen)

    def _inventory(self, body: bodies.Inventory) -> bodies.Inventory:
        own = bodies.OwnTeam(self._team.name, self._team.namespaces, self._team.max_held)
        return replace(body, contexts=list(map(self, body.contexts)), team=own)

    def _context(self, entry: bodies.ContextEntry) -> bodies.ContextEntry:
        return replace(entry, error=entry.error and replace(entry.error, detail=_WITHHELD))

    def _namespaces(self, body: bodies.Namespaces) -> bodies.Namespaces:
        own, others = [], dict[tuple[str, str, Kind], bodies.NamespaceEntry]()
        for entry in body.namespaces:
            if self._team.owns(entry.namespace):
                own.append(entry)
                continue
            label = UNSET if entry.label_value is UNSET else OTHER
            none = replace(entry, namespace=OTHER, used=0, label_value=label)
            others.setdefault((entry.context, entry.model, entry.kind), none).used += entry.used
        return replace(body, namespaces=[*own, *others.values()])

    def _explanation(self, body: Explanation) -> Explanation:
        def seen(jobs: list[OtherJob]) -> list[OtherJob]:
            return [
                job
                if self._team.owns(job.namespace)
                else OtherJob(OTHER, OTHER, OTHER, job.devices)
                for job in jobs
            ]

        return replace(body, before=seen(body.before), in_the_way=seen(body.in_the_way))

    def _own_holds(self, body: fit_bodies.Holds) -> fit_bodies.Holds:
        name = self._team.name
        return replace(
            body,
            holds=[hold for hold in body.holds if hold.team == name],
            waiting=[
                each if each.team == name else replace(each, namespace=OTHER, team=OTHER)
                for each in body.waiting
            ],
        )

    def _fit(self, body: fit_bodies.ContextFit) -> fit_bodies.ContextFit:
        return replace(
            body,
            in_the_way=[
                pod if self._team.owns(pod.namespace) else replace(pod, namespace=OTHER, name=OTHER)
                for pod in body.in_the_way
            ],
            lacks=[
                held_by([i for i in lack.holds if i in self._own_hold_ids]) if lack.holds else lack
                for lack in body.lacks
            ],
        )


def _notice(notice: Notice) -> Notice:
    if notice.reason in _MAY_NAME_OTHERS:
        return Notice(
            notice.reason,
            f"{Reason[notice.reason.upper()].meaning} The details are withheld from teams.",
        )
    return notice
