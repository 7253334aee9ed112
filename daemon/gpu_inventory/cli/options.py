"""Flags that several commands share, and the settings that they add up to."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from gpu_inventory.cli import completion

if TYPE_CHECKING:
    from gpu_inventory.config.settings import Settings

NO, BAD_INPUT, NO_ANSWER = 1, 2, 3

F = TypeVar("F", bound=Callable[..., Any])
Flags = Mapping[str, Any]


def option(*names: str, also: tuple[str, ...] = (), **settings: Any) -> Callable[[F], F]:
    """A flag that GPU_INVENTORY_<ITS NAME> can set too."""
    variables = [names[0][2:].upper().replace("-", "_"), *also]
    return click.option(*names, envvar=[f"GPU_INVENTORY_{name}" for name in variables], **settings)


def output_option(*other_formats: str) -> Callable[[F], F]:
    formats = click.Choice(["table", *other_formats])
    return click.option("-o", "--output", type=formats, default="table", show_default=True)


def combine(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


class _CommaSeparated(click.types.StringParamType):
    envvar_list_splitter = ","


class _PathList(click.types.StringParamType):
    envvar_list_splitter = os.pathsep


def _last_server(context: click.Context, parameter: object, urls: tuple[str, ...]) -> str | None:
    if len(urls) > 1:
        click.echo("warning: --server is given more than once; only the last is asked", err=True)
    return urls[-1] if urls else None


listen_option: Callable[[Any], Any] = option(
    "--listen", metavar="HOST:PORT", help="Where to serve. [default: 127.0.0.1:19400]"
)
cluster_options: Callable[[Any], Any] = combine(
    option("--config", metavar="FILE", help="The config file."),
    option(
        "--kubeconfig",
        metavar="FILE",
        multiple=True,
        type=_PathList(),
        help="Repeatable. [default: $KUBECONFIG, then ~/.kube/config]",
    ),
    option(
        "--context",
        also=("CONTEXTS",),
        metavar="GLOB",
        multiple=True,
        type=_CommaSeparated(),
        shell_complete=completion.contexts,
        help="Contexts, by name or glob. Repeatable.",
    ),
    option("--all-contexts", is_flag=True, help="Every context, not just the current one."),
)
decoder_option: Callable[[Any], Any] = option(
    "--decoder",
    type=click.Choice(["ijson", "msgspec"]),
    help="ijson streams; msgspec is faster and holds a page. [default: ijson]",
)
daemon_options: Callable[[Any], Any] = combine(
    option(
        "--server", metavar="URL", multiple=True, callback=_last_server, help="Ask this daemon."
    ),
    option("--token-file", metavar="FILE", help="The daemon's bearer token."),
    option("--ca-file", metavar="FILE", help="The CA of the daemon's certificate."),
)
source_options: Callable[[Any], Any] = combine(
    daemon_options,
    click.option(
        "--file",
        "dumps",
        metavar="FILE",
        multiple=True,
        help="Read a kubectl dump, - for standard input. Repeatable.",
    ),
    cluster_options,
    decoder_option,
)


def is_typed(name: str) -> bool:
    """Whether a flag was given on the command line, and so outranks the environment."""
    return (
        click.get_current_context().get_parameter_source(name)
        == click.core.ParameterSource.COMMANDLINE
    )


def settings_loader(flags: Flags) -> Callable[[], "Settings"]:
    from gpu_inventory.config.load import load_settings

    if is_typed("all_contexts") and is_typed("context"):
        raise click.UsageError("Give --context or --all-contexts, not both.")
    overrides = {
        "listen": flags.get("listen"),
        "kubeconfig": flags["kubeconfig"],
        "contexts": ["*"]
        if flags["all_contexts"] and not is_typed("context")
        else flags["context"],
        "stale_after_seconds": flags.get("stale_after"),
        "decoder": flags.get("decoder"),
        "in_cluster_name": os.environ.get("GPU_INVENTORY_IN_CLUSTER_NAME"),
    }
    return lambda: load_settings(Path(flags["config"]) if flags["config"] else None, overrides)
