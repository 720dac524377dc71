"""The variants' processes. Only the one whose turn it is runs; all others are stopped."""

import os
import signal
import socket
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import psutil

from gpusweep import harness
from gpusweep.harness.channel import Channel
from gpusweep.measure import guardian, process, revisions
from gpusweep.measure.bench import Bench
from gpusweep.measure.process import Failure, Outcome
from gpusweep.measure.servers import Message, Server, receive
from gpusweep.store import raw
from gpusweep.store.records import CellResult

# Each has a CUDA context of about half a gigabyte, and a round must stay short.
MOST_AT_ONCE = 12


class Player:
    """One variant's process, with all that it starts."""

    def __init__(self, bench: Bench, server: Server, name: str) -> None:
        self.server, self._bench = server, bench
        self.names = [name]  # The cells that it has been given.
        self.failure: Failure | None = None
        self.log = Path(tempfile.mkdtemp(dir=bench.scratch)) / "log.txt"
        self._log = self.log.open("ab", buffering=0)
        ours, theirs = socket.socketpair()
        self._channel, self.pid = Channel(ours), 0
        with theirs:
            try:
                self.pid = server.ask([theirs.fileno(), self._log.fileno()], do="fork")["pid"]
                server.players += 1
            except Failure as failure:
                self.failure = failure

    def _signal(self, number: int) -> None:
        with suppress(OSError):
            if self.pid:
                os.killpg(self.pid, number)

    def send(self, **request: Any) -> None:
        self._signal(signal.SIGCONT)
        with suppress(OSError):  # Its end shows when the answer is read.
            self._channel.send(request)

    def answer(self, stop: bool = True) -> Message:
        if self.failure:
            raise self.failure
        try:
            answer = receive(self._channel, self._bench.config.timeout_s, self._log)
        except Failure as reason:
            self._log.write(process.waiting_threads([self.pid, *self._descendants()]))
            process.show_python_stacks(self.pid)
            raise self._fail(reason) from None
        if answer is None or "failure" in answer:
            raise self._fail(Failure(**answer["failure"]) if answer else None)
        if stop:
            self._signal(signal.SIGSTOP)
        return answer

    def _fail(self, failure: Failure | None) -> Failure:
        if failure:
            self._signal(signal.SIGKILL)
        ended = Outcome(self.wait()).failure
        self.failure = failure or ended or Failure("crashed", "ended its process")
        self.kill()
        return self.failure

    def wait(self) -> int:
        """Its exit status. One that is slow to exit is killed, as its work is done."""
        deadline = time.monotonic() + 10 * process.LINGER_S
        with suppress(psutil.Error):
            while psutil.Process(self.pid).status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.002)
                if time.monotonic() > deadline:
                    os.kill(self.pid, signal.SIGKILL)
        self.server.players -= 1
        with suppress(Failure):
            return self.server.ask(do="wait", pid=self.pid)["status"]
        return 0

    def _descendants(self) -> list[int]:
        def is_ours(pid: int) -> bool:
            with suppress(OSError):
                variant = guardian.environment(pid).get(harness.VARIANT)
                return pid != self.pid and (os.getsid(pid) == self.pid or variant in self.names)
            return False

        return list(filter(is_ours, guardian.marked(self._bench.mark))) if self.pid else []

    def left_behind(self) -> list[str]:
        """For each process that outlives it, the cell that started it."""
        blamed = [
            guardian.environment(pid).get(harness.VARIANT)
            for pid in process.lingering(self._descendants)
        ]
        return [name if name in self.names else self.names[-1] for name in blamed if self.names]

    def kill(self) -> None:
        for pid in self._descendants():
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        self._channel.socket.close()
        self._log.close()

    def abandon(self) -> None:
        if not self.failure:
            self._fail(Failure("killed", "was stopped"))


