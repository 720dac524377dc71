"""The operators pass: a few steps under torch.profiler, apart from the trace that it would slow."""

from collections.abc import Sequence

from gpusweep.measure.bench import Bench
from gpusweep.measure.players import run_each
from gpusweep.store.records import CellResult, Findings

_PROFILER_IMPORTS = ["torch._inductor.config"]  # As it starts, which takes seconds in each process.


def measure(bench: Bench, names: Sequence[str]) -> Findings:
    settings = {"folder": bench.folder, "warmup": bench.config.timing.warmup}
    found = run_each(bench, names, "operators", settings, _PROFILER_IMPORTS)
    # A variant that torch.profiler breaks has lost only the names of its operators.
    cells = {
        name: CellResult(captures=[]) if "failure" in result else result
        for name, result in found.items()
    }
    return Findings(cells=cells, profiler="torch.profiler")
