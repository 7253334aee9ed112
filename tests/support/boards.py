"""Answers from ledgers that a test fills, with no cluster and no HTTP."""

from gpu_inventory.api.board import Board, Context
from gpu_inventory.cli.local import LocalClient
from tests.support.objects import ledger_of


def client_of(states=(), **ledgers):
    board = Board()
    for name, ledger in sorted(ledgers.items()):
        context = board.contexts[name] = Context(name, ledger)
        context.state = dict(states).get(name, "live")
        context.usage_known = context.state in ("live", "stale")
    return LocalClient(board)


def cluster(*objects, **rules):
    return client_of(a=ledger_of(*objects, **rules))


def rows(client, *keys):
    """The first context's rows, as tuples."""
    return [
        tuple(row[key] for key in keys) for row in client.inventory()["contexts"][0]["accelerators"]
    ]
