"""The trace pass: run variants under nsys, and keep each report with its SQLite export."""

import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median_low

from gpusweep.analyse.stats.turns import leading_warmup
from gpusweep.config.passes import Feature, Trace
from gpusweep.errors import UserError
from gpusweep.harness import MEASURED_RANGE, STEP_RANGE, VARIANT_RANGE
from gpusweep.measure import failures, nsys_options, profilers, script
from gpusweep.measure.bench import Bench, Execution, Missing, Wrap
from gpusweep.measure.servers import HARNESS
from gpusweep.plan.model import Cell
from gpusweep.read.nsys.export import export, range_names
from gpusweep.store.records import CellResult, Findings

# What shows where the threads of a hung variant wait.
_FOR_HANGS: list[Feature] = ["os_runtime"]
# nsys otherwise starts a capture only on ranges whose names were registered beforehand.
_ENV = {"NSYS_NVTX_PROFILER_REGISTER_ONLY": "0"}
STARTUP_S = 30  # What nsys may add to a program's own time.


def profiler() -> str:
    return profilers.describe("nsys")


def _wrap(bench: Bench, settings: Trace, stem: Path) -> Wrap:
    ranked = bool(bench.config.launcher)
    own = nsys_options.for_here(settings, bench)
    if bench.config.workload:  # Each variant runs in a fork.
        own["--trace-fork-before-exec"] = "true"
    own["--output"] = profilers.literal(stem) + ("-rank%RANK%" if ranked else "")
    nsys = [str(profilers.program("nsys")), "profile", *profilers.flags(own, settings.flags)]
    before = [sys.executable, str(HARNESS / "rank.py")] if ranked else []
    # nsys always follows the whole tree. The first process's id lets the others be left out.
    note_pid = ["/bin/sh", "-c", 'echo $$ >> "$0"; exec "$@"', str(stem.with_suffix(".pids"))]
    return lambda argv: [*before, *nsys, *(note_pid if settings.processes == "main" else []), *argv]


def _export(bench: Bench, stem: Path) -> list[Path]:
    reports = sorted(stem.parent.glob(f"{stem.name}*.nsys-rep"))
    if not reports:
        raw_only = any(stem.parent.glob(f"{stem.name}*.qdstrm"))
        fix = (
            profilers.LIBDW if raw_only else "Run `gpusweep doctor`, and check the trace settings."
        )
        log = bench.last_log
        fix = profilers.COUNTER_PERMISSION if "ERR_NVGPUCTRPERM" in log else fix
        raise Missing(f"nsys wrote no report. {'' if raw_only else profilers.complaint(log)}", fix)
    try:
        for report in reports:
            export(report, report.with_suffix(".sqlite"))
    except UserError as error:
        raise Missing(str(error), "Run `gpusweep doctor`.") from None
    return [report.with_suffix(".sqlite") for report in reports]


def _run_command(bench: Bench, cell: Cell, settings: Trace, stem: Path) -> Execution:
    wrap, timeout_s = _wrap(bench, settings, stem), bench.config.timeout_s + STARTUP_S
    execution = bench.run_command(cell, wrap, each_rank=True, env=_ENV, timeout_s=timeout_s)
    if settings.duration_s:
        execution.outcome.status = 0  # nsys itself ended the program.
    return execution


def range_durations(bench: Bench, cell: Cell, name: str) -> tuple[Execution, list[int]]:
    """Run a command with NVTX alone traced, and give the length of each range of that name."""
    from gpusweep.read.capture import open_capture
    from gpusweep.store.tables.trace import NVTX_RANGES

    stem = Path(tempfile.mkdtemp(dir=bench.scratch)) / "ranges"
    execution = _run_command(bench, cell, Trace(collect=["nvtx"]), stem)
    durations = []
    for capture in [] if execution.outcome.failure else _export(bench, stem):
        with open_capture(capture, [NVTX_RANGES]) as tables:
            ranges = tables.where(name=name).rows(NVTX_RANGES, ["start_ns", "end_ns"])
        spans = sorted((row["start_ns"], row["end_ns"]) for row in ranges if row["end_ns"])
        durations += [end - start for start, end in spans]
    if not (durations or execution.outcome.failure):
        _check_ranges(bench, sorted(stem.parent.glob("*.sqlite")), {cell.id: CellResult()})
    return execution, durations


