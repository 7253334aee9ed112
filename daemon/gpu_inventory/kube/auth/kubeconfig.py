"""Reads kubeconfigs as kubectl does.

kubernetes_asyncio's loader merges in another order, turns an unknown user into an anonymous one,
ignores impersonation and writes keys to temporary files, so the files are read here instead.
"""

import base64
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar
from urllib.parse import quote, urlsplit

from msgspec import Struct, field
from msgspec.structs import replace

from gpu_inventory.config.files import read_mapping
from gpu_inventory.config.settings import Identity, is_loopback
from gpu_inventory.core.basics.errors import InputError, listing
from gpu_inventory.core.basics.records import Pairs
from gpu_inventory.core.basics.validation import convert
from gpu_inventory.kube.target import ExecPlugin, Target

T = TypeVar("T")


class _Context(Struct):
    cluster: str = ""
    user: str = ""


class _Extension(Struct):
    name: str = ""
    extension: Any = None


class _Cluster(Struct, rename="kebab"):
    server: str
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: list[_Extension] = []


class _Variable(Struct):
    name: str
    value: str = ""


class _Exec(Struct, rename="camel"):
    command: str
    api_version: str
    args: list[str] | None = None
    env: list[_Variable] | None = None
    install_hint: str | None = None
    provide_cluster_info: bool | None = None
    interactive_mode: Literal["", "Never", "IfAvailable", "Always"] | None = None


class _Provider(Struct):
    name: str = ""
    config: dict[str, str] | None = None


class _User(Struct, rename="kebab"):
    token: str = ""
    token_file: str = field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    exec: _Exec | None = None
    auth_provider: _Provider | None = None
    as_user: str = field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}


def default_paths() -> list[Path]:
    listed = [name for name in os.environ.get("KUBECONFIG", "").split(os.pathsep) if name]
    return [Path(name) for name in listed or [os.path.expanduser("~/.kube/config")]]  # noqa: PTH111


class Kubeconfig:
    """Merged files: the first to set a name, or the current context, wins.

    An entry is checked only when a context uses it, so a broken one fails that context alone.
    """

    def __init__(self, paths: Sequence[Path]) -> None:
        self.current = ""
        self._entries: dict[str, dict[str, tuple[Any, Path]]] = {
            "context": {},
            "cluster": {},
            "user": {},
        }
        for path in paths:
            written = read_mapping(path, unique_keys=False)
            self.current = self.current or str(written.get("current-context") or "")
            for section, entries in self._entries.items():
                listed = written.get(f"{section}s") or []
                if not isinstance(listed, list):
                    raise InputError(f"{path} is not a kubeconfig: {section}s must be a list")
                for entry in listed:
                    if isinstance(entry, dict) and entry.get("name") is not None:
                        found = (entry.get(section) or {}, path.absolute().parent)
                        entries.setdefault(str(entry["name"]), found)

    @property
    def contexts(self) -> list[str]:
        return list(self._entries["context"])

    def target(self, name: str, identity: Identity) -> Target:
        context, _ = self._entry("context", name, _Context)
        target = _cluster_target(*self._entry("cluster", context.cluster, _Cluster))
        if context.user and not identity.user and not identity.token_file:
            target = _with_user(target, *self._entry("user", context.user, _User))
        return self.with_identity(target, identity)

    def with_identity(self, target: Target, identity: Identity) -> Target:
        """`target` carries the context's own credentials unless `identity` replaces them."""
        if identity.user:
            user, folder = self._entry("user", identity.user, _User)
            if user == _User():
                raise InputError(
                    f"the kubeconfig's user {identity.user} has no credentials; add some"
                )
            target = _with_user(target, user, folder)
        if identity.token_file:
            target = replace(target, token_file=Path(identity.token_file))
        if wanted := identity.impersonate:
            headers = _impersonation(_User(as_user=wanted.user, as_groups=list(wanted.groups)))
            target = replace(target, impersonation=headers)
        url = urlsplit(target.server)
        secret = target.token or target.token_file or target.basic or target.plugin or target.cert
        if secret and url.scheme == "http" and not is_loopback(url.hostname or ""):
            raise InputError(
                "its server is plain http, which would expose the credentials; use https"
            )
        return target

    def _entry(self, section: str, name: str, schema: type[T]) -> tuple[T, Path]:
        if name not in self._entries[section]:
            known = listing(self._entries[section])
            raise InputError(f"the kubeconfig has no {section} named '{name}'; it has: {known}")
        written, folder = self._entries[section][name]
        if isinstance(written, dict):
            written = {key: value for key, value in written.items() if value is not None}
        return convert(written, schema, f"kubeconfig {section}s[{name}]"), folder


