"""Loads from the simulated API server. Its own CPU is reported, to show that it kept up."""

import selectors
import socket
import statistics
import threading
import time
from contextlib import ExitStack, contextmanager

from benchmarks.measure import (
    ROUNDS,
    cpu_seconds,
    fetch,
    fit_times,
    inventory,
    memory_mib,
    p99,
    report,
    send,
    time_to_show,
    timed,
    total,
    uncached_fit,
    until_live,
)
from benchmarks.simulator import json_templates, simulator
from tests.support.daemons import spawn, states, write_config
from tests.support.programs import reserve_port, wait_until

DECODERS = ("ijson", "msgspec")


def serve(folder, contexts, decoder):
    return spawn(
        folder,
        "serve",
        "--config",
        write_config(folder, contexts, decoder=decoder, stale_after_seconds=30),
    )


def inventory_times(daemon, seconds):
    times, ends_at = [], time.monotonic() + seconds
    while time.monotonic() < ends_at:
        times.append(timed(fetch, daemon, "/v1/inventory"))
        time.sleep(0.005)
    return times


@contextmanager
def repeating(action):
    stop = threading.Event()

    def repeat():
        while not stop.is_set():
            action()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@contextmanager
def crowd(daemon):
    """200 waiting fits that only a look at every node rules out, and 200 event readers."""
    waits = [
        f"/v1/fit?model=H100&count=1&cpu={1000 + index}&wait_seconds=300" for index in range(200)
    ]
    with ExitStack() as stack, selectors.DefaultSelector() as readers:
        for target in waits + ["/v1/events"] * 200:
            readers.register(stack.enter_context(send(daemon, target)), selectors.EVENT_READ)
        with repeating(lambda: [key.fileobj.recv(1 << 16) for key, _ in readers.select(0.1)]):
            time.sleep(2)
            yield


def relist(server, daemon, name):
    """Breaks the context's connections. Returns a test of whether it has listed its pods again."""
    metric = 'sync_duration_seconds_count{api_resource="pods'
    before = total(daemon, metric)
    server.call("set_down", name, True)
    time.sleep(0.1)
    server.call("set_down", name, False)
    return lambda: total(daemon, metric) > before


def during_scrapes(daemon):
    with repeating(lambda: fetch(daemon, "/metrics")):
        return p99(inventory_times(daemon, 4))


def during_relist(server, daemon):
    times, is_done = [], relist(server, daemon, "b")
    while not is_done():
        times += inventory_times(daemon, 0.5)
    until_confirmed(daemon, "b")
    return p99(times)


def until_confirmed(daemon, name):
    """Until a watch has confirmed the context, its next relist would be held back."""
    since = time.monotonic()
    wait_until(
        lambda: (
            inventory(daemon, f"context={name}")["contexts"][0]["age_seconds"]
            < time.monotonic() - since
        )
    )


def report_best(what, measure, unit="ms", scale=1000):
    found = sorted(measure() * scale for _ in range(ROUNDS))
    report(what, found[0], f"{unit} (worst {found[-1]:.1f})")


def latencies(server, daemon, label):
    for what, measure in {
        "a pod change shows, p99": lambda: p99(
            time_to_show(daemon, lambda _: server.call("mark", "a"), 400)
        ),
        "a fit, median": lambda: uncached_fit(daemon, "a"),
        "/v1/inventory during scrapes, p99": lambda: during_scrapes(daemon),
        "/v1/inventory during a relist, p99": lambda: during_relist(server, daemon),
    }.items():
        report_best(f"{label}: {what}", measure)


def sustained(server, daemon, per_second, seconds=20):
    """The daemon's and the simulator's CPU for each event, or None if it did not keep up."""
    events, relists = total(daemon, "watch_events_total"), total(daemon, "relists_total")
    before = [cpu_seconds(process.pid) for process in (daemon, server)]
    server.call("churn", "a", per_second)
    time.sleep(seconds)
    behind = time_to_show(daemon, lambda _: server.call("mark", "a"), 1)[0]
    ours, its = (
        cpu_seconds(process.pid) - start
        for process, start in zip((daemon, server), before, strict=True)
    )
    sent = server.call("churn", "a", 0)
    until_confirmed(daemon, "a")
    kept_up = (
        sent > 0.99 * per_second * seconds
        and behind < 0.5
        and total(daemon, "watch_events_total") - events == sent + 1
        and total(daemon, "relists_total") == relists
    )
    return (ours / sent, its / sent) if kept_up else None


