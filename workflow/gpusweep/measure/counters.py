"""The counters pass: run variants under ncu, profiling only launches of a measured step."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from gpusweep.config import command
from gpusweep.config.passes import Counters
from gpusweep.harness import STEP_RANGE
from gpusweep.harness.budget import Budget
from gpusweep.host import nsight
from gpusweep.measure import launchers, profilers, repeats, script, selection
from gpusweep.measure.bench import Bench, Missing, Wrap
from gpusweep.plan import sharing
from gpusweep.store import raw
from gpusweep.store.records import CellResult, Findings
from gpusweep.trace.launches import Step

# What diagnosis reads, in about half the replays of the full set. The last two came in 2024.
SECTIONS = (
    *("SpeedOfLight", "SpeedOfLight_RooflineChart", "LaunchStats", "Occupancy"),
    *("MemoryWorkloadAnalysis", "ComputeWorkloadAnalysis", "SchedulerStats", "WarpStateStats"),
    *("SourceCounters", "WorkloadDistribution", "PmSampling"),
)
_MOST_AT_ONCE = 4  # Each holds its workload's imports in memory while it waits.


def _range(bench: Bench) -> str | None:
    return bench.config.trace.range if bench.config.command else STEP_RANGE


def _wrap(bench: Bench, report: Path, filters: dict[str, str]) -> Wrap:
    settings: Counters = bench.config.counters
    own = {
        "--export": profilers.literal(report),
        "--config-file": "off",
        "--target-processes": "all",
        "--clock-control": settings.clock_control,
        "--cache-control": settings.cache_control,
        "--replay-mode": settings.replay_mode,
        "--import-source": "yes",
        **({"--set": settings.set} if settings.set else {}),
        **({"--metrics": ",".join(settings.metrics)} if settings.metrics else {}),
        **filters,
    }
    if bench.config.trace.start == "profiler_api":
        own["--profile-from-start"] = "off"
    ncu, sections = profilers.program("ncu"), settings.sections
    if not (sections or settings.set):
        sections = [name for name in SECTIONS if name in nsight.sections(ncu)]
    argv = [str(ncu), "--nvtx", *(f"--section={name}" for name in sections)]
    if name := _range(bench):  # With the slash it means push/pop ranges; without, start/end ones.
        escaped = re.sub(r"([@,\[\]/*+\\])", r"\\\1", name)
        argv += [f"--nvtx-include={escaped}/", f"--nvtx-include={escaped}"]
    return lambda program: [*argv, *profilers.flags(own, settings.flags), *program]


def _first_rank(wrap: Wrap) -> Wrap:
    """ncu follows a launcher's children, and srun's ranks are none. One of them runs under it."""
    script = f'[ "$SLURM_PROCID" = 0 ] || shift {len(wrap([]))}; exec "$@"'
    return lambda program: ["/bin/sh", "-c", script, "sh", *wrap(program)]


def _traces(bench: Bench, names: Sequence[str]) -> dict[str, raw.Measurement]:
    planned = bench.planned
    run = raw.read_run(planned.folder, planned.run, bench.plan.hashes())
    found = planned.of(run, "trace") if "trace" in planned.passes else []
    return {name: each for each in found for name in names if each.succeeded(name)}


def _traced(bench: Bench, names: Sequence[str]) -> tuple[dict[str, Step], dict[str, str]]:
    """Each cell's first traced step, and the name of the trace that it is in."""
    traces = {n: m.folder / m.cells[n]["captures"][0] for n, m in _traces(bench, names).items()}
    cells = defaultdict(list)
    for name, path in traces.items():
        cells[path].append(name)
    steps: dict[str, Step] = {}
    for path, held in cells.items():
        steps |= selection.first_steps(path, held, _range(bench))
    return steps, {name: raw.capture_name(path) for name, path in traces.items()}


def _skip_repeats(bench: Bench, steps: dict[str, Step]) -> None:
    if bench.config.counters.variants == "all" or bench.config.own_processes:
        return
    traces = _traces(bench, list(steps))
    step_ns = {n: ns for n, m in traces.items() if (ns := m.cells[n].get("traced_ns"))}
    for name, twin in repeats.twins(bench.planned.cells, steps, step_ns).items():
        for kernel in steps[name].kernels:
            kernel.skipped = f"{twin.variant} runs it alike; see counters.variants"


def _check(bench: Bench, report: Path) -> None:
    log = bench.last_log
    if "ERR_NVGPUCTRPERM" in log:
        raise Missing("ncu may not read the GPU's counters.", profilers.COUNTER_PERMISSION)
    if not report.exists() and re.search("==ERROR== (?!The application returned)", log):
        fix = "Run `gpusweep doctor`, and check the counters settings."
        raise Missing(f"ncu wrote no report. {profilers.complaint(log)}", fix)


