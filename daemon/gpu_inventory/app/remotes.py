"""The settings that lead to other services."""

from typing import TYPE_CHECKING

from gpu_inventory.config.settings import Settings
from gpu_inventory.core.basics.errors import InputError

if TYPE_CHECKING:
    from gpu_inventory.remote.nats import NatsConnection


def nats_connection(settings: Settings) -> "NatsConnection | None":
    """The client library is imported only where it is configured."""
    if settings.nats is None:
        return None
    from gpu_inventory.remote.nats import NatsConnection, credentials

    try:
        credentials(settings.nats)
    except InputError as error:
        raise InputError(error.detail, "nats") from None
    return NatsConnection(settings.nats)