def _check_ranges(bench: Bench, captures: list[Path], results: dict[str, CellResult]) -> None:
    """Without its ranges, no event of a trace belongs to any variant or step."""
    found = set[str]().union(*map(range_names, captures))
    ran = [name for name, result in results.items() if "failure" not in result]
    if bench.config.workload and any(MEASURED_RANGE + name not in found for name in ran):
        raise Missing(
            f"{profiler()} recorded none of the NVTX ranges that mark a variant's steps.",
            "Keep nvtx in any --trace under trace.flags, and run `gpusweep doctor`.",
        )
    subject = bench.planned.subject
    if ran and "nvtx" in subject.packages and all(map(_is_ours, found)):
        cell = bench.cell(ran[0])
        if profilers.hears_nvtx(subject.python, bench.env(cell, bench.values(cell))) is False:
            message = f"{profiler()} cannot record the ranges of the nvtx package in use."
            bench.lacks(message, profilers.OLDER_NVTX)


def _is_ours(range_name: str) -> bool:
    return range_name.startswith((VARIANT_RANGE, MEASURED_RANGE, STEP_RANGE))


def _capture(bench: Bench, names: Sequence[str], settings: Trace) -> dict[str, CellResult]:
    stem = bench.folder / f"trace{len(bench.commands):03d}"
    if bench.config.command:
        execution, source = (
            _run_command(bench, bench.cell(names[0]), settings, stem),
            bench.config.time,
        )
        failure = execution.outcome.failure
        results = {names[0]: bench.failed(failure) if failure else CellResult()}
        if source.printed:  # The same clock under nsys shows the profiler's overhead.
            with suppress(ValueError):
                times = source.printed_ns(execution.matches(source.printed))
                results[names[0]]["traced_ns"] = median_low(times[leading_warmup(times) :])
    else:
        steps = {
            "steps": settings.steps,
            "warmup": bench.config.timing.warmup,
            "all_threads": False,
        }
        wrap = _wrap(bench, settings, stem)
        timeout_s = bench.config.timeout_s + (STARTUP_S if len(names) > 1 else 5)
        spec, takes_turn = {"settings": steps}, bench.station.job.shares_gpu
        results = script.run(bench, names, spec, wrap, takes_turn, timeout_s=timeout_s)
    captures = [path.name for path in _export(bench, stem)]
    if not results:
        problem = profilers.complaint(bench.last_log)
        raise Missing(f"nsys did not start the workload. {problem}", "Run `gpusweep doctor`.")
    _check_ranges(bench, [bench.folder / name for name in captures], results)
    extra = CellResult(captures=captures)
    if (pids := stem.with_suffix(".pids")).exists():
        extra["pids"] = [int(pid) for pid in pids.read_text().split()]
    return {name: result | extra for name, result in results.items()}


def measure(bench: Bench, names: Sequence[str]) -> Findings:
    settings = bench.config.trace
    watchful = settings.model_copy(update={"collect": [*settings.collect, *_FOR_HANGS]})
    results: dict[str, CellResult] = {}

    def hung(result: CellResult | None) -> bool:
        return bool(result and result.get("failure_kind") == "hung")

    known = [name for name in names if hung(failures.noted(bench, name))]
    for group in script.together(bench, [name for name in names if name not in known]):
        while group := [name for name in group if name not in results]:
            results |= _capture(bench, group, settings)
    if not set(_FOR_HANGS) <= set(settings.collect):
        known += [name for name, result in results.items() if hung(result)]
    for name in known:
        results |= _capture(bench, [name], watchful)
    return {"cells": results, "profiler": profiler()}
