"""A member's own metrics, under the hub's names for its contexts."""

import asyncio
import re
from collections.abc import Iterator

from gpu_inventory.api.calls import Call, Refusal
from gpu_inventory.core.basics.errors import InputError, suggest
from gpu_inventory.core.basics.text import quoted
from gpu_inventory.hub.directory import Share
from gpu_inventory.hub.members import Members
from gpu_inventory.kube import clock
from gpu_inventory.remote.errors import RemoteError

_SCRAPE_SECONDS = 9.0
"""Prometheus gives a scrape 10 s."""
_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_CONTEXT = re.compile(rf"(\w+\{{(?:\w+={_QUOTED},)*?context=)({_QUOTED})")
_LINE = re.compile(rf"# (?:HELP|TYPE) .*|\w+(?:\{{(?:\w+={_QUOTED},?)*+\}})? \S+")


async def member_metrics(members: Members, name: str) -> bytes:
    member = members.by_name.get(name)
    if member is None:
        known = filter(None, members.by_name)
        raise InputError(f"there is no such member; {suggest(name, known)}", "member")
    if not member.is_up(clock.now()):
        detail = member.trouble.detail if member.trouble else f"the member {name} is not heard"
        raise Refusal(502, detail)
    (share,) = [s for s in members.select().shares if s.member is member] or [Share(member, {})]
    try:
        text = await member.send(Call("GET", "/metrics"), _SCRAPE_SECONDS)
        return await asyncio.to_thread(lambda: "".join(_renamed(text, share)).encode())
    except (RemoteError, Refusal) as error:
        raise Refusal(502, f"the member {name}: {error}") from None


def _renamed(text: bytes, share: Share) -> Iterator[str]:
    """The series of contexts that the hub does not take from this member are left out."""
    names = {quoted(own): quoted(name) for own, name in share.names.items()}
    for line in filter(None, text.decode(errors="replace").split("\n")):
        if not _LINE.fullmatch(line):
            raise RemoteError("protocol", "its metrics are not in Prometheus's format")
        if not (found := _CONTEXT.match(line)):
            yield f"{line}\n"
        elif found[2] in names:
            yield f"{found[1]}{names[found[2]]}{line[found.end() :]}\n"
