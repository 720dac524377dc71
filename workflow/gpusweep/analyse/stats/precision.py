"""The default number of blocks: a few where the machine is quiet, and more where it is not.

A comparison never stops because its interval has just cleared 1, which would raise false alarms.
It stops once it is precise, lies within the margin, or leaves no doubt at all.
"""

import math
from collections.abc import Sequence
from itertools import compress

from gpusweep.analyse.stats.paired import Comparison, Standard, detectable
from gpusweep.config.criteria import BLOCKS_WORKLOAD, FEWEST_BLOCKS, MOST_BLOCKS

TARGET = 0.03  # The change that the A/A control must be able to show.
BEYOND_DOUBT = 3  # An effect of this many half-widths of its interval.
BUDGET_S = 25  # Of one condition's blocks. Past it, few more are taken.
OVERTIME_S = 40
_SMALL = 4 * TARGET  # A clear effect below this goes on for as long as the control does.
_WORTH_TRYING = 1.5 * TARGET  # A few blocks know the noise only roughly.


def is_clear(found: Comparison, standard: Standard, min_speedup: float | None = None) -> bool:
    if not (found.speedup and found.ci_high) or found.blocks < FEWEST_BLOCKS:
        return False
    effect, half = abs(math.log(found.speedup)), math.log(found.ci_high / found.speedup)
    if half <= math.log1p(standard.margin) / 2:
        return True
    if min_speedup and found.reaches(min_speedup) is None:
        return False
    return found.verdict == "equivalent" or effect >= BEYOND_DOUBT * half


def is_worth_refining(control: Comparison, seconds: float, standard: Standard) -> bool:
    """Whether it misses the target, and more blocks could reach it, or halve it, in good time."""
    in_budget, last = seconds < BUDGET_S, MOST_BLOCKS
    if not in_budget:  # Then only for a target that is nearly reached.
        last = min(int(control.blocks * OVERTIME_S / seconds), last)
    if control.noise is None or control.blocks >= last:
        return False
    now, best = (detectable(control.noise, n, standard) for n in (control.blocks, last))
    return now > TARGET and best <= (max(_WORTH_TRYING, now / 2) if in_budget else TARGET)


def needing_a_block(
    found: Sequence[Comparison],
    control: Comparison,
    seconds: float,
    standard: Standard,
    min_speedup: float | None = None,
) -> list[bool]:
    """For each comparison of one condition, and last for its control.

    The condition's blocks have taken `seconds` so far.
    """
    doubtful = [not is_clear(each, standard, min_speedup) for each in found]
    with_control = [
        in_doubt or abs(math.log(each.speedup or 1)) < _SMALL
        for each, in_doubt in zip(found, doubtful, strict=True)
    ]
    # More blocks for the control cost only what those who take part in them cost.
    blocks, pair = [each.blocks for each in found], 2 * control.blocks
    share = (pair + sum(compress(blocks, with_control))) / (pair + sum(blocks) or 1)
    refining = any(blocks) and is_worth_refining(control, seconds * share, standard)
    most = MOST_BLOCKS if seconds < BUDGET_S or refining else BLOCKS_WORKLOAD
    needs = zip(blocks, with_control if refining else doubtful, strict=True)
    return [*(0 < count < most and need for count, need in needs), refining]
