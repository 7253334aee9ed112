"""What the shell offers for contexts and models. It asks the daemon if one is named."""

import os
from contextlib import suppress
from pathlib import Path

import click

from gpu_inventory.client import Client, InventoryError, types
from gpu_inventory.core.basics.errors import InputError


def contexts(command: click.Context, _: click.Parameter, typed: str) -> list[str]:
    names = [context["name"] for context in _from_daemon(command)]
    if not names:
        from gpu_inventory.kube.auth.kubeconfig import Kubeconfig, default_paths

        paths = [Path(name) for name in command.params.get("kubeconfig") or ()] or default_paths()
        with suppress(InputError):
            names = list(Kubeconfig([path for path in paths if os.path.exists(path)]).contexts)
    return _starting(names, typed)


def models(command: click.Context, _: click.Parameter, typed: str) -> list[str]:
    names = [row["model"] for context in _from_daemon(command) for row in context["accelerators"]]
    if not names:
        from gpu_inventory.config.catalog import load_catalog

        names = [name for cards in load_catalog().data.models.values() for name in cards]
    return _starting(names, typed)


def _from_daemon(command: click.Context) -> list[types.ContextEntry]:
    flags = command.params
    if flags.get("server"):
        with suppress(InventoryError):
            files = {name: flags.get(name) for name in ("token_file", "ca_file")}
            return Client(flags["server"], timeout_seconds=1, **files).inventory()["contexts"]
    return []


def _starting(names: list[str], typed: str) -> list[str]:
    return sorted(
        {name for name in names if name.isprintable() and name.lower().startswith(typed.lower())}
    )