def _profile(
    bench: Bench, names: Sequence[str], filters: dict[str, str], budget: Budget
) -> dict[str, CellResult]:
    config = bench.config
    report = bench.folder / f"counters-{names[0]}.ncu-rep"
    options: dict[str, Any] = {
        "env": {"LC_ALL": "C"},
        "timeout_s": config.timeout_s + 2 * config.counters.budget_s,
    }
    wrap = _wrap(bench, report, filters)
    if config.command:
        if launchers.is_srun(command.words(config.launcher or [])):
            wrap, options["each_rank"] = _first_rank(wrap), True
        outcome = bench.run_command(bench.cell(names[0]), wrap, **options).outcome
        budget.spend(outcome.ns / 1e9)
        results = {names[0]: bench.failed(outcome.failure) if outcome.failure else CellResult()}
    else:
        steps = {"steps": 1, "warmup": config.timing.warmup, "all_threads": True}
        spec: dict[str, Any] = {"settings": steps, "ledger": budget.ledger}
        if config.counters.replay_mode == "kernel":  # Replays of a program must all be alike.
            spec["budget_s"] = budget.seconds
        results = script.run(bench, names, spec, wrap, **options)
    _check(bench, report)
    if not (results or budget.is_spent):
        problem = profilers.complaint(bench.last_log)
        raise Missing(f"ncu did not start the workload. {problem}", "Run `gpusweep doctor`.")
    captures = [report.name] if report.exists() else []
    return {
        name: result if "failure" in result else {"captures": captures}
        for name, result in results.items()
    }


def _runs(bench: Bench, names: Sequence[str]) -> list[list[str]]:
    """The cells of each run of ncu.

    Each variant gets its own. In forks of one run, ncu 2025.3 took some 5 s longer for each, and
    for one workload it profiled only the first.
    """
    return [own for run in script.together(bench, names) for own in script.by_process(bench, run)]


def _filters(settings: Counters, steps: Sequence[Step]) -> dict[str, str]:
    chosen = (kernel for step in steps for kernel in step.kernels if not kernel.skipped)
    return selection.Filter.of(steps, chosen, settings).options


def _untraced_filters(settings: Counters) -> dict[str, str]:
    """With no trace to choose from, ncu takes the first launch of each kernel and shape."""
    first = "1" if settings.launches == "distinct" else ""
    name = f"regex:{settings.kernels}" if settings.kernels else ""
    return {"--filter-mode": "per-launch-config", "--kernel-id": f"::{name}:{first}"}


def _at_once(bench: Bench) -> int:
    """Runs start, import and write their reports side by side, and take turns on the GPU."""
    if not sharing.takes_turns(bench.config):
        return 1
    cores = len(os.sched_getaffinity(0))
    return min(cores, sharing.CORES if bench.station.job.shares_gpu else _MOST_AT_ONCE)


def _profile_all(
    bench: Bench, runs: Sequence[list[str]], steps: dict[str, Step], budget: Budget
) -> dict[str, CellResult]:
    settings, waits = bench.config.counters, list[float]()

    def profile(own: Bench, names: list[str]) -> dict[str, CellResult]:
        results: dict[str, CellResult] = {}
        while (names := [name for name in names if name not in results]) and not budget.is_spent:
            traced = [steps[name] for name in names if name in steps]
            filters = _filters(settings, traced) if traced else _untraced_filters(settings)
            results |= _profile(own, names, filters, budget)
        waits.append(own.waited_s)
        return results

    began, at_once = time.monotonic(), min(_at_once(bench), len(runs) or 1)
    found = bench.side_by_side(profile, runs, at_once)
    # Waiting for each other is part of what they cost.
    bench.waited_s = max(min(sum(waits) / at_once, time.monotonic() - began - budget.spent_s), 0)
    return {name: result for results in found for name, result in results.items()}


def measure(bench: Bench, names: Sequence[str]) -> Findings:
    settings, profiler = bench.config.counters, profilers.describe("ncu")
    budget_s = settings.budget_s * len(names) / len(bench.planned.cells)
    steps, traces = _traced(bench, names)
    _skip_repeats(bench, steps)
    kernels = selection.by_priority(steps[name] for name in names if name in steps)
    runs = _runs(bench, [name for name in names if name in steps])
    selection.apply_limits(kernels, settings, budget_s, [[steps[n] for n in run] for run in runs])
    chosen = {kernel.cell for kernel in kernels if not kernel.skipped}
    wanted = [name for name in names if name in chosen]
    untraced = [[name] for name in names if name not in traces]
    budget = Budget(bench.scratch / "ledger", budget_s)
    results = _profile_all(bench, [*_runs(bench, wanted), *untraced], steps, budget)
    for kernel in kernels:
        if kernel.cell not in results and not kernel.skipped:
            kernel.skipped = "counters.budget_s ran out"
    for name in names:
        results.setdefault(name, {"captures": []})["trace"] = traces.get(name)
        results[name]["kernels"] = [
            asdict(k) | {"invocations": k.invocations[:1]} for k in kernels if k.cell == name
        ]
    return {"cells": results, "profiler": profiler}
