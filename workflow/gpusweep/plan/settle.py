"""The blocks to add after an experiment's first: by its `settle`, or else until it is precise."""

from collections import defaultdict
from collections.abc import Sequence

from gpusweep.analyse.stats import turns
from gpusweep.plan.model import Cell, ExperimentPlan
from gpusweep.store import raw

Pairs = dict[str, tuple[list[float], list[float]]]


def is_spent(planned: ExperimentPlan, blocks: Sequence[raw.Measurement]) -> bool:
    """Whether the blocks beyond each cell's first have used up the budget of `settle`."""
    if not planned.config.settle:
        return False
    counts: dict[str, int] = {}
    seconds = 0.0
    for block in blocks:
        counts |= {cell: counts.get(cell, 0) + 1 for cell in block.cells}
        if min((counts[cell] for cell in block.cells), default=0) > planned.config.first_blocks:
            seconds += block.record["seconds"]
    return seconds >= planned.config.settle.budget_s


def pairs(planned: ExperimentPlan, blocks: Sequence[raw.Measurement]) -> Pairs:
    """For each variant and control, its baseline's time and its own in each block."""
    baselines = {
        cell.id + raw.CONTROL * (cell.id == cell.baseline): cell.previous or cell.baseline
        for cell in planned.cells
    }
    found: Pairs = {name: ([], []) for name in baselines}
    clock = planned.config.verdict_clock
    latest = {name: block for block in blocks for name in block.cells}
    for block in (block for block in blocks if block.cells):
        rounds = block.turns()
        timed = {n: turns.Timed.of(ns[clock], rounds.get(n)) for n, ns in block.samples().items()}
        for name in timed.keys() & baselines.keys():
            baseline = baselines[name]
            alive = latest[name].succeeded(name) and latest.get(baseline, block).succeeded(baseline)
            if alive and baseline in timed and block.hardware == latest[name].hardware:
                found[name][0].append(timed[baseline].median)
                found[name][1].append(timed[name].beside(timed[baseline]))
    return found


def _until_precise(
    planned: ExperimentPlan, blocks: Sequence[raw.Measurement], compared: list[Cell]
) -> dict[str, int]:
    from gpusweep.analyse.stats import paired, precision, settle

    config, times = planned.config, pairs(planned, blocks)
    standard = settle.standard_for(config, len(compared))
    found = {name: paired.compare(*pair, standard) for name, pair in times.items()}
    seconds: dict[str, float] = defaultdict(float)
    for block in blocks:
        timing_s = block.record["seconds"] - block.record.get("start_seconds", 0)
        for result in block.cells.values():
            seconds[result["condition"]] += timing_s / len(block.cells)
    conditions = defaultdict(list)
    for cell in compared:
        conditions[cell.condition].append(cell)
    wanted: dict[str, int] = {}
    for condition, cells in conditions.items():
        baseline, spent = cells[0].baseline, seconds[condition]
        own, control = [found[cell.id] for cell in cells], found[baseline + raw.CONTROL]
        needs = precision.needing_a_block(own, control, spent, standard, config.accept.min_speedup)
        names = [*(cell.id for cell in cells), baseline]
        wanted |= {name: 1 for name, need in zip(names, needs, strict=True) if need}
    return wanted


def wanted(
    planned: ExperimentPlan, blocks: Sequence[raw.Measurement], gpu_model: str | None
) -> dict[str, int]:
    """How many more blocks each cell should get now."""
    from gpusweep.analyse.stats.settle import more_blocks  # Loads NumPy, which few plans need.

    compared = {cell.id: cell for cell in planned.cells if cell.id != cell.baseline}
    if not planned.config.settle:
        more = _until_precise(planned, blocks, list(compared.values()))
    elif is_spent(planned, blocks):
        more = {}
    else:
        times = pairs(planned, blocks)
        more = more_blocks({name: times[name] for name in compared}, planned.config)
    here = {cell.id for cell in planned.cells if cell.gpu_model in (None, gpu_model)}
    return {name: count for name, count in more.items() if name in here}
