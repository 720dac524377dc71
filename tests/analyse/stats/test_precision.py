"""The default number of blocks."""

import numpy as np
import pytest

from gpusweep.analyse.stats.paired import CHANGES, Standard, compare, judge
from gpusweep.analyse.stats.precision import is_worth_refining, needing_a_block


def stopped(random, noise, speedup=1.0, seconds_a_block=0, min_speedup=None):
    baseline, variant, control = np.exp(random.normal(0, noise / 2**0.5, (3, 20)))
    for blocks in range(4, 21):
        found, floor = (
            compare(baseline[:blocks], other[:blocks], Standard())
            for other in (variant / speedup, control)
        )
        if not needing_a_block([found], floor, blocks * seconds_a_block, Standard(), min_speedup)[
            0
        ]:
            return found
    raise AssertionError("it never stopped")


def blocks(*args, **options):
    random = np.random.default_rng(0)
    return np.median([stopped(random, *args, **options).blocks for _ in range(21)])


def test_blocks_follow_the_noise():
    assert blocks(0.002) == 4
    assert 6 < blocks(0.015, speedup=1.1) < 14  # As many as the control needs.
    assert blocks(0.015, speedup=2) == 4
    assert blocks(0.2, speedup=20) == 4  # No number of blocks would bring it to 3%.
    assert blocks(0.05) == 20


def test_costly_blocks_go_only_to_a_verdict_in_doubt():
    assert blocks(0.015, speedup=2, seconds_a_block=60) == 4
    assert blocks(0.05, seconds_a_block=60) == 10
    assert blocks(0.015, speedup=2, seconds_a_block=60, min_speedup=2) == 10


@pytest.mark.parametrize(
    ("noise", "seconds", "goes_on"),
    [(0.029, 24, True), (0.029, 27, True), (0.029, 40, False), (0.04, 24, True), (0.04, 27, False)],
)
def test_past_the_budget_blocks_go_on_only_to_a_target_within_reach(noise, seconds, goes_on):
    assert is_worth_refining(judge(0, noise, 16, Standard()), seconds, Standard()) == goes_on


@pytest.mark.parametrize("noise", [0.01, 0.02, 0.04])
def test_stopping_early_keeps_the_error_rates(noise):
    random = np.random.default_rng(1)
    assert np.mean([stopped(random, noise).verdict in CHANGES for _ in range(250)]) <= 0.05
    assert (
        np.mean([stopped(random, noise, 1.03).verdict == "equivalent" for _ in range(100)]) < 0.03
    )


def test_a_control_that_cannot_reach_the_target_goes_on_while_that_halves_its_figure():
    def goes_on(blocks):
        return is_worth_refining(judge(0, 0.06, blocks, Standard()), blocks, Standard())

    assert [goes_on(blocks) for blocks in (4, 6, 9)] == [True, True, False]


def test_a_control_is_not_charged_for_the_variants_that_have_stopped():
    control, far, near = (judge(ratio, 0.018, 6, Standard()) for ratio in (0, 1.5, 0.08))
    assert needing_a_block([far] * 7, control, 36, Standard()) == [False] * 7 + [True]
    assert needing_a_block([near] * 7, control, 36, Standard()) == [False] * 8
