"""Which contexts the settings select, and how each is to be reached and counted."""

import os
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gpu_inventory.config.settings import DecoderName, HoldsStore, Identity, Prometheus, Settings
from gpu_inventory.core.basics.errors import InputError, listing
from gpu_inventory.core.basics.status import Failure
from gpu_inventory.core.basics.text import is_glob, matches
from gpu_inventory.core.devices.rules import Rules
from gpu_inventory.kube.auth.kubeconfig import Kubeconfig, default_paths
from gpu_inventory.kube.target import Target

_SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"


class ContextSpec(Struct, frozen=True):
    """A context whose spec is unchanged keeps its watches across a reload."""

    name: str
    target: Target | Failure
    rules: Rules
    stale_after_seconds: float
    decoder: DecoderName
    prometheus: Prometheus | None = None


def kubeconfig_paths(settings: Settings) -> list[Path]:
    return [Path(name) for name in settings.kubeconfig] or default_paths()


def make_specs(settings: Settings) -> list[ContextSpec]:
    if settings.members and not settings.contexts:
        return []
    paths = kubeconfig_paths(settings)
    # As for kubectl, a missing file is an error only when it was asked for by name.
    kubeconfig = Kubeconfig(
        paths if settings.kubeconfig else [p for p in paths if os.path.exists(p)]
    )
    account = Path(os.environ.get("GPU_INVENTORY_SERVICE_ACCOUNT_DIR") or _SERVICE_ACCOUNT)
    own = [settings.in_cluster_name] if os.path.exists(account / "token") else []
    known = {*kubeconfig.contexts, *own}
    if not known:
        raise InputError(
            f"found no Kubernetes context in {listing(map(str, paths))}, and this is not a pod; "
            "pass --kubeconfig, set KUBECONFIG, or try `gpu-inventory demo`"
        )

    specs = []
    for name in _select(settings, known, [kubeconfig.current] if kubeconfig.current else own):
        config = settings.for_context(name)
        target: Target | Failure
        try:
            if name in own:
                target = kubeconfig.with_identity(
                    _in_cluster(account, config.identity), config.identity
                )
            else:
                target = kubeconfig.target(name, config.identity)
        except InputError as error:
            target = Failure("config", str(error))
        specs.append(
            ContextSpec(
                name,
                target,
                config.rules,
                settings.stale_after_seconds,
                settings.decoder,
                config.prometheus,
            )
        )
    return specs


def store_spec(settings: Settings, store: HoldsStore) -> ContextSpec:
    """The context that keeps the holds need not be one that is watched."""
    try:
        specs = make_specs(replace(settings, contexts=(store.context,), exclude_contexts=()))
    except InputError:
        specs = []
    if [spec.name for spec in specs] != [store.context]:
        detail = (
            f"there is no context {store.context}; name one of the kubeconfig, "
            f"or {settings.in_cluster_name} in a pod"
        )
        raise InputError(detail, "holds.store.context")
    return specs[0]


def _select(settings: Settings, known: set[str], default: list[str]) -> list[str]:
    names = set(default)
    if settings.contexts:
        names = {name for name in known if any(matches(p, name) for p in settings.contexts)}
        names.update(pattern for pattern in settings.contexts if not is_glob(pattern))
    names = {n for n in names if not any(matches(p, n) for p in settings.exclude_contexts)}
    if not names & known:
        wanted = settings.contexts or default
        cause = f"no context matches {listing(wanted)}" if wanted else "no current context is set"
        if wanted and settings.exclude_contexts:
            cause += " outside exclude_contexts"
        raise InputError(
            f"{cause}; use --all-contexts, or --context with one of: {listing(known, 50)}"
        )
    return sorted(names)


def _in_cluster(account: Path, identity: Identity) -> Target:
    host, port = "kubernetes.default.svc", "443"
    if given := os.environ.get("KUBERNETES_SERVICE_HOST"):
        host = f"[{given}]" if ":" in given else given
        port = os.environ.get("KUBERNETES_SERVICE_PORT") or port
    token_file = None if identity.user else account / "token"
    return Target(server=f"https://{host}:{port}", ca=account / "ca.crt", token_file=token_file)
