"""Variants that ncu need not profile, from real traces."""

from types import SimpleNamespace

import pytest

from gpusweep.measure import repeats, selection


@pytest.fixture
def left_out(capture):
    def find(slower=1.0, **variants):
        """Each variant is its trace and its step's time. The first is the baseline."""
        baseline = next(iter(variants))
        cells = [SimpleNamespace(id=name, condition="", baseline=baseline) for name in variants]
        steps = {
            name: selection.first_steps(capture(f"{trace}.sqlite"), [name], "step")[name]
            for name, (trace, _) in variants.items()
        }
        for kernel in steps["other"].kernels:
            kernel.quickest_ns *= slower
        found = repeats.twins(cells, steps, {name: ns for name, (_, ns) in variants.items()})
        return {name: twin.id for name, twin in found.items()}

    return find


BASE, BEST = ("sync_each", 2700), ("sync_once", 1700)


def test_a_variant_that_differs_only_outside_its_kernels_is_left_out(left_out):
    assert left_out(base=BASE, best=BEST, other=("sync_once", 2200)) == {"other": "base"}


def test_the_fastest_and_those_that_tie_with_it_are_profiled(left_out):
    assert not left_out(base=BASE, best=BEST, other=("sync_once", 1750))


def test_other_kernels_or_another_speed_are_profiled(left_out):
    assert not left_out(base=BASE, best=BEST, other=("small_fused", 2200))
    assert not left_out(1.08, base=BASE, best=BEST, other=("sync_once", 2200))


def test_a_change_with_no_effect_is_profiled_as_only_counters_can_say_why(left_out):
    assert not left_out(base=BASE, best=("small_fused", 20), other=("sync_each", 2700))
