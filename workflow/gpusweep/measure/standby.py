"""Start the processes of a job's blocks side by side, before any of them is timed.

Importing CuPy or PyTorch can take longer than a block's samples. Each process imports the
packages that its workload starts with, and then sleeps until its block. It is still a fresh one,
with an address layout and a CUDA context of its own.
"""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

import psutil

from gpusweep.harness.standby import READY
from gpusweep.measure import guardian, process

BYTES_EACH = 2**30  # Three times what importing PyTorch takes.


class Waiting:
    """One process that has not had its block yet."""

    def __init__(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> None:
        self.env = env
        self._printed = tempfile.TemporaryFile()  # noqa: SIM115
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._process = process.start(argv, cwd, env, self._printed, stdin=theirs.fileno())

    def becomes_ready(self, timeout_s: float) -> bool:
        self._socket.settimeout(timeout_s)
        with suppress(OSError):
            return self._socket.recv(len(READY)) == READY
        return False

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def release(self, spec: Path, log: IO[bytes]) -> "subprocess.Popen[bytes]":
        with self._printed, self._socket:
            self._printed.seek(0)
            shutil.copyfileobj(self._printed, log)
            self._socket.sendall(json.dumps({"spec": str(spec), "log": log.name}).encode() + b"\n")
        return self._process

    def discard(self) -> None:
        with self._printed, self._socket:
            guardian.kill(self.env[guardian.MARK])
            self._process.kill()
            self._process.wait()


class Standby:
    """The waiting processes of one job. Where one is not as expected, blocks start their own."""

    def __init__(self, blocks: int) -> None:
        self._unstarted = blocks
        self._waiting: list[Waiting] = []

    def next_mark(self) -> str:
        """A process cannot change its mark, so the next measurement takes that of its process."""
        return self._waiting[0].env[guardian.MARK] if self._waiting else uuid.uuid4().hex

    def take(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], timeout_s: float
    ) -> Waiting | None:
        if not self._waiting:
            self._start(argv, cwd, env, timeout_s)
        if not self._waiting or self._waiting[0].env[guardian.MARK] != env[guardian.MARK]:
            return None  # The second: a block that starts again without a variant that failed.
        if self._waiting[0].env == env and self._waiting[0].alive:
            return self._waiting.pop(0)
        self.close()
        return None

    def _start(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], timeout_s: float
    ) -> None:
        room = psutil.virtual_memory().available // BYTES_EACH
        count = min(self._unstarted, len(os.sched_getaffinity(0)), room)
        if count < 2:
            return
        self._unstarted -= count
        with suppress(OSError):
            for mark in (env[guardian.MARK], *(uuid.uuid4().hex for _ in range(count - 1))):
                self._waiting.append(Waiting(argv, cwd, {**env, guardian.MARK: mark}))
        if not all(waiting.becomes_ready(timeout_s) for waiting in self._waiting):
            self.close()

    def close(self) -> None:
        self._unstarted = 0
        while self._waiting:
            self._waiting.pop().discard()
