"""The place where one measurement is taken: its folder and log, and the programs run for it."""

import re
import shutil
import tempfile
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from gpusweep.config import command, tries
from gpusweep.config.experiment import GPU_MODEL, Experiment
from gpusweep.host.hardware import Gpu
from gpusweep.measure import guardian, launchers, printed, process
from gpusweep.measure.process import Failure
from gpusweep.measure.servers import Server
from gpusweep.measure.station import Station, guarded
from gpusweep.plan.model import Cell, ExperimentPlan, Plan
from gpusweep.store import raw
from gpusweep.store.records import CellResult, Gap

Values = dict[str, Any]  # What each placeholder stands for.
# Puts a profiler in front of a program's arguments.
Wrap = Callable[[list[str]], list[str]]
Item = TypeVar("Item")
Done = TypeVar("Done")
TAIL_LINES = 40
MOST_LOG_BYTES = 2**23
_PROGRESS = re.compile(r"\[\d+/\d+\] \[|==PROF==")  # Of nsys and ncu.


class Missing(Exception):
    """A profiler cannot run here. The other passes go on."""

    def __init__(self, message: str, fix: str) -> None:
        super().__init__(message)
        self.fix = fix


@dataclass(frozen=True)
class Execution:
    """One run of a program. What it printed can be read until the next starts."""

    outcome: process.Outcome
    values: Values
    streams: tuple[Path, Path]

    def matches(self, pattern: str) -> list[str]:
        return printed.matches(pattern, *self.streams)