def _material(data: str, file: str, folder: Path, name: str) -> bytes | Path | None:
    if not data:
        return folder / file if file else None
    try:
        return base64.b64decode("".join(data.split()), validate=True)
    except ValueError:
        raise InputError(f"the kubeconfig's {name}-data is not base64; copy it again") from None


def _url(text: str, name: str, schemes: tuple[str, ...]) -> str:
    try:
        url = urlsplit(text)
        valid = url.scheme in schemes and bool(url.hostname) and url.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise InputError(
            f"the kubeconfig's {name} must be a URL with scheme {' or '.join(schemes)}"
        )
    return text.rstrip("/")


def _cluster_target(cluster: _Cluster, folder: Path) -> Target:
    ca = _material(
        cluster.certificate_authority_data,
        cluster.certificate_authority,
        folder,
        "certificate-authority",
    )
    if ca and cluster.insecure_skip_tls_verify:
        raise InputError("the kubeconfig has both a CA and insecure-skip-tls-verify; remove one")
    server = cluster.server if "://" in cluster.server else f"https://{cluster.server}"
    server = _url(server, "server", ("https", "http"))
    if "@" in urlsplit(server).netloc:
        raise InputError("the kubeconfig's server holds a user name; move it to the user entry")
    proxy = cluster.proxy_url and _url(cluster.proxy_url, "proxy-url", ("http", "https", "socks5"))
    extensions = {entry.name: entry.extension for entry in cluster.extensions}
    return Target(
        server=server,
        ca=ca,
        insecure=cluster.insecure_skip_tls_verify,
        tls_server_name=cluster.tls_server_name or None,
        proxy_url=proxy or None,
        compress=not cluster.disable_compression,
        exec_config=extensions.get("client.authentication.k8s.io/exec"),
    )


def _with_user(target: Target, user: _User, folder: Path) -> Target:
    cert = _material(
        user.client_certificate_data, user.client_certificate, folder, "client-certificate"
    )
    key = _material(user.client_key_data, user.client_key, folder, "client-key")
    if bool(cert) != bool(key):
        raise InputError("the kubeconfig's user needs both a client certificate and its key")
    token, remedy = user.token, target.remedy
    if (provider := user.auth_provider) and not token:
        # Refreshing would spend the user's refresh token, so the id-token is used as it stands.
        remedy = "an auth-provider is never refreshed here; use an exec plugin, such as kubelogin"
        token = (provider.config or {}).get("id-token", "")
        if provider.name != "oidc" or not token:
            raise InputError(f"the kubeconfig's user has no usable token: {remedy}")
    basic = (user.username, user.password) if user.username else None
    has_static = token or user.token_file or basic or cert
    return replace(
        target,
        token=token.strip() or None,
        token_file=folder / user.token_file if user.token_file else None,
        basic=basic,
        cert=cert,
        key=key,
        plugin=_plugin(user.exec, folder) if user.exec and not has_static else None,
        impersonation=_impersonation(user),
        remedy=remedy,
    )


def _plugin(written: _Exec, folder: Path) -> ExecPlugin:
    if written.interactive_mode == "Always":
        raise InputError(
            "its exec plugin needs a terminal (interactiveMode: Always); use another identity"
        )
    return ExecPlugin(
        command=str(folder / written.command) if os.sep in written.command else written.command,
        args=tuple(written.args or ()),
        env=tuple((variable.name, variable.value) for variable in written.env or ()),
        api_version=written.api_version,
        install_hint=written.install_hint or "",
        provide_cluster_info=bool(written.provide_cluster_info),
    )


def _impersonation(user: _User) -> Pairs:
    headers = [("Impersonate-Uid", user.as_uid)] if user.as_uid else []
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    if headers and not user.as_user:
        raise InputError("the kubeconfig's user impersonates groups but no user; add `as`")
    return (("Impersonate-User", user.as_user), *headers) if user.as_user else ()
