"""Answers from a fleet's state in this process, by the daemon's own code."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from gpu_inventory.api import fits
from gpu_inventory.api.bodies import Answer
from gpu_inventory.api.questions import Question, question_from_body
from gpu_inventory.api.routes import ROUTES
from gpu_inventory.api.state import FleetState
from gpu_inventory.client import Client, _client_over
from gpu_inventory.client._http import Parameters


@dataclass
class LocalTransport:
    read: Callable[[str, Parameters], Answer]
    fit: Callable[[Question], Answer]
    changes: Callable[[], Iterator[None]]

    def call(
        self, method: str, path: str, parameters: Parameters, body: object = None, wait: float = 0
    ) -> Any:
        if method == "GET":
            answer = self.read(path, parameters)
        else:
            answer = self.fit(question_from_body(json.dumps(body).encode()))
        return msgspec.json.decode(msgspec.json.encode(answer))

    def events(self, parameters: Parameters) -> Iterator[tuple[str, Any]]:
        contexts = [pair for pair in parameters if pair[0] == "context"]
        for _ in self.changes():
            yield "inventory", self.call("GET", "/v1/inventory", contexts)


def fixed_client(fleet_state: FleetState) -> Client:
    """For a state that never changes, such as a dump's."""
    return _client_over(
        LocalTransport(
            read=lambda path, parameters: ROUTES[path].answer(fleet_state, parameters),
            fit=lambda question: fits.answer(fleet_state, question),
            changes=lambda: iter([None]),
        )
    )
