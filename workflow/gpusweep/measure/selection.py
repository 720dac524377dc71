"""Choose the launches for ncu from the trace: one of each kernel and shape, the costliest first."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from gpusweep.config.passes import Counters
from gpusweep.read.capture import open_capture
from gpusweep.store.memory import Remembered
from gpusweep.store.tables.trace import KERNELS, NVTX_RANGES
from gpusweep.trace.launches import Kernel, Step, first_step

# ncu's cost for one launch on an H200: seconds to set up, seconds to instrument a long kernel's
# code, and how often the kernel is replayed.
_COST = {"basic": (0.3, 0, 10), "full": (2.3, 1.0, 45), None: (0.85, 1.0, 25)}
_LONG_REGISTERS = 128  # A trace does not give a kernel's length, but its registers hint at it.
_START_S = 2.5  # For a process's context and set-up, and ncu's first launch in it.
_SPENT = "counters.budget_s was spent on costlier kernels"
_SPENT_ON_TWIN = "counters.budget_s was spent; another variant or condition has its counters"


def first_steps(capture: Path, cells: Sequence[str], range_name: str | None) -> dict[str, Step]:
    with open_capture(capture, [KERNELS, NVTX_RANGES]) as tables:
        once = Remembered(tables.folder, tables.filters)
        return {cell: first_step(once, cell, range_name) for cell in cells}


def by_priority(steps: Iterable[Step]) -> list[Kernel]:
    """Those with the largest share of their step first, so that a slow variant takes no more than
    a fast one. A kernel that an earlier variant launches alike waits its turn."""
    seen, ranked = Counter[tuple[str, str]](), []
    for step in steps:
        total = sum(kernel.traced_ns for kernel in step.kernels) or 1
        for kernel in step.kernels:
            key, ns = kernel.key, kernel.traced_ns
            ranked.append(((seen[key], -ns / total, -ns), kernel))
            seen[key] += not kernel.skipped
    return [kernel for _, kernel in sorted(ranked, key=lambda pair: pair[0])]


def _numbered(steps: Sequence[Step], by_shape: bool) -> Iterator[tuple[Kernel, list[int]]]:
    """Each kernel of one process's steps, with the numbers that ncu gives its launches.

    ncu numbers the launches of each name through a process, or those of each name and shape. It
    counts only those that pass its NVTX filter (seen with 2025.3).
    """
    of_name, of_shape = Counter[str](), Counter[tuple[str, str]]()
    for step in steps:
        for kernel in step.kernels:
            if by_shape:
                first = of_shape[kernel.key] + 1
                of_shape[kernel.key] += len(kernel.invocations)
                yield kernel, list(range(first, of_shape[kernel.key] + 1))
            else:
                yield kernel, [of_name[kernel.mangled_name] + n for n in kernel.invocations]
        of_name += step.within


def _launch_s(kernel: Kernel, settings: Counters) -> float:
    setup_s, code_s, replays = _COST.get(settings.set, _COST["full"])
    length = min((kernel.registers or 0) / _LONG_REGISTERS, 1) ** 2
    return setup_s + code_s * length + replays * kernel.traced_ns / len(kernel.invocations) / 1e9


@dataclass
class Filter:
    """A process has one, which takes each chosen name at each chosen number. So a kernel also
    costs the other launches that its choice lets through."""

    by_shape: bool
    names: set[str]
    numbers: set[int]
    cost_s: float

    @classmethod
    def of(cls, steps: Sequence[Step], chosen: Iterable[Kernel], settings: Counters) -> "Filter":
        """By the way of numbering that costs least."""
        own, taken = None if settings.launches == "all" else 1, set(map(id, chosen))

        def numbering(by_shape: bool) -> Filter:
            numbered = list(_numbered(steps, by_shape))
            wanted = [(kernel, launches) for kernel, launches in numbered if id(kernel) in taken]
            names = {kernel.mangled_name for kernel, _ in wanted}
            numbers = {n for _, launches in wanted for n in launches[:own]}
            cost_s = _START_S + sum(
                _launch_s(kernel, settings) * len(numbers.intersection(launches))
                for kernel, launches in numbered
                if kernel.mangled_name in names
            )
            return cls(by_shape, names, numbers, cost_s)

        return min(map(numbering, (False, True)), key=lambda each: each.cost_s)

    @property
    def options(self) -> dict[str, str]:
        names = "|".join(sorted(map(re.escape, self.names)))
        numbers = "|".join(map(str, sorted(self.numbers)))
        return {
            **({"--filter-mode": "per-launch-config"} if self.by_shape else {}),
            "--kernel-name-base": "mangled",
            "--kernel-id": f"::regex:^({names})$:^({numbers})$",
        }


def apply_limits(
    kernels: Sequence[Kernel],
    settings: Counters,
    budget_s: float,
    processes: Sequence[Sequence[Step]],
) -> None:
    """Mark those that the filter or the time budget leaves out. The costliest always fits."""
    places = {id(k): at for at, steps in enumerate(processes) for s in steps for k in s.kernels}
    chosen: list[list[Kernel]] = [[] for _ in processes]
    costs, taken = [0.0] * len(processes), set[tuple[str, str]]()
    for kernel in (kernel for kernel in kernels if not kernel.skipped):
        at, spent = places[id(kernel)], sum(costs)
        cost = Filter.of(processes[at], [*chosen[at], kernel], settings).cost_s
        if settings.kernels and not re.search(settings.kernels, kernel.name):
            kernel.skipped = "counters.kernels does not match it"
        elif spent and cost > costs[at] and spent - costs[at] + cost > budget_s:
            kernel.skipped = _SPENT_ON_TWIN if kernel.key in taken else _SPENT
        else:
            taken.add(kernel.key)
            chosen[at].append(kernel)
            costs[at] = cost
