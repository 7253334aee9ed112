"""A client that answers from a board in this process, by the daemon's own code."""

import json
from collections.abc import Sequence
from typing import Any

import msgspec

from gpu_inventory.api import fits
from gpu_inventory.api.board import Board
from gpu_inventory.api.bodies import FitAnswer
from gpu_inventory.api.routes import ROUTES
from gpu_inventory.client import Client
from gpu_inventory.client._http import Parameters
from gpu_inventory.config.settings import Settings


class LocalClient(Client):
    def __init__(self, board: Board) -> None:
        self._fixed_board = board

    def _board(self) -> Board:
        return self._fixed_board

    def _fit(self, question: fits.Question) -> FitAnswer:
        return fits.answer(self._board(), question)

    def _call(self, path: str, parameters: Parameters, body: object = None, wait: float = 0) -> Any:
        if body is None:
            answer = ROUTES[path].answer(self._board(), parameters)
        else:
            answer = self._fit(fits.question_from_body(json.dumps(body).encode()))
        return msgspec.json.decode(msgspec.json.encode(answer))


class DumpClient(LocalClient):
    def __init__(self, files: Sequence[str], settings: Settings) -> None:
        from gpu_inventory.fleet.dump import CONTEXT_NAME, load_dump

        super().__init__(load_dump(files, settings.for_context(CONTEXT_NAME).rules))