class Players:
    """The processes of one measurement. A variant keeps its own from one condition to the next."""

    def __init__(self, bench: Bench, observe: bool = False, ahead: Sequence[str] = ()) -> None:
        """`ahead` names modules that each would import."""
        self._bench, self._observe, self._ahead = bench, observe, ahead
        self._seated: dict[tuple[str, bool], Player] = {}
        self._imported: dict[Server, dict[str, list[str]]] = defaultdict(dict)
        self.failures: dict[str, CellResult] = {}  # By cell: a control's is its baseline's.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failed: object, *_: object) -> None:
        if failed:
            for player in self._seated.values():
                player.abandon()
            return
        self.seat([])
        for server, imported in self._imported.items() if self._observe else ():
            server.learn(imported)

    def __len__(self) -> int:
        return len(self._seated)

    def key(self, name: str) -> tuple[str, bool]:
        """The same for the cells that one process takes in turn."""
        cell = self._bench.cell(name)
        return cell.id if self._bench.config.own_processes else cell.variant, name != cell.id

    def seat(self, names: Sequence[str]) -> None:
        """End all processes but those of these cells, and start side by side any that they lack."""
        wanted = {self.key(name): name for name in names}
        self._end([self._seated.pop(key) for key in list(self._seated) if key not in wanted])
        self._start({key: name for key, name in wanted.items() if key not in self._seated})

    def _start(self, wanted: dict[tuple[str, bool], str]) -> None:
        bench, began = self._bench, time.monotonic()
        servers = {key: bench.server(name) for key, name in wanted.items()}
        if not self._observe:
            servers = {key: each.branch(key[0], self._ahead) for key, each in servers.items()}
        new = {key: Player(bench, servers[key], name) for key, name in wanted.items()}
        bench.start_seconds += time.monotonic() - began
        self._seated |= new
        for player in new.values():
            player.send(do="load", observe=self._observe)
        for player in new.values():
            with suppress(Failure):  # It is raised again when the player is first asked.
                player.answer()

    def _end(self, players: Sequence[Player]) -> None:
        bench, alive = self._bench, []
        for player in players:
            player.send(do="end")
        for player in players:
            was_well = not player.failure
            try:
                alive.append((player, player.answer(stop=False)))
            except Failure as failure:
                # Without the list of what it used, its results would never go out of date. One
                # that found no room is started again later.
                if self._observe and was_well and failure.kind != "killed":
                    bench.keep_log(player.log)
                    self.failures |= {bench.cell(n).id: bench.failed(failure) for n in player.names}
        for player, last in alive:
            player.wait()
            blamed = player.left_behind()
            player.kill()
            bench.keep_log(player.log)
            for name in set(blamed):
                left = Outcome(left_behind=blamed.count(name)).failure
                assert left
                self.failures[bench.cell(name).id] = bench.failed(left)
            bench.toolkit = last["toolkit"] or bench.toolkit
            self._imported[player.server][self.key(player.names[0])[0]] = last["used"]["imported"]
            revisions.note(bench, bench.cell(player.names[0]), last["used"])

    def ask(self, name: str, **request: Any) -> Message:
        """Raises the variant's failure. Its process has then ended, and its log is the last."""
        if (key := self.key(name)) not in self._seated:
            self._start({key: name})
        player = self._seated[key]
        if name not in player.names:
            player.names.append(name)
        player.send(**request)
        try:
            return player.answer()
        except Failure:
            del self._seated[key]
            player.kill()
            self._bench.keep_log(player.server.log, player.log)
            raise

    def rss(self, name: str) -> int:
        """The host memory that a cell's process holds of its own."""
        with suppress(psutil.Error, KeyError):
            memory = psutil.Process(self._seated[self.key(name)].pid).memory_info()
            return memory.rss - memory.shared
        return 0

    def fail(self, name: str, failure: Failure) -> None:
        self.failures[self._bench.cell(name).id] = self._bench.failed(failure)

    def has_failed(self, name: str) -> bool:
        return name.removesuffix(raw.CONTROL) in self.failures


def lacks_room(bench: Bench, failure: Failure) -> bool:
    """Of memory, or of a context: a GPU in exclusive-process mode holds one."""
    is_taken = "busy or unavailable" in failure.message
    return is_taken or bench.failed(failure)["failure_kind"] in ("out_of_memory", "killed")


def _batches(names: Iterable[str], key: Callable[[str], Any]) -> list[list[list[str]]]:
    own = defaultdict(list)
    for name in names:
        own[key(name)].append(name)
    each = list(own.values())
    return [each[start : start + MOST_AT_ONCE] for start in range(0, len(each), MOST_AT_ONCE)]


def run_each(
    bench: Bench, names: Sequence[str], request: str, settings: Message, ahead: Sequence[str] = ()
) -> dict[str, Any]:
    """Have each cell's process do one untimed request, alone on the GPU."""
    results: dict[str, Any] = {}

    def run(name: str) -> None:
        crowded = len(players) > 1
        try:
            results[name] = players.ask(
                name, do=request, cell=bench.spec_cell(name), settings=settings
            )
        except Failure as failure:
            if not (crowded and lacks_room(bench, failure)):
                return players.fail(name, failure)
            players.seat([name])
            run(name)

    with Players(bench, request == "outputs", ahead) as players:
        for batch in _batches(names, players.key):
            players.seat([own[0] for own in batch])
            for name in (name for own in batch for name in own):
                if not players.has_failed(name):
                    run(name)
    return {n: r for n, r in results.items() if not players.has_failed(n)} | players.failures
