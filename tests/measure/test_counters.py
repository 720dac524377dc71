"""Choosing launches for ncu from real traces."""

import re
from collections import Counter

from gpusweep.config.passes import Counters
from gpusweep.measure import selection
from gpusweep.trace.launches import Kernel, Step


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
    selection.apply_limits(kernels, Counters(), budget_s=7, processes=[steps])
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


def test_launches_are_numbered_by_shape_if_that_lets_fewer_repeats_through():
    def kernel(name, shape, invocations):
        return Kernel("cell", name, name, shape, 0, invocations)

    def chosen(kernels, wanted):
        step = Step(kernels, Counter(k.name for k in kernels for _ in k.invocations))
        found = selection.Filter.of([step], [kernels[index] for index in wanted], Counters())
        return found.options.get("--filter-mode"), found.numbers

    layers = [kernel("a", "1", [1, 2, 3]), kernel("a", "2", [4]), kernel("b", "1", [1, 2, 3, 4])]
    assert chosen(layers, [0, 1, 2]) == ("per-launch-config", {1})
    assert chosen([kernel("a", str(n), [n]) for n in range(1, 9)], [4]) == (None, {5})


def test_a_slow_variant_takes_no_more_of_the_budget_than_a_fast_one():
    def step(name, ns):
        shares = {f"{name}{share}": share for share in (6, 3, 1)}
        return Step([Kernel(name, n, n, "", 0, [1], 32, ns * s) for n, s in shares.items()], {})

    ranked = selection.by_priority([step("slow", 1000), step("fast", 10)])
    assert [kernel.name for kernel in ranked[:4]] == ["slow6", "fast6", "slow3", "fast3"]


def test_each_variant_pays_for_a_process_of_its_own(capture):
    processes = [[step_of(capture, "sync_once.sqlite")] for _ in range(3)]
    kernels = selection.by_priority(steps[0] for steps in processes)
    selection.apply_limits(kernels, Counters(), budget_s=8, processes=processes)
    assert [kernel.skipped is None for kernel in kernels] == [True, True, False]
    assert "another variant or condition has its counters" in kernels[2].skipped
