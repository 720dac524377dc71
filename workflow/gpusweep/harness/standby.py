"""Import a workload's packages ahead of its block, and wait until the manager sends the spec."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path

from . import cuda, worker, workload

READY = b"ready\n"


def _redirect(path: str, flags: int, *descriptors: int) -> None:
    opened = os.open(path, flags)
    for descriptor in descriptors:
        os.dup2(opened, descriptor)
    os.close(opened)


def main(path: Path, imports: str) -> None:
    """Standard input is a socket to the manager. It closes if the manager dies."""
    with os.fdopen(os.dup(0), "r+b", buffering=0) as manager:
        _redirect(os.devnull, os.O_RDONLY, 0)
        workload.search_beside(path)
        exec(imports, {})
        if cuda.has_context():  # It would sit on the GPU while other blocks are timed.
            return
        sys.stdout.flush()
        manager.write(READY)
        if not (line := manager.readline()):
            return
    order = json.loads(line)
    _redirect(order["log"], os.O_WRONLY | os.O_APPEND, 1, 2)
    sys.argv[1:] = [order["spec"]]
    worker.main(Path(order["spec"]))
