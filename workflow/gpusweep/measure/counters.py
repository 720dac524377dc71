"""The counters pass: share a budget of ncu's time among the kernels of the traced steps."""

import os
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict

from gpusweep.harness.budget import Budget
from gpusweep.measure import ncu, profilers, repeats, script, selection
from gpusweep.measure.bench import Bench
from gpusweep.plan import sharing
from gpusweep.store import raw
from gpusweep.store.records import CellResult, Findings
from gpusweep.trace.launches import Step

_MOST_AT_ONCE = 4  # Each holds its workload's imports in memory while it waits.


def _traces(bench: Bench, names: Sequence[str]) -> dict[str, raw.Measurement]:
    planned = bench.planned
    found = planned.of(bench.plan.stored(planned), "trace") if "trace" in planned.passes else []
    return {name: each for each in found for name in names if each.succeeded(name)}


def _traced(
    bench: Bench, taken: dict[str, raw.Measurement]
) -> tuple[dict[str, Step], dict[str, str]]:
    """Each cell's first traced step, and the name of the trace that it is in."""
    traces = {n: m.folder / m.cells[n]["captures"][0] for n, m in taken.items()}
    cells = defaultdict(list)
    for name, path in traces.items():
        cells[path].append(name)
    steps: dict[str, Step] = {}
    for path, held in cells.items():
        steps |= selection.first_steps(path, held, ncu.step_range(bench))
    return steps, {name: raw.capture_name(path) for name, path in traces.items()}


def _skip_repeats(bench: Bench, steps: dict[str, Step], taken: dict[str, raw.Measurement]) -> None:
    if bench.config.counters.variants == "all" or bench.config.own_processes:
        return
    step_ns = {n: ns for n, m in taken.items() if (ns := m.cells[n].get("traced_ns"))}
    for name, twin in repeats.twins(bench.planned.cells, steps, step_ns).items():
        for kernel in steps[name].kernels:
            kernel.skipped = f"{twin.variant} runs it alike; see counters.variants"


def _runs(bench: Bench, names: Sequence[str]) -> list[list[str]]:
    """The cells of each run of ncu.

    Each variant gets its own. In forks of one run, ncu 2025.3 took some 5 s longer for each, and
    for one workload it profiled only the first.
    """
    return [own for run in script.together(bench, names) for own in script.by_process(bench, run)]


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
            results |= ncu.profile(own, names, ncu.filters_for(settings, traced), budget)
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
    taken = _traces(bench, names)
    steps, traces = _traced(bench, taken)
    _skip_repeats(bench, steps, taken)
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
