"""`status`."""

import sys
import time
from collections.abc import Callable
from typing import Any

import click

from gpu_inventory.cli import views
from gpu_inventory.cli.options import NO_ANSWER, Flags, source_options
from gpu_inventory.cli.sources import open_source
from gpu_inventory.cli.terminal import Line, has_colour, line, render, show, show_json
from gpu_inventory.client import Client, InventoryError

_RETRY_SECONDS = 2

_Ask = Callable[[], tuple[Any, list[Line]]]


@click.command(short_help="Show free GPUs by context and model.")
@click.option("--nodes", is_flag=True, help="Show each node.")
@click.option("--pods", is_flag=True, help="Show the pods that hold or wait for accelerators.")
@click.option("--namespaces", is_flag=True, help="Show use by namespace.")
@click.option("--by-label", metavar="KEY", help="Split --namespaces by one of pod_labels.")
@click.option("--model", metavar="GLOB", multiple=True, help="Only these models. Repeatable.")
@click.option("-w", "--watch", is_flag=True, help="Keep showing changes.")
@click.option(
    "-o", "--output", type=click.Choice(["table", "json"]), default="table", show_default=True
)
@source_options
def status(**flags: Any) -> int:
    """Show free GPUs by context and model.

    The data comes from a daemon (--server), from the output of `kubectl get nodes,pods -A -o json`
    (--file), or else from one direct read of the clusters.

    USAGE shows used (#), unavailable (x) and free (.) devices. MAX/NODE is the most that are free
    on one node. PENDING is what waiting pods ask for. A count that is not known shows as ?.
    """
    if flags["nodes"] + flags["pods"] + (flags["namespaces"] or bool(flags["by_label"])) > 1:
        raise click.UsageError("Give one of --nodes, --pods and --namespaces.")
    with open_source(flags, follow=flags["watch"]) as (client, contexts):
        if flags["watch"]:
            return _watch(client, contexts, lambda: _ask(client, contexts, flags), flags["output"])
        body, lines = _ask(client, contexts, flags)
    if flags["output"] == "json":
        show_json(body)
    else:
        show(lines)
    if any(context["state"] in ("live", "partial") for context in body["contexts"]):
        return 0
    click.echo("gpu-inventory: no context is live; `gpu-inventory check` says what to do", err=True)
    return NO_ANSWER


def _ask(client: Client, contexts: tuple[str, ...], flags: Flags) -> tuple[Any, list[Line]]:
    chosen = {"context": contexts, "model": flags["model"]}
    if flags["nodes"]:
        return (nodes := client.nodes(**chosen)), views.nodes(nodes)
    if flags["pods"]:
        return (pods := client.pods(**chosen)), views.pods(pods)
    if flags["namespaces"] or flags["by_label"]:
        namespaces = client.namespaces(by_label=flags["by_label"], **chosen)
        return namespaces, views.namespaces(namespaces, flags["by_label"])
    return (inventory := client.inventory(**chosen)), views.inventory(inventory)


def _watch(client: Client, contexts: tuple[str, ...], ask: _Ask, output: str) -> int:
    """On a terminal the table is redrawn; in a pipe each new one follows the last."""
    if output == "json" or not has_colour(sys.stdout):

        def append(body: Any, lines: list[Line]) -> None:
            if output == "json" and body:
                show_json(body, indent=None)
            else:
                show([line(time.strftime("--- %H:%M:%S")), *lines], err=output == "json")

        return _follow(client, contexts, ask, append)

    from rich.live import Live
    from rich.text import Text

    with Live(auto_refresh=False, redirect_stdout=False) as live:
        return _follow(
            client,
            contexts,
            ask,
            lambda _, lines: live.update(
                Text.from_ansi(render(lines, colour=True), no_wrap=True), refresh=True
            ),
        )


def _follow(
    client: Client, contexts: tuple[str, ...], ask: _Ask, draw: Callable[[Any, list[Line]], None]
) -> int:
    shown: list[Line] | None = None
    try:
        while True:
            try:
                for _ in client.events(context=contexts):
                    body, lines = ask()
                    if lines != shown:
                        draw(body, lines)
                        shown = lines
            except InventoryError as error:
                if shown is None:
                    raise
                lost = [line((f"!! NOT CURRENT: {error}", "bold red"))]
                if lost != shown:
                    draw(None, lost)
                shown = lost
                time.sleep(_RETRY_SECONDS)
    except KeyboardInterrupt:
        return 0
