"""The processes that import a workload's packages once, and fork its variants' processes."""

import os
import signal
import socket
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any

from gpusweep import files, harness
from gpusweep.harness.channel import Channel
from gpusweep.measure import process
from gpusweep.measure.process import Failure
from gpusweep.plan.model import ExperimentPlan

HARNESS = Path(harness.__file__).parent
MOST_IDLE = 12  # Where each variant has an environment of its own, each needs a server too.
Message = dict[str, Any]


def receive(channel: Channel, timeout_s: float, log: IO[bytes]) -> Message | None:
    """The answer, or None if the other end has gone. Raises the reason to wait no longer."""
    began = time.monotonic()
    channel.socket.settimeout(min(timeout_s / 4, 1))
    while True:
        with suppress(TimeoutError):
            return channel.receive()
        if reason := process.overrun(time.monotonic() - began, timeout_s, [log]):
            raise reason


class Server:
    """It answers on `channel` once its imports are done."""

    def __init__(
        self, channel: Channel, log: IO[bytes], timeout_s: float, about: Message, may_import: bool
    ) -> None:
        self._channel, self._log, self._timeout_s = channel, log, timeout_s
        self.log, self.about, self._may_import = Path(log.name), about, may_import
        self.players = 0
        self._is_ready = False
        self._own_imports: dict[str, list[str]] = {}  # Beyond those that all variants share.
        self._branches: dict[tuple[str, ...], Server] = {}

    def _ended(self) -> Failure | None:
        return None

    def _answer(self) -> Message:
        try:
            if (answer := receive(self._channel, self._timeout_s, self._log)) is not None:
                return answer
            raise self._ended() or Failure("crashed", "ended its process")
        except Failure:
            self.close()
            raise

    def ask(self, descriptors: Sequence[int] = (), **request: Any) -> Message:
        if not self.is_alive:
            raise Failure("killed", "lost the process that it was forked from")
        if not self._is_ready:
            self._answer()
            self._is_ready = True
        with suppress(OSError):
            self._channel.send(request, descriptors)
        return self._answer()

    def learn(self, imported: Mapping[str, Sequence[str]]) -> None:
        """From now on, import ahead the installed modules that each of these variants used."""
        first, *others = imported.values()
        common = set(first).intersection(*others)
        with suppress(Failure):
            if self._may_import:
                self.ask(do="import", modules=[name for name in first if name in common])
                for variant, names in imported.items():
                    self._own_imports[variant] = [name for name in names if name not in common]

    def branch(self, variant: str, also: Sequence[str] = ()) -> "Server":
        """A fork that has imported what only this variant needs, out of the others' way."""
        modules = (*self._own_imports.get(variant, ()), *also)
        self._branches = {key: each for key, each in self._branches.items() if each.is_alive}
        is_wanted = modules and self._may_import and modules not in self._branches
        if is_wanted and len(self._branches) < MOST_IDLE:
            ours, theirs = socket.socketpair()
            try:
                with theirs:
                    self.ask([theirs.fileno()], do="branch", modules=modules)
            except Failure:  # Its players will meet it too.
                ours.close()
                return self
            fork = Server(Channel(ours), self._log, self._timeout_s, self.about, may_import=False)
            self._branches[modules] = fork
        return self._branches.get(modules, self)

    @property
    def is_idle(self) -> bool:
        return not any(each.players for each in (self, *self._branches.values()))

    @property
    def is_alive(self) -> bool:
        return self._channel.socket.fileno() >= 0

    def close(self) -> None:
        for each in (self, *self._branches.values()):
            each._channel.socket.close()


class _Started(Server):
    """One that is no fork of another."""

    def __init__(
        self, planned: ExperimentPlan, spec: Message, cwd: Path, env: Mapping[str, str], at: Path
    ) -> None:
        config = planned.config
        files.write_json(path := at / "spec.json", spec)
        argv = [str(planned.subject.python), str(HARNESS / "start.py"), "server", str(path)]
        ours, theirs = socket.socketpair()
        log = (at / "log.txt").open("ab", buffering=0)
        about = {"argv": argv, "cwd": str(cwd), "spec": spec}
        super().__init__(Channel(ours), log, config.timeout_s, about, not config.isolate)
        with theirs:
            self._process = process.start(argv, cwd, env, log, log, theirs.fileno())

    def _ended(self) -> Failure | None:
        return process.Outcome(self._process.wait()).failure

    @property
    def is_alive(self) -> bool:
        return super().is_alive and self._process.poll() is None

    def close(self) -> None:
        if not self._log.closed:
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            super().close()
            self._log.close()


class Servers(ExitStack):
    """One for each workload file, working directory and environment that a job needs."""

    def __init__(self, planned: ExperimentPlan, bytecode: Path) -> None:
        super().__init__()
        self._planned, self._bytecode = planned, bytecode
        self._running: dict[str, Server] = {}
        self._folder = self.enter_context(tempfile.TemporaryDirectory(prefix="gpusweep-"))

    def get(self, workload: Path, cwd: Path, env: Mapping[str, str]) -> Server:
        """It imports in the background, until it is first asked for something."""
        key = files.digest([workload, cwd, env])
        server = self._running.pop(key, None)
        if not (server and server.is_alive):
            idle = [name for name, other in self._running.items() if other.is_idle]
            for name in idle[: max(len(idle) - MOST_IDLE, 0)]:
                self._running.pop(name).close()
            folder = Path(tempfile.mkdtemp(dir=self._folder))
            spec = {
                "workload": str(workload),
                "bytecode": str(self._bytecode),
                "gpu": self._planned.config.gpu,
                "preload": not self._planned.config.isolate,
            }
            server = _Started(self._planned, spec, cwd, env, folder)
            self.callback(server.close)
        self._running[key] = server
        return server
