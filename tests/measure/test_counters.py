"""Choosing launches for ncu from real traces."""

import re

from gpusweep.config.passes import Counters
from gpusweep.measure import selection


def step_of(capture, name, range_name="step"):
    return selection.first_steps(capture(name), ["cell"], range_name)["cell"]


def test_one_launch_of_each_kernel_and_shape_of_one_step(capture):
    step = step_of(capture, "small_unfused.sqlite")
    assert sum(step.within.values()) == sum(len(k.invocations) for k in step.kernels) == 60
    assert len({(k.mangled_name, k.shape) for k in step.kernels}) == len(step.kernels) < 10
    assert sum(step_of(capture, "small_unfused.sqlite", None).within.values()) == 480
    assert step_of(capture, "small_unfused.sqlite", "no such range").kernels == []


def test_the_budget_goes_to_the_costliest_kernels(capture):
    kernels = selection.by_priority(steps := [step_of(capture, "cnn_base.sqlite")])
    assert kernels[0].traced_ns == max(kernel.traced_ns for kernel in kernels)
    selection.apply_limits(kernels, Counters(), budget_s=5, processes=[steps])
    assert [k.skipped is None for k in kernels[:5]] == [True, True, True, False, False]


def test_a_kernel_that_variants_share_does_not_use_up_the_budget(capture):
    steps = [
        step_of(capture, f"{name}.sqlite") for name in ("sync_each", "sync_once", "small_fused")
    ]
    (each,), (once,), (fused,) = (step.kernels for step in steps)
    assert fused.traced_ns < once.traced_ns
    assert [id(kernel) for kernel in selection.by_priority(steps)] == [
        id(each),
        id(fused),
        id(once),
    ]


def test_later_conditions_are_numbered_on_from_earlier_ones(capture):
    steps = [step_of(capture, "sync_once.sqlite") for _ in range(2)]
    (kernel,) = steps[0].kernels
    both = selection.Filter.of(steps, [kernel, *steps[1].kernels], Counters())
    names, numbers = both.options["--kernel-id"].split(":")[3:]
    assert re.fullmatch(names, kernel.mangled_name)
    assert numbers == f"^(1|{len(kernel.invocations) + 1})$"


def test_each_variant_pays_for_a_process_of_its_own(capture):
    processes = [[step_of(capture, "sync_once.sqlite")] for _ in range(3)]
    kernels = selection.by_priority(steps[0] for steps in processes)
    selection.apply_limits(kernels, Counters(), budget_s=6, processes=processes)
    assert [kernel.skipped is None for kernel in kernels] == [True, True, False]
