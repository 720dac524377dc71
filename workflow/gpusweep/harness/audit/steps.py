"""Take steps, and note what each one gives."""

from __future__ import annotations

import ctypes
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from time import perf_counter_ns  # Bound now: a workload may replace the module's.
from typing import Any

from ..workload import Variant
from . import values
from .arrays import Array
from .parts import Part, parts
from .records import Output, Step, Times

FIRST_STEPS = 6  # Each of these is compared with the baseline's step of the same number.
# A step that repeats its output goes on, as a fault may show only now and then.
MOST_STEPS, MORE_S = 300, 0.03
SOME_STEPS, SOME_S = 20, 0.1  # A slower step gets longer for this many.
MILESTONES = [2**power for power in range(4, 11)]
SLOW_S = 2.0  # After this long, two steps will do.
STEADY = 1e-5  # Outputs no further apart than this differ by the order of a sum.
SMALL = 2**20  # Summing this many values takes about a millisecond.
_JOIN_S = 0.5
_SPOILED, _MOST_SPOILED = 8, 2**26  # Copies of the output, and their values together.
_M_PERTURB = -6


def threads_cpu_ns() -> int:
    """The CPU time that Python's other threads have used."""
    total = 0
    for thread in threading.enumerate():
        if thread.native_id and thread is not threading.current_thread():
            with suppress(OSError):  # Linux's id of its clock. Asking libc crashes if it has ended.
                total += time.clock_gettime_ns(~thread.native_id << 3 | 6)
    return total


class Stepper:
    def __init__(self, variant: Variant) -> None:
        self.variant = variant
        self.output: Any = None
        self.ns = 0  # Of the last step.
        self.times: list[Times] = []
        self.threads = 0  # Steps that left a thread at work.
        self._started: list[threading.Thread] = []

    def run(self) -> dict[str, Part]:
        """One step of a prepared variant."""
        self.output, before = None, set(threading.enumerate())
        self.variant.cuda.synchronize()
        start = perf_counter_ns()
        self.output = self.variant.run()
        self.ns = perf_counter_ns() - start
        self._started = [thread for thread in threading.enumerate() if thread not in before]
        return parts(self.output)

    def settle(self) -> None:
        """Wait for the threads that the last step started. Those of a pool never end."""
        deadline = time.perf_counter() + _JOIN_S * (self.variant.steps > 1)
        for thread in self._started:
            with suppress(RuntimeError, AssertionError):  # It was started outside Python.
                thread.join(max(deadline - time.perf_counter(), 0))
        self.threads += any(not thread.is_alive() for thread in self._started)
        self._started = []
        self.variant.cuda.synchronize()

    def sketch(self, most_summed: int = values.MOST_STORED) -> Output:
        """Of one more step."""
        began = perf_counter_ns()
        self.variant.prepare()
        reset_ns = perf_counter_ns() - began
        found = values.sketch(self.run(), most_summed)
        self.times.append(Times(reset_ns=reset_ns, step_ns=self.ns))
        self.settle()
        return found

    @contextmanager
    def spoiled_memory(self) -> Iterator[None]:
        """Fill the memory that the next output is likely to get, so that unwritten values show."""
        arrays = [part for part in parts(self.output).values() if isinstance(part, Array)]
        spoilers = [array.spoiler() for array in arrays]
        # A pool may hand out any of several free blocks, the last output's among them.
        copies = _SPOILED if self.variant.cuda.present else 1
        copies = min(copies, 1 + _MOST_SPOILED // (1 + sum(array.size for array in arrays)))
        self.output = None
        arrays.clear()
        with suppress(Exception):  # Memory may be short.
            held = [spoil() for spoil in spoilers * copies if spoil]
            self.variant.cuda.synchronize()
            held.clear()
        # Fresh pages hold zeros, which may be just what was never written. glibc can fill them.
        option = None if self.variant.cuda.present else getattr(ctypes.CDLL(None), "mallopt", None)
        try:
            if option:
                option(_M_PERTURB, 0x100)  # It fills with the complement of the lowest byte.
            yield
        finally:
            if option:
                option(_M_PERTURB, 0)


def later_steps(stepper: Stepper, first: Output, began: float) -> tuple[list[Step], int, bool]:
    """The steps worth keeping, the number taken, and whether the output is steady."""
    steps: list[Step] = [{"step": 1, "sketch": first}]
    count = 1
    while count < (FIRST_STEPS if time.perf_counter() - began < SLOW_S else 2):
        count += 1
        with stepper.spoiled_memory() if count == 3 else nullcontext():
            sketch = stepper.sketch(values.MOST_STORED if count == 3 else SMALL)
        if values.distance(sketch, steps[-1]["sketch"]):
            steps.append({"step": count, "sketch": sketch})
    if any(values.distance(step["sketch"], first) > STEADY for step in steps):
        return steps, count, False
    began, farthest, odd = time.perf_counter(), 0.0, []
    while FIRST_STEPS <= count < MOST_STEPS:
        if time.perf_counter() - began + stepper.ns / 1e9 > (MORE_S, SOME_S)[count < SOME_STEPS]:
            break
        count += 1
        if (apart := values.distance(sketch := stepper.sketch(SMALL), first)) > farthest:
            farthest, odd = apart, [Step(step=count, sketch=sketch)]
    return steps + odd, count, True


def milestones(stepper: Stepper) -> list[Step]:
    """Later steps with state, whose numbers are the same in every variant that reaches them."""
    variant, steps, deadline = stepper.variant, [], time.perf_counter() + SOME_S
    for number in MILESTONES:
        while variant.steps < number - 1 and time.perf_counter() < deadline:
            variant.prepare()
            variant.run()
        if time.perf_counter() >= deadline:
            break
        steps.append(Step(step=number, sketch=stepper.sketch(SMALL)))
    return steps
