"""The freshness protocol on virtual time, for faults that a real server cannot be made to have."""

import asyncio
import itertools
from contextlib import asynccontextmanager
from itertools import pairwise

import pytest

from gpu_inventory.core.resources.pods import PODS
from gpu_inventory.fleet.reflector import Hooks, Reflector
from gpu_inventory.kube.connection import Connection
from gpu_inventory.kube.endpoint import Probed
from gpu_inventory.kube.errors import ClusterError
from gpu_inventory.kube.limiter import Limiter
from gpu_inventory.kube.target import Target
from gpu_inventory.kube.watcher import AUDIT_SECONDS, WatchEnv, Watcher
from tests.support.objects import ledger_of, pod
from tests.support.virtual_time import run_virtual

STALE_AFTER = 15


def now():
    return asyncio.get_running_loop().time()


class Server:
    """An endpoint that behaves as kube-apiserver was seen to, until a test sets a fault."""

    def __init__(self):
        self.connection = Connection(Target(server="http://127.0.0.1"), Limiter(1))
        self.version, self.pods, self.events, self.probed_at = 10, {}, [], []
        self.error = self.watch_error = self.ends_after = self.uid = None
        self.bookmarks, self.list_seconds, self.tick_seconds = True, 0.1, 0.1

    def add(self, name, *, tell=True):
        self.version += 1
        self.pods[name] = pod(name, "n")
        self.pods[name]["metadata"] |= {"resourceVersion": str(self.version), "uid": self.uid}
        self.events += [(self.version, self.pods[name])] * tell

    async def probe(self, timeout_seconds, key=""):
        self.probed_at.append(now())
        await asyncio.sleep(0.01)
        if self.error:
            raise self.error
        return Probed(self.version, self.pods.get(key.partition("/")[2]))

    async def probe_any(self, timeout_seconds):
        return await self.probe(timeout_seconds, f"default/{next(iter(self.pods), '')}")

    async def page(self, token, on_item, on_token, before):
        version, items = self.version, list(self.pods.values())
        await asyncio.sleep(self.list_seconds)
        for raw in items:
            on_item(raw)
        return version, ""

    async def watch(self, version, seconds, deadline_seconds, on_open, on_event):
        if error := self.error or self.watch_error:
            raise error
        on_open()
        start, ends_at, owes_bookmark = (
            version,
            now() + (self.ends_after or seconds),
            self.bookmarks,
        )
        while now() < ends_at:
            for at, raw in [event for event in self.events[-50:] if event[0] > version]:
                version = at
                on_event({"type": "ADDED", "object": raw})
            if owes_bookmark and not self.ends_after and now() >= ends_at - 2:
                owes_bookmark = False
                if version > start:
                    on_event(
                        {
                            "type": "BOOKMARK",
                            "object": {"metadata": {"resourceVersion": str(version)}},
                        }
                    )
            await asyncio.sleep(self.tick_seconds)


@asynccontextmanager
async def watching(server, stale_after=STALE_AFTER):
    ledger = ledger_of()
    watcher = Reflector("c", PODS, ledger, Hooks())
    env = WatchEnv(stale_after_seconds=stale_after, limiter=Limiter(1), now=now)
    watcher.names = lambda: {key.partition("/")[2] for key in ledger.pods.records}
    watcher.is_live = lambda: (
        watcher.confirmed_at is not None and now() - watcher.confirmed_at <= stale_after
    )
    source = Watcher(server, watcher, env)
    watcher.distrust = source.distrust
    task = asyncio.create_task(source.run())
    await asyncio.sleep(1)
    try:
        yield watcher
    finally:
        task.cancel()
        await asyncio.wait([task])


async def observe(watcher, server, seconds, change_every=None):
    """Whether it was live, at each quarter of a second."""
    seen, next_change = set(), now()
    for _ in range(int(seconds * 4)):
        if change_every and now() >= next_change:
            server.add(f"p{server.version}")
            next_change = now() + change_every
        await asyncio.sleep(0.25)
        seen.add(watcher.is_live())
    return seen