def churn(folder):
    with simulator(json_templates(folder), a=1000, b=1000) as server:
        for decoder, rates in zip(DECODERS, ((3000, 2000), (20_000, 15_000)), strict=True):
            with serve(folder, server.contexts, decoder) as daemon:
                until_live(daemon)
                for per_second in rates:
                    label = f"{decoder}, {per_second:,} events/s for 20 s"
                    rounds = [sustained(server, daemon, per_second) for _ in range(ROUNDS)]
                    costs = sorted(filter(None, rounds))
                    report(f"{label}: kept up in", len(costs), f"of {ROUNDS} rounds")
                    if costs:
                        report(f"{label}: our CPU for each", costs[0][0] * 1e6, "µs")
                        report(f"{label}: the simulator's for each", costs[0][1] * 1e6, "µs")
                    if len(costs) == ROUNDS:
                        break
                server.call("churn", "a", 500)
                latencies(server, daemon, f"{decoder}, 500 events/s")
                with crowd(daemon):
                    latencies(server, daemon, f"{decoder}, 500 events/s, crowded")
                server.call("churn", "a", 0)


def large(folder):
    with simulator(json_templates(folder), small=1000, large=5000) as server:
        for decoder in DECODERS:
            times = {"small": [], "large": []}
            for attempt in range(ROUNDS):
                for name in times:
                    started = time.perf_counter()
                    with serve(folder, {name: server.contexts[name]}, decoder) as daemon:
                        until_live(daemon)
                        times[name].append(time.perf_counter() - started)
                        if attempt == 0:
                            report(f"{decoder}, {name}: start-up CPU", cpu_seconds(daemon.pid), "s")
                            report(
                                f"{decoder}, {name}: a fit, median",
                                uncached_fit(daemon) * 1000,
                                "ms",
                            )
                            report(f"{decoder}, {name}: peak memory", memory_mib(daemon.pid), "MiB")
                            wait_until(relist(server, daemon, name), 600)
                            time.sleep(2)
                            report(
                                f"{decoder}, {name}: peak memory with a relist",
                                memory_mib(daemon.pid),
                                "MiB",
                            )
            report(f"{decoder}: start-up with 5,000 nodes", min(times["large"]), "s")
            report(
                f"{decoder}: against 1,000 nodes", min(times["large"]) / min(times["small"]), "×"
            )


def fleet(folder):
    with (
        simulator(json_templates(folder), **{f"up-{index}": 50 for index in range(90)}) as server,
        socket.create_server(("127.0.0.1", 0)) as silent,
    ):
        # Half refuse the connection; half accept it and say nothing.
        ports = [reserve_port(), silent.getsockname()[1]] * 5
        cluster = server.contexts["up-0"][0]
        dead = {
            f"down-{i}": (cluster | {"server": f"https://127.0.0.1:{port}"}, {})
            for i, port in enumerate(ports)
        }
        for decoder in DECODERS:
            started = time.monotonic()
            with serve(folder, server.contexts | dead, decoder) as daemon:
                wait_until(
                    lambda log=daemon.log: log.read_text().count("context is live") >= 90, 300
                )
                report(f"{decoder}: 90 of 100 contexts live after", time.monotonic() - started, "s")
                at_rest(server, daemon, decoder)


def quiet_cpu(daemon, seconds=20):
    """Every kind of watch ends a whole number of times in that long."""
    before = cpu_seconds(daemon.pid)
    time.sleep(seconds)
    return (cpu_seconds(daemon.pid) - before) / seconds


def at_rest(server, daemon, label):
    report_best(f"{label}: CPU while quiet", lambda: quiet_cpu(daemon), "% of a core", 100)
    report_best(
        f"{label}: /v1/inventory, median", lambda: statistics.median(inventory_times(daemon, 2))
    )
    report_best(f"{label}: /v1/inventory during scrapes, p99", lambda: during_scrapes(daemon))
    report(f"{label}: peak memory", memory_mib(daemon.pid), "MiB")

    server.call("churn", "up-*", 500)
    report_best(f"{label}, 500 events/s: a fit over all, p99", lambda: p99(fit_times(daemon)))
    server.call("churn", "up-*", 0)

    server.call("serve_every_api", True)
    time.sleep(40)
    report_best(
        f"{label}, every API: CPU while quiet", lambda: quiet_cpu(daemon), "% of a core", 100
    )
    report(f"{label}, every API: peak memory", memory_mib(daemon.pid), "MiB")
    assert list(states(daemon.client).values()).count("live") == 90
    # Every change of state is logged, however brief.
    report(f"{label}: times that a context went stale", daemon.log.read_text().count("is stale"))
    server.call("serve_every_api", False)
