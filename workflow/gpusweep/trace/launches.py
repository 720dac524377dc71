"""The distinct kernels and shapes that one traced step launches."""

from collections import Counter
from dataclasses import dataclass

import pyarrow.compute as pc

from gpusweep.errors import UserError
from gpusweep.harness import MEASURED_RANGE, STEP_RANGE
from gpusweep.store.parquet import Tables
from gpusweep.store.tables.schema import Row
from gpusweep.store.tables.trace import KERNELS
from gpusweep.trace import ranges

_SHAPE = [f"{part}_{axis}" for part in ("grid", "block") for axis in "xyz"]
_COLUMNS = [
    *("name", "mangled_name", "start_ns", "end_ns", "pid", "call_start_ns", "call_end_ns"),
    *("dynamic_shared_bytes", "registers", *_SHAPE),
]


@dataclass
class Kernel:
    """A distinct kernel and shape within one step of one cell."""

    cell: str
    name: str
    mangled_name: str
    shape: str
    start_ns: int  # Of its first launch.
    invocations: list[int]  # Which of the step's launches of that name these are, from 1.
    registers: int | None = None
    traced_ns: int = 0
    quickest_ns: int = 0  # Of its launches.
    skipped: str | None = None

    @property
    def key(self) -> tuple[str, str]:
        """The same in every cell that launches it alike."""
        return self.mangled_name, self.shape


def shape(row: Row) -> str:
    """Of a row of `kernels` or `launches`."""
    grid, block = ("×".join(str(row[name]) for name in names) for names in (_SHAPE[:3], _SHAPE[3:]))
    return f"grid {grid}, block {block}, {row['dynamic_shared_bytes'] or 0} B dynamic shared"


@dataclass
class Step:
    """The first traced step of a cell."""

    kernels: list[Kernel]
    within: Counter[str]  # Launches of each mangled name.


def _window(tables: Tables, cell: str, range_name: str | None) -> tuple[int, int]:
    """When the cell's first step began and ended."""
    if range_name is None:
        return 0, 2**62
    measured = 0
    try:
        if range_name == STEP_RANGE:
            measured = ranges.instances(tables, MEASURED_RANGE + cell)["start_ns"][0].as_py()
        steps = ranges.instances(tables, range_name).to_pylist()
    except UserError:
        return 0, 0
    first = next(step for step in steps if step["start_ns"] >= measured)
    return first["start_ns"], first["end_ns"]


def first_step(tables: Tables, cell: str, range_name: str | None) -> Step:
    start, end = _window(tables, cell, range_name)
    launched = pc.field("call_start_ns")
    launches = tables.arrow(KERNELS, _COLUMNS).filter((launched >= start) & (launched < end))
    in_order = launches.sort_by([("call_start_ns", "ascending"), ("start_ns", "ascending")])
    step, found = Step([], Counter()), dict[tuple[str, str], Kernel]()
    for row in (row for batch in in_order.to_batches(2**16) for row in batch.to_pylist()):
        mangled = row["mangled_name"] or row["name"]
        step.within[mangled] += 1
        if (key := (mangled, shape(row))) not in found:
            found[key] = Kernel(cell, row["name"], *key, row["start_ns"], [], row["registers"])
        kernel, ns = found[key], row["end_ns"] - row["start_ns"]
        kernel.invocations.append(step.within[mangled])
        kernel.traced_ns += ns
        kernel.quickest_ns = min(kernel.quickest_ns or ns, ns)
    step.kernels = list(found.values())
    return step