def virtual(test):
    def run(argument):
        run_virtual(test(Server(), argument))

    return run if test.__code__.co_argcount == 2 else lambda: run_virtual(test(Server()))


@pytest.mark.parametrize("argument", [None, 0.25, 2, 4, 5, 7, 11])
@virtual
async def test_a_healthy_cluster_stays_live_however_often_it_changes(server, change_every):
    async with watching(server) as watcher:
        assert await observe(watcher, server, 600, change_every) == {True}
        assert watcher.names() == set(server.pods)
        assert not watcher.counters.relists


@pytest.mark.parametrize(
    "argument",
    [
        {"ends_after": 1},
        {"bookmarks": False},
        {"watch_error": ClusterError("protocol", "x", status=500)},
    ],
)
@virtual
async def test_watches_that_prove_nothing_let_the_view_age(server, fault):
    async with watching(server) as watcher:
        healthy = dict(vars(server))
        vars(server).update(fault)
        await observe(watcher, server, 2 * STALE_AFTER, 0.5)
        assert await observe(watcher, server, 100, 0.5) == {False}
        vars(server).update({key: healthy[key] for key in fault})
        await observe(watcher, server, 20, 0.5)
        assert watcher.is_live()
        assert watcher.names() == set(server.pods)


@virtual
async def test_silence_during_our_own_stall_confirms_nothing(server):
    async with watching(server) as watcher:
        before = watcher.confirmed_at
        asyncio.get_running_loop().stall(5)
        await asyncio.sleep(1)
        assert watcher.confirmed_at == before


@virtual
async def test_a_first_list_that_outlasts_the_limit_is_not_live_until_a_watch_confirms_it(server):
    server.list_seconds = 40
    async with watching(server, 30) as watcher:
        assert await observe(watcher, server, 43) == {False}
        await asyncio.sleep(2)
        assert watcher.is_live()


@virtual
async def test_retries_back_off_to_half_the_limit_and_honour_retry_after(server):
    server.error = ClusterError("unreachable", "x")
    async with watching(server):
        await asyncio.sleep(200)
        gaps = [b - a for a, b in pairwise(server.probed_at)]
        assert 0.8 <= gaps[0] <= 1.7
        assert all(3.7 < gap < 7.6 for gap in gaps[3:])
        assert len(set(gaps)) > 10
        server.error, server.probed_at = (
            ClusterError("throttled", "x", status=429, retry_after_seconds=40),
            [],
        )
        await asyncio.sleep(200)
        assert min(b - a for a, b in pairwise(server.probed_at)) >= 40


@virtual
async def test_the_periodic_relist_finds_drift_and_never_takes_the_view_back(server):
    async with watching(server) as watcher:
        server.add("seen")
        server.add("missed", tell=False)
        server.list_seconds = 60
        for second in range(int(1.3 * AUDIT_SECONDS)):
            server.add(f"p{second}")
            await asyncio.sleep(1)
            assert watcher.is_live()
            assert len(watcher.names() - {"missed", "seen"}) == second + 1
        assert "missed" in watcher.names()
        assert (watcher.counters.drift, watcher.counters.relists) == (1, {"periodic": 1})


@virtual
async def test_a_right_to_list_without_one_to_watch_is_not_used_to_poll(server):
    server.watch_error = ClusterError("forbidden", "x", status=403)
    async with watching(server) as watcher:
        await asyncio.sleep(300)
        assert (watcher.is_forbidden, watcher.counters.relists) == (True, {})


@virtual
async def test_stuck_work_gives_up_its_slot_and_moving_work_keeps_it(server):
    async def work(slots, progress):
        async with slots.hold(progress):
            await asyncio.sleep(20)

    for progress, wait in ((lambda: 0, 2), (lambda: 1000 * now(), 20), (lambda: 20 * now(), 2)):
        slots, started = Limiter(1), now()
        first = asyncio.create_task(work(slots, progress))
        await asyncio.sleep(0)
        async with slots.hold():
            assert now() - started == pytest.approx(wait)
        await first


