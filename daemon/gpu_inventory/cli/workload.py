"""Finds the one workload in a manifest file."""

import sys
from pathlib import Path
from typing import Any

from gpu_inventory.config import files
from gpu_inventory.core.errors import InputError, listing

# As in api/manifest.py, which is too slow an import for a command that only asks a daemon.
WORKLOADS = ("Pod", "Job", "Deployment", "StatefulSet", "ReplicaSet")


def read_workload(name: str) -> dict[str, Any]:
    shown = "standard input" if name == "-" else name
    most = files.MAX_FILE_BYTES
    content = sys.stdin.buffer.read(most) if name == "-" else files.read_bytes(Path(name))
    try:
        documents = files.parse_file(content)
    except InputError as error:
        raise InputError(f"{shown}: {error}") from None
    objects = []
    for document in documents:
        items = document.get("items") if isinstance(document, dict) else document
        objects += items if isinstance(items, list) else [document]
    objects = [found for found in objects if isinstance(found, dict)]
    workloads: list[dict[str, Any]] = [found for found in objects if found.get("kind") in WORKLOADS]
    if len(workloads) > 1:
        kinds = listing(found["kind"] for found in workloads)
        raise InputError(f"{shown} holds {len(workloads)} workloads ({kinds}); pass one at a time")
    if not workloads:
        kinds = listing({str(found["kind"]) for found in objects if "kind" in found})
        raise InputError(
            f"{shown} holds no workload (its kinds: {kinds}); pass one of {listing(WORKLOADS)}"
        )
    return workloads[0]
