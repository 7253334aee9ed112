"""Makes and ends holds on the members. The hub remembers none, so any replica can end one."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

import structlog
from msgspec.structs import replace

from gpu_inventory.api.calls import Call, Refusal
from gpu_inventory.api.fit_bodies import FitAnswer, Holds
from gpu_inventory.api.merge import may_fit
from gpu_inventory.api.teams import for_team
from gpu_inventory.config.settings import Team
from gpu_inventory.core.basics.errors import Forbidden, listing
from gpu_inventory.core.basics.reasons import Reason
from gpu_inventory.fleet.tasks import Detached, stop_tasks
from gpu_inventory.hub.directory import Share
from gpu_inventory.hub.fits import MembersFit, body_for
from gpu_inventory.hub.inquiry import passed_on
from gpu_inventory.hub.member import FIT_SECONDS, Member
from gpu_inventory.kube import clock
from gpu_inventory.remote.errors import RemoteError

_HOLD_SECONDS = 5.0
"""A member may have to write its store."""
_LATE_SECONDS = 60.0
_WORTH_RETRYING = (429, 503)

log = structlog.get_logger()


class MemberHolds:
    def __init__(self) -> None:
        self.detached = Detached()

    async def make(self, fit: MembersFit, team: Team | None) -> FitAnswer | None:
        """One member at a time, best first. Returns the answer of the one that has granted it."""
        for share, answer in fit.best_first():
            if not may_fit(answer.contexts[0]):
                break
            parameters = (for_team(team),) if team else ()
            call = Call("POST", "/v1/holds", parameters, body_for(share, fit.fields))
            if granted := await self._try(fit, share, call):
                return granted
        for member, refusal in fit.inquiry.refusals.items():
            if refusal.status in _WORTH_RETRYING:
                raise passed_on(member, refusal)
        fit.inquiry.raise_if_all_refused()
        return None

    def undo(self, member: Member, answer: FitAnswer) -> None:
        """If this fails too, the hold is left to expire."""

        async def end(hold_id: str) -> None:
            with suppress(RemoteError, Refusal):
                await _end(member, hold_id)

        if answer.hold:
            log.info("unclaimed hold is ended", member=member.name, hold=answer.hold.id)
            self.detached.start(end(answer.hold.id))

    async def _try(self, fit: MembersFit, share: Share, call: Call) -> FitAnswer | None:
        member, sent_at = share.member, clock.now()
        try:
            async with asyncio.timeout(_HOLD_SECONDS):
                asking = member.ask(call, FitAnswer, _LATE_SECONDS)
                answer = await self.detached.finish(asking, lambda late: self.undo(member, late))
        except TimeoutError:
            late = f"it did not answer within {_HOLD_SECONDS:g} s"
            fit.excuse(share, RemoteError("unreachable", late))
            return None
        except (RemoteError, Refusal) as error:
            fit.excuse(share, error)
            return None
        member.poll_soon()
        if not fit.take(share, answer) or not answer.hold:
            self.undo(member, answer)
            return None
        if clock.now() - sent_at > max(fit.fields.get("hold_seconds", _LATE_SECONDS), 1):
            fit.excuse(share, RemoteError("unreachable", "its hold ended before it was heard of"))
            return None
        answer.hold = replace(answer.hold, context=answer.contexts[0].name)
        return answer


async def release(members: Iterable[Member], hold_id: str, team: Team | None) -> None:
    """It asks every member whose hold that is, and goes by the first that knows."""

    async def look(member: Member) -> tuple[Member, Holds | None]:
        with suppress(RemoteError, Refusal):
            return member, await member.ask(Call("GET", "/v1/holds"), Holds, FIT_SECONDS)
        return member, None

    looking, silent = [asyncio.create_task(look(member)) for member in members], []
    try:
        for next_answer in asyncio.as_completed(looking):
            member, listed = await next_answer
            if not listed or any(each.reason == Reason.HOLDS_STORE for each in listed.warnings):
                silent.append(member.name)
            for hold in listed.holds if listed else ():
                if hold.id == hold_id and member.name_for(hold.context):
                    if team and hold.team != team.name:
                        raise Forbidden(f"that hold is not one of the team {team.name}")
                    await _end_for_a_caller(member, hold_id)
                    return
    finally:
        await stop_tasks(looking)
    if silent:
        detail = f"no member that answers has that hold, but {listing(silent, 5)} may; ask again"
        raise Refusal(503, detail, {"Retry-After": "5"})


async def _end(member: Member, hold_id: str) -> None:
    await member.send(Call("DELETE", f"/v1/holds/{hold_id}"), _HOLD_SECONDS)
    member.poll_soon()


async def _end_for_a_caller(member: Member, hold_id: str) -> None:
    try:
        await _end(member, hold_id)
    except Refusal as refusal:
        raise passed_on(member, refusal) from None
    except RemoteError:
        detail = f"the member {member.name} has that hold, and did not answer; ask again"
        raise Refusal(503, detail, {"Retry-After": "1"}) from None