@pytest.mark.parametrize("argument", ["another uid", "gone", "changed", "was empty"])
@virtual
async def test_a_store_that_is_not_the_one_we_followed_is_noticed(server, difference):
    if difference != "was empty":
        server.add("p")
    async with watching(server) as watcher:
        await asyncio.sleep(20)
        server.version += 100
        if difference == "another uid":
            server.pods["p"]["metadata"]["uid"] = "other"
        elif difference == "gone":
            del server.pods["p"]
        else:
            server.add("p", tell=False)
        await asyncio.sleep(STALE_AFTER)
        assert watcher.counters.relists == {"diverged": 1}
        assert watcher.names() == set(server.pods)
        assert watcher.is_live()


@virtual
async def test_one_probe_that_is_a_little_behind_costs_nothing(server):
    server.add("p")
    async with watching(server) as watcher:
        probe, probes = server.probe, itertools.count()

        async def every_other_is_behind(*arguments):
            answer = await probe(*arguments)
            return answer._replace(version=answer.version - next(probes) % 2)

        server.probe = every_other_is_behind
        assert await observe(watcher, server, 100) == {True}
        assert (watcher.counters.relists, watcher.counters.errors) == ({}, {})


@virtual
async def test_a_server_without_bookmarks_is_named_as_the_cause(server):
    server.bookmarks = False
    async with watching(server) as watcher:
        await observe(watcher, server, 2 * STALE_AFTER, 0.5)
        assert "--watch-cache" in watcher.trouble.detail


@virtual
async def test_a_list_that_outlasts_its_token_says_what_to_do(server):
    async def page(token, *_):
        if token:
            raise ClusterError("protocol", "too old", status=410)
        return 10, "next"

    server.page = page
    async with watching(server) as watcher:
        await asyncio.sleep(5)
        assert "--etcd-compaction-interval" in watcher.trouble.detail


@virtual
async def test_a_watcher_that_is_told_to_distrust_lists_again_at_once(server):
    async with watching(server) as watcher:
        await asyncio.sleep(20)
        server.add("p", tell=False)
        watcher.distrust("went_back")
        await asyncio.sleep(0.5)
        assert (watcher.names(), watcher.counters.relists) == ({"p"}, {"went_back": 1})


@pytest.mark.parametrize("argument", [None, 0.25, 7])
@virtual
async def test_a_small_resource_is_watched_for_longer_and_stays_live(server, change_every):
    async with watching(server, 30) as watcher:
        assert await observe(watcher, server, 600, change_every) == {True}
        assert len(server.probed_at) in range(30, 33)


@virtual
async def test_a_proxy_that_ends_watches_after_15_s_gets_shorter_ones(server):
    watch = server.watch

    async def through_the_proxy(version, seconds, *more):
        server.ends_after = 15 if seconds > 15 else None
        await watch(version, seconds, *more)

    server.watch = through_the_proxy
    async with watching(server, 30) as watcher:
        assert await observe(watcher, server, 600, 2) == {True}


@pytest.mark.parametrize("argument", ["other", "p"])
@virtual
async def test_a_swap_to_a_busy_cluster_is_noticed_whatever_its_objects_are_called(server, prefix):
    for name in ("old", *(f"p{index}" for index in range(10))):
        server.add(name)
    async with watching(server) as watcher:
        await asyncio.sleep(20)
        old, watch, probe = server.pods, server.watch, server.probe
        server.pods, server.uid = {}, "of another cluster"
        has_moved = asyncio.Event()
        server.watch = lambda *arguments: has_moved.set() or watch(*arguments)

        async def keep_busy():
            await has_moved.wait()
            for index in range(1000):
                server.add(f"{prefix}{index % 10}")
                await asyncio.sleep(0.05)

        async def old_once_more(timeout_seconds, key=""):
            """The running watch and its probe stay with the old cluster."""
            server.probe = probe
            return Probed(server.version, old.get(key.partition("/")[2]))

        server.probe, busy = old_once_more, asyncio.create_task(keep_busy())
        await asyncio.sleep(STALE_AFTER)
        busy.cancel()
        assert (watcher.names(), watcher.counters.relists) == (set(server.pods), {"diverged": 1})