@dataclass
class Bench:
    station: Station
    number: int  # The measurement's, within its pass.
    folder: Path  # What is left here becomes the measurement.
    scratch: Path
    commands: list[dict[str, Any]] = field(default_factory=list)
    toolkit: str | None = None
    start_seconds: float = 0
    waited_s: float = 0  # For its turn on a shared GPU.
    gaps: list[Gap] = field(default_factory=list)
    last_log: str = ""  # The end of what the last program wrote.
    own_mark: str | None = None

    @property
    def plan(self) -> Plan:
        return self.station.plan

    @property
    def planned(self) -> ExperimentPlan:
        return self.station.planned

    @property
    def config(self) -> Experiment:
        return self.planned.config

    @property
    def gpus(self) -> Sequence[Gpu]:
        return self.station.gpus

    @property
    def mark(self) -> str:
        return self.own_mark or self.station.mark

    def side_by_side(
        self, work: Callable[["Bench", Item], Done], items: Sequence[Item], at_once: int
    ) -> list[Done]:
        """Each item gets a bench of its own, whose programs end none of the others' processes."""
        if not items:
            return []
        mark = f"{self.mark}-{uuid.uuid4().hex}"

        def apart(index: int, item: Item) -> Done:
            scratch = Path(tempfile.mkdtemp(dir=self.scratch))
            own = replace(self, scratch=scratch, own_mark=f"{mark}-{index}")
            done = work(own, item)
            self.toolkit = own.toolkit or self.toolkit
            return done

        with guarded(mark), ThreadPoolExecutor(at_once) as pool:
            futures = [pool.submit(apart, *each) for each in enumerate(items)]
            try:
                return [future.result() for future in futures]
            finally:  # After an error or an interrupt, none is left to run on.
                pool.shutdown(wait=False, cancel_futures=True)
                while not all(future.done() for future in futures):
                    guardian.kill(mark)

    @cached_property
    def _cells(self) -> dict[str, Cell]:
        return {cell.id: cell for cell in self.planned.cells}

    def cell(self, name: str) -> Cell:
        return self._cells[name.removesuffix(raw.CONTROL)]

    def cwd(self, cell: Cell) -> Path:
        return self.station.places.cwd(cell)

    def workload(self, cell: Cell) -> Path:
        places = self.station.places
        return Path(places.at_revision(cell, str(places.tree(cell) / (self.config.workload or ""))))

    def values(self, cell: Cell) -> Values:
        return self.station.places.values(cell) | {"out": str(self.scratch)}

    def env(self, cell: Cell, values: Values) -> dict[str, str]:
        launcher = command.arguments(self.config.launcher or [], values)
        env = launchers.environment(self.station.places.env(cell, values), launcher)
        if self.gpus or not self.config.gpu:
            env["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.cuda_name for gpu in self.gpus)
        return env | {guardian.MARK: self.mark}

    def spec_cell(self, name: str) -> dict[str, Any]:
        """What the harness needs to set a cell up."""
        values = self.values(self.cell(name))
        changes = tries.changes_of(values.pop(tries.TRY)) if self.config.tries else []
        given = {k: v for k, v in values.items() if k not in (*command.RESERVED, GPU_MODEL)}
        # A factor can act through the environment, the build or the revision alone.
        optional = {*(given if self.config.env or self.config.build else ()), self.config.revision}
        return {
            "id": name,
            "changes": changes,
            "arguments": {k: v for k, v in given.items() if k not in optional},
            "offered": {k: v for k, v in values.items() if k in (*optional, "seed", "build")},
        }

    def server(self, name: str) -> Server:
        """The process that a cell's process is forked from."""
        cell = self.cell(name)
        env = self.env(cell, self.values(cell))
        server = self.station.servers.get(self.workload(cell), self.cwd(cell), env)
        self._note(server.about)
        return server

    def _note(self, entry: dict[str, Any]) -> None:
        self.commands += [] if entry in self.commands else [entry]

    def lacks(self, message: str, fix: str) -> None:
        """Note something that was asked for, and that the profiler here cannot record."""
        self.gaps += [] if (gap := Gap(message=message, fix=fix)) in self.gaps else [gap]

    def keep_log(self, *streams: Path) -> None:
        text = b"".join(map(printed.tail, streams))
        self.last_log = text.decode(errors="replace")
        with (self.folder / "log.txt").open("ab") as log:
            if log.tell() < MOST_LOG_BYTES:
                log.write(text)

    def failed(self, failure: Failure) -> CellResult:
        """The result of the variant whose program ran last."""
        shown = self.station.secrets.text(self.last_log).splitlines()
        lines = [line[:300] for line in shown if not _PROGRESS.match(line)]
        tail, kind, message = "\n".join(lines[-TAIL_LINES:]), failure.kind, failure.message
        if "No space left on device" in tail + message:  # No fault of the variant's.
            raise OSError(28, "No space left on device", str(self.folder))
        if kind == "crashed" and "out of memory" in tail.lower():
            kind, message = "out_of_memory", message.replace("crashed", "ran out of memory", 1)
        return CellResult(failure=message, failure_kind=kind, log_tail=tail)

    def run(self, cell: Cell, argv: Sequence[str], values: Values, **options: Any) -> Execution:
        self._note({"argv": list(argv), "cwd": str(self.cwd(cell))} | options.pop("note", {}))
        options.setdefault("timeout_s", self.config.timeout_s)
        options["env"] = self.env(cell, values) | options.get("env", {})
        streams = self.scratch / "stdout", self.scratch / "stderr"
        for path in streams:
            path.unlink(missing_ok=True)
        with streams[0].open("ab", 0) as stdout, streams[1].open("ab", 0) as stderr:
            outcome = process.run(argv, cwd=self.cwd(cell), stdout=stdout, stderr=stderr, **options)
        self.keep_log(*streams)
        return Execution(outcome, values, streams)

    def run_command(
        self, cell: Cell, wrap: Wrap | None = None, each_rank: bool = False, **options: Any
    ) -> Execution:
        """Run the experiment's command once, with an empty `{out}`."""
        shutil.rmtree(outputs := self.scratch / "out", ignore_errors=True)
        outputs.mkdir()
        values = self.values(cell) | {"out": tempfile.mkdtemp(dir=outputs)}
        launcher, argv = (
            [
                self.station.places.at_revision(cell, word)
                for word in command.arguments(part, values)
            ]
            for part in (self.config.launcher or [], self.config.command or [])
        )
        for words in filter(None, (launcher, argv)):
            self.station.usage.add_command(words, self.cwd(cell), self.env(cell, values))
        if wrap:
            argv = [*launcher, *wrap(argv)] if each_rank else wrap([*launcher, *argv])
        else:
            argv = [*launcher, *argv]
        return self.run(cell, argv, values, profiler=bool(wrap), **options)
