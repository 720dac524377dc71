"""Run a spec's variants one after another, each in a fork, and report them in a file.

It takes no orders on the way, as ncu may run the whole program many times.
"""

from __future__ import annotations

import fcntl
import json
import math
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import VARIANT, bytecode, forks, nvtx, preload, profiled
from .budget import Budget
from .cuda import Cuda
from .uses import Observer
from .workload import Workload, failure, search_beside


def _report(spec: dict[str, Any], event: str, **facts: Any) -> None:
    sys.stdout.flush()
    with Path(spec["events"]).open("a") as events:
        events.write(json.dumps({"event": event, "pid": os.getpid(), **facts}) + "\n")


def _run(spec: dict[str, Any], cells: list[dict[str, Any]]) -> None:
    workload, budget = None, Budget(spec.get("ledger", os.devnull), spec.get("budget_s", math.inf))
    for cell in cells:
        if budget.is_spent:
            break
        began = time.time()
        _report(spec, "start", cell=cell["id"])
        os.environ[VARIANT] = cell["id"]
        try:
            workload = workload or Workload(Path(spec["workload"]), Cuda(spec["gpu"]))
            result = profiled.nsight(workload, cell, spec["settings"])
            workload.release()
        except BaseException as error:  # A CUDA error can outlive it: never go on.
            _report(spec, "failed", cell=cell["id"], failure=failure(error))
            raise SystemExit(1) from None
        budget.spend(time.time() - began)
        _report(spec, "done", cell=cell["id"], result=result)
    _report(spec, "end", toolkit=workload and workload.toolkit(), used=Observer().used())


def _wait_for_turn(spec: dict[str, Any]) -> int:
    """Other jobs' profilers share the GPU. Reports on the way show that this one does not hang."""
    lock, since = os.open(spec["turn"], os.O_RDWR), time.time()
    while True:
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return lock
        time.sleep(0.005)
        if (waited := time.time() - since) > 0.2:
            _report(spec, "wait", seconds=waited)
            since += waited


def main(spec: dict[str, Any]) -> None:
    """Stops at the first failure. The manager starts the rest again."""
    forks.prepare()
    bytecode.keep_only_installed(Path(spec["bytecode"]))
    search_beside(path := Path(spec["workload"]))
    _report(spec, "import")
    if len(spec["processes"]) == 1:
        if spec["turn"]:  # It ends with this process.
            preload.here(path)
            nvtx.connect()
            _wait_for_turn(spec)
        return _run(spec, spec["processes"][0])
    preload.ahead(path)
    turn = spec["turn"] and _wait_for_turn(spec)
    for cells in spec["processes"]:
        if not (pid := forks.fork()):
            return _run(spec, cells)
        # An interrupted profiler passes that on, and needs this process to wait for its fork.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        signal.signal(signal.SIGINT, handler)
        _report(spec, "exit", status=status)
        if status:
            break
    if turn:
        fcntl.flock(turn, fcntl.LOCK_UN)
    return None
