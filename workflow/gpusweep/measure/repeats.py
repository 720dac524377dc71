"""Find the variants of which ncu would tell nothing new."""

from collections.abc import Mapping, Sequence

from gpusweep.plan.model import Cell
from gpusweep.trace.launches import Step

# Times within these factors of each other count as the same. A kernel's repeats to about 1%.
_STEPS, _KERNELS, _JITTER_NS = 1.1, 1.03, 200


def _are_alike(a: float, b: float, factor: float = _STEPS, slack: float = 0) -> bool:
    return max(a, b) <= factor * min(a, b) + slack


def _have_same_kernels(*steps: Step) -> bool:
    ours, theirs = ({(k.key, k.registers): k.quickest_ns for k in step.kernels} for step in steps)
    return ours.keys() == theirs.keys() and all(
        _are_alike(ns, theirs[key], _KERNELS, _JITTER_NS) for key, ns in ours.items()
    )


def twins(
    cells: Sequence[Cell], steps: Mapping[str, Step], step_ns: Mapping[str, int]
) -> dict[str, Cell]:
    """For each cell that can be left out, the one that is profiled in its place.

    A baseline and the fastest variants always are. Another is left out if one of those runs the
    same kernels at the same speed in a longer or shorter step, so that they differ elsewhere.
    """
    known, found = [cell for cell in cells if cell.id in steps and cell.id in step_ns], {}
    for condition in {cell.condition for cell in known}:
        rivals = [cell for cell in known if cell.condition == condition]
        least = min(step_ns[cell.id] for cell in rivals)
        kept = [c for c in rivals if c.id == c.baseline or _are_alike(step_ns[c.id], least)]
        for cell in (cell for cell in rivals if cell not in kept):
            for other in reversed(kept):
                differs = not _are_alike(step_ns[cell.id], step_ns[other.id])
                if differs and _have_same_kernels(steps[cell.id], steps[other.id]):
                    found[cell.id] = other
    return found
