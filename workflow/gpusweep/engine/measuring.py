"""Do one measuring job, and tell of its progress and its verdicts."""

import functools
import importlib
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from gpusweep import files
from gpusweep.measure.station import Station
from gpusweep.measure.task import take
from gpusweep.plan import chosen, needs, settle
from gpusweep.plan.model import Plan, Task
from gpusweep.plan.passes import PASSES
from gpusweep.report.terminal import progress
from gpusweep.store import raw

_TIMING = ("search", "time", "settle")


class Measuring:
    def __init__(self, plan: Plan, name: str) -> None:
        self._plan, self._name, self._job = plan, name, plan.jobs[name]
        self._planned = plan.experiments[self._job.experiment]
        self._station = Station(plan, self._job)
        self._analysis: Future[Any] | None = None
        self._estimated = False

    def _stored(self) -> raw.Run:
        return self._plan.stored(self._planned)

    def _take(self, task: Task) -> None:
        if task.pass_name == "time" and self._analysis:
            self._analysis.result()
        began = time.monotonic()
        take(self._station, task)
        progress.say(progress.task_done(self._plan, self._job, task, time.monotonic() - began))
        if task.pass_name == "time" and not self._estimated:
            self._estimated = True
            if (left := self._seconds_left()) > progress.WORTH_TELLING_S:
                progress.say(progress.time_left(self._job, left))

    def _seconds_left(self) -> float:
        """For the whole experiment, now that a block shows what its variants cost."""
        costs, left = needs.Costs(self._planned, self._stored()), 0.0
        for name, job in self._plan.jobs.items():
            if job.experiment == self._job.experiment:
                due = [task for task in job.tasks if not task.folder(self._planned).exists()]
                left += sum(costs.of(task.pass_name, task.cells) for task in due)
                left += costs.start(due[0].pass_name) if due and name != self._name else 0
        return left

    def _wrong(self) -> set[str]:
        """Those whose speedup will not be shown, and the baselines that have only such variants."""
        from gpusweep.engine.rejected import rejected

        found = {} if self._planned.config.settle else rejected(self._plan, self._planned)
        wrong = {name for name, result in found.items() if "invalid" in result}
        compared = [cell for cell in self._planned.cells if cell.id != cell.baseline]
        needed = {cell.baseline for cell in compared if cell.id not in wrong}
        return wrong | {cell.baseline for cell in compared if cell.baseline not in needed}

    def _settle(self) -> None:
        planned, wrong = self._planned, functools.cache(self._wrong)

        def blocks() -> list[raw.Measurement]:
            return planned.of(self._stored(), "time")

        def wanted(before: list[raw.Measurement]) -> dict[str, int]:
            more = settle.wanted(planned, before, self._job.gpu_model)
            return {name: count for name, count in more.items() if name not in wrong()}

        while more := wanted(before := blocks()):
            for block in needs.Tasks(planned, self._stored()).blocks(more):
                self._take(block)
                if settle.is_spent(planned, blocks()):
                    return
            old, new = (needs.paired_blocks(planned, each) for each in (before, blocks()))
            if all(new[name] == old[name] for name in more):
                return  # Whatever is still unsettled keeps failing.

    def _choose(self) -> None:
        from gpusweep.engine.choosing import Choosing

        before = self._planned.cells
        strategy = "trying" if self._planned.config.tries else "search"
        run = importlib.import_module(f"gpusweep.engine.{strategy}").run
        run(Choosing(self._station, self._take, self._settle))
        self._planned.cells = before
        chosen.adopt(self._planned, self._stored())

    def _deferred_tasks(self) -> list[Task]:
        maker, job = needs.Tasks(self._planned, self._stored()), self._job
        return [
            task
            for name in self._planned.passes
            if PASSES[name].rule == job.rule
            for task in maker.missing(name, self._plan.profiler_setup)
            if task.gpu_model in (None, job.gpu_model)
        ]

    def _ends_timing(self) -> bool:
        """Whether no other job has still to time this experiment or check its outputs."""
        files.write_text(self._plan.work / "timed" / self._name, "")
        return all(
            (self._plan.work / "timed" / name).exists()
            for name, job in self._plan.jobs.items()
            if job.experiment == self._job.experiment and job.rule in ("outputs", *_TIMING)
        )

    def _tell_verdicts(self) -> None:
        from gpusweep.engine import results

        text = results.first_verdicts(self._plan, self._job.experiment)
        files.write_text(self._plan.early_verdicts / files.digest(self._name), text)
        progress.say(f"\n{text}\n")

    def run(self, early_verdicts: bool) -> None:
        if self._job.deferred:
            self._job.tasks = self._deferred_tasks()
        profiled = [task for task in self._job.tasks if PASSES[task.pass_name].profiler]
        plain = [task for task in self._job.tasks if task not in profiled]
        with self._station, ThreadPoolExecutor(1) as background:
            if early_verdicts and self._job.rule == "time":  # While the workload's imports run.
                self._analysis = background.submit(_import_analysis)
            if self._job.rule == "search":
                self._choose()
            for task in plain:
                self._take(task)
            if self._job.adds_blocks:
                self._settle()
            if early_verdicts and (plain or self._job.rule in _TIMING) and self._ends_timing():
                self._tell_verdicts()
            for task in profiled:
                self._take(task)


def _import_analysis() -> None:
    for module in ("gpusweep.engine.results", "scipy.special", "pandas"):
        importlib.import_module(module)
