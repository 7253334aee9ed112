"""Answers from ledgers that a test fills, with no cluster and no HTTP."""

import json

import msgspec

from gpu_inventory.api import fits
from gpu_inventory.api.questions import question_from_body
from gpu_inventory.api.routes import ROUTES
from gpu_inventory.api.state import ContextState, FleetState
from gpu_inventory.client import _client_over
from gpu_inventory.core.basics.status import Evidence
from tests.support.objects import ledger_of, whole_ledger

EVIDENCE = {"live": Evidence(confirmed_at=0), "stale": Evidence(confirmed_at=-9, valid_seconds=1)}


class Direct:
    """Calls the `api` package as the routes do."""

    def __init__(self, fleet_state):
        self.fleet_state = fleet_state

    def call(self, method, path, parameters, body=None, wait=0):
        if method == "GET":
            answer = ROUTES[path].answer(self.fleet_state, parameters)
        else:
            question = question_from_body(json.dumps(body).encode())
            answer = fits.answer(self.fleet_state, question)
        return msgspec.json.decode(msgspec.json.encode(answer))


def client_over(fleet_state):
    return _client_over(Direct(fleet_state))


def client_of(states=(), **ledgers):
    fleet_state = FleetState()
    for name, ledger in sorted(ledgers.items()):
        evidence = EVIDENCE[dict(states).get(name, "live")]
        fleet_state.contexts[name] = ContextState(name, ledger, evidence)
    return client_over(fleet_state)


def cluster(*objects, **rules):
    return client_of(a=ledger_of(*objects, **rules))


def whole_cluster(*objects, **rules):
    return client_of(a=whole_ledger(*objects, **rules))


def reasons(answer):
    return [warning["reason"] for warning in answer["warnings"]]


def rows(client, *keys):
    """The first context's rows, as tuples."""
    return [
        tuple(row[key] for key in keys) for row in client.inventory()["contexts"][0]["accelerators"]
    ]
