"""The config file, overlaid with what flags and the environment say."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from gpu_inventory.config.files import read_mapping
from gpu_inventory.config.settings import ContextConfig, Settings, Tls, parse_listen
from gpu_inventory.core.basics.errors import InputError
from gpu_inventory.core.basics.validation import convert


def load_settings(path: Path | None, overrides: Mapping[str, Any]) -> Settings:
    """`overrides` holds top-level keys; those set to None or to nothing were not given."""
    settings = Settings()
    if path is not None:
        written = read_mapping(path)
        try:
            settings = _from_file(written, path.absolute().parent)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    given = {key: value for key, value in overrides.items() if value not in (None, "", (), [])}
    checked = convert(given, Settings)
    parse_listen(checked.listen)
    return replace(settings, **{key: getattr(checked, key) for key in given})


def _from_file(written: dict[Any, Any], folder: Path) -> Settings:
    # A section whose lines are all commented out reads as null.
    for key in ("defaults", "context_configs", "metrics", "auth", "holds"):
        if key in written and written[key] is None:
            del written[key]
    if isinstance(written.get("kubeconfig"), str):
        written["kubeconfig"] = [written["kubeconfig"]]
    settings = convert(written, Settings)
    parse_listen(settings.listen)

    def locate(name: str) -> str:
        if "\0" in name:
            raise InputError(f"the path {name!r} holds a NUL character; remove it")
        return str(folder / os.path.expanduser(name))  # noqa: PTH111 - tolerates an unknown ~user

    def with_paths(config: ContextConfig) -> ContextConfig:
        file = config.identity.token_file
        return replace(config, identity=replace(config.identity, token_file=file and locate(file)))

    defaults = settings.defaults
    overlays = {}
    for pattern, entry in settings.context_configs.items():
        changes = {key: getattr(entry, key) for key in written["context_configs"][pattern]}
        changes["tolerations"] = defaults.tolerations + entry.tolerations
        overlays[pattern] = with_paths(replace(defaults, **changes))
    auth, tls = settings.auth, settings.tls
    token_files = {
        key: locate(file)
        for key in ("token_file", "hold_token_file")
        if (file := getattr(auth, key))
    }
    teams = tuple(replace(team, token_file=locate(team.token_file)) for team in auth.teams)
    return replace(
        settings,
        kubeconfig=tuple(map(locate, settings.kubeconfig)),
        defaults=with_paths(defaults),
        context_configs=overlays,
        auth=replace(auth, teams=teams, **token_files),
        tls=Tls(locate(tls.cert_file), locate(tls.key_file)) if tls else None,
    )
