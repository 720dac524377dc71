"""One run of ncu: its command line, its filters, and what came of it."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gpusweep.config import command
from gpusweep.config.passes import Counters
from gpusweep.harness import STEP_RANGE
from gpusweep.harness.budget import Budget
from gpusweep.host import nsight
from gpusweep.measure import launchers, profilers, script, selection
from gpusweep.measure.bench import Bench, Missing, Wrap
from gpusweep.store.records import CellResult
from gpusweep.trace.launches import Step

# What diagnosis reads, in about half the replays of the full set. The last two came in 2024.
SECTIONS = (
    *("SpeedOfLight", "SpeedOfLight_RooflineChart", "LaunchStats", "Occupancy"),
    *("MemoryWorkloadAnalysis", "ComputeWorkloadAnalysis", "SchedulerStats", "WarpStateStats"),
    *("SourceCounters", "WorkloadDistribution", "PmSampling"),
)


def step_range(bench: Bench) -> str | None:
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
    # With the slash it means push/pop ranges; without, start/end ones.
    if name := step_range(bench):
        escaped = re.sub(r"([@,\[\]/*+\\])", r"\\\1", name)
        argv += [f"--nvtx-include={escaped}/", f"--nvtx-include={escaped}"]
    return lambda program: [*argv, *profilers.flags(own, settings.flags), *program]


def _first_rank(wrap: Wrap) -> Wrap:
    """ncu follows a launcher's children, and srun's ranks are none. One of them runs under it."""
    script = f'[ "$SLURM_PROCID" = 0 ] || shift {len(wrap([]))}; exec "$@"'
    return lambda program: ["/bin/sh", "-c", script, "sh", *wrap(program)]


def _check(bench: Bench, report: Path) -> None:
    log = bench.last_log
    if "ERR_NVGPUCTRPERM" in log:
        raise Missing("ncu may not read the GPU's counters.", profilers.COUNTER_PERMISSION)
    if not report.exists() and re.search("==ERROR== (?!The application returned)", log):
        fix = "Run `gpusweep doctor`, and check the counters settings."
        raise Missing(f"ncu wrote no report. {profilers.complaint(log)}", fix)


def profile(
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
        results = script.run(bench, names, spec, wrap, takes_turn=True, **options)
    _check(bench, report)
    if not (results or budget.is_spent):
        problem = profilers.complaint(bench.last_log)
        raise Missing(f"ncu did not start the workload. {problem}", "Run `gpusweep doctor`.")
    captures = [report.name] if report.exists() else []
    return {
        name: result if "failure" in result else {"captures": captures}
        for name, result in results.items()
    }


def filters_for(settings: Counters, steps: Sequence[Step]) -> dict[str, str]:
    """With no traced step to choose from, ncu takes the first launch of each kernel and shape."""
    if steps:
        chosen = (kernel for step in steps for kernel in step.kernels if not kernel.skipped)
        return selection.Filter.of(steps, chosen, settings).options
    first = "1" if settings.launches == "distinct" else ""
    name = f"regex:{settings.kernels}" if settings.kernels else ""
    return {"--filter-mode": "per-launch-config", "--kernel-id": f"::{name}:{first}"}
