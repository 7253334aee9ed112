"""Loads from the simulated API server. Its own CPU is reported, to show that it kept up."""

import selectors
import socket
import statistics
import threading
import time
from contextlib import ExitStack, contextmanager

from benchmarks.measure import (
    cpu_seconds,
    fetch,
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
from tests.support.daemons import spawn, write_config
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


def latencies(server, daemon, label):
    report(
        f"{label}: a pod change shows, p99",
        p99(time_to_show(daemon, lambda _: server.call("mark", "a"), 400)) * 1000,
        "ms",
    )
    report(f"{label}: a fit, median", uncached_fit(daemon, "a") * 1000, "ms")
    with repeating(lambda: fetch(daemon, "/metrics")):
        report(
            f"{label}: /v1/inventory during scrapes, p99",
            p99(inventory_times(daemon, 4)) * 1000,
            "ms",
        )
    times, is_done = [], relist(server, daemon, "b")
    while not is_done():
        times += inventory_times(daemon, 0.5)
    report(f"{label}: /v1/inventory during a relist, p99", p99(times) * 1000, "ms")


def sustained(server, daemon, decoder, per_second, seconds=20):
    events, relists = total(daemon, "watch_events_total"), total(daemon, "relists_total")
    before = [cpu_seconds(process.pid) for process in (daemon, server)]
    server.call("churn", "a", per_second)
    for _ in range(seconds):
        time.sleep(1)
        inventory(daemon)
    behind = time_to_show(daemon, lambda _: server.call("mark", "a"), 1)[0]
    ours, its = (
        cpu_seconds(process.pid) - start
        for process, start in zip((daemon, server), before, strict=True)
    )
    sent = server.call("churn", "a", 0)
    time.sleep(1)
    label = f"{decoder}, {per_second:,} events/s for {seconds} s"
    report(
        f"{label}: received", (total(daemon, "watch_events_total") - events - 1) / sent * 100, "%"
    )
    report(f"{label}: relists", int(total(daemon, "relists_total") - relists))
    report(f"{label}: behind at the end", behind * 1000, "ms")
    report(f"{label}: our CPU for each", ours / sent * 1e6, "µs")
    report(f"{label}: the simulator's for each", its / sent * 1e6, "µs")


def churn(folder):
    with simulator(json_templates(folder), a=1000, b=1000) as server:
        for decoder, per_second in zip(DECODERS, (3000, 20_000), strict=True):
            with serve(folder, server.contexts, decoder) as daemon:
                until_live(daemon)
                sustained(server, daemon, decoder, per_second)
                server.call("churn", "a", 500)
                until_live(daemon)
                latencies(server, daemon, f"{decoder}, 500 events/s")
                with crowd(daemon):
                    latencies(server, daemon, f"{decoder}, 500 events/s, crowded")
                server.call("churn", "a", 0)


def large(folder):
    with simulator(json_templates(folder), small=1000, large=5000) as server:
        for decoder in DECODERS:
            times = {"small": [], "large": []}
            for attempt in range(3):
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
            started, ever_live, lapses = time.monotonic(), set(), 0
            with serve(folder, server.contexts | dead, decoder) as daemon:

                def look(daemon=daemon, ever_live=ever_live):
                    nonlocal lapses
                    time.sleep(1)
                    live = {
                        context["name"]
                        for context in inventory(daemon)["contexts"]
                        if context["state"] == "live"
                    }
                    lapses += len(ever_live - live)
                    ever_live |= live
                    return len(live) == 90

                wait_until(look, 300)
                report(f"{decoder}: 90 of 100 contexts live after", time.monotonic() - started, "s")
                before, started = cpu_seconds(daemon.pid), time.monotonic()
                for _ in range(60):
                    look()
                report(
                    f"{decoder}: CPU while quiet",
                    (cpu_seconds(daemon.pid) - before) / (time.monotonic() - started) * 100,
                    "% of a core",
                )
                report(f"{decoder}: times that a live context was seen not live", lapses)
                report(
                    f"{decoder}: /v1/inventory, median",
                    statistics.median(inventory_times(daemon, 2)) * 1000,
                    "ms",
                )
                with repeating(lambda daemon=daemon: fetch(daemon, "/metrics")):
                    report(
                        f"{decoder}: /v1/inventory during scrapes, p99",
                        p99(inventory_times(daemon, 4)) * 1000,
                        "ms",
                    )
                report(f"{decoder}: peak memory", memory_mib(daemon.pid), "MiB")
