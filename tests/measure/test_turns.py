"""Variants in processes of their own, taking turns."""

import itertools
import os
import random

import pytest

from gpusweep.analyse.stats import precision
from gpusweep.config.passes import Timing
from gpusweep.measure.turns import Turns

NOTING = """
import os, sys

def note(*words):
    with open("seen.txt", "a") as seen:
        print(*words, file=seen)
"""


def seen(project):
    return [line.split() for line in (project.folder / "seen.txt").read_text().splitlines()]


def test_each_variant_has_a_fresh_process_in_each_block_and_they_alternate(project):
    project.write(
        "work.py",
        NOTING
        + """
def setup(ms, seed):
    assert seed == 7 and not {"pandas", "snakemake", "gpusweep", "pydantic"} & set(sys.modules)
    return lambda: note(os.getpid(), ms)
""",
    )
    timing = {"samples": 8, "warmup": 0}
    project.configure(nap={"factors": {"ms": [1, 2, 3]}, "blocks": 2, "seed": 7, "timing": timing})
    project.run()
    steps = seen(project)
    assert all(len({ms for p, ms in steps if p == pid}) == 1 for pid, _ in steps)
    turns = [pid for pid, _ in itertools.groupby(pid for pid, _ in steps)]
    assert sum(turns.count(pid) >= 2 for pid in set(turns)) >= 2 * 4
    assert set(project.table("samples").groupby(["block", "variant"])["round"].nunique()) == {4}
    assert set(project.table("control_samples").variant) == {"ms=1"}
    assert set(project.table("variants").output) == {"unchecked"}
    assert project.table("blocks").groupby("variant").position.nunique().max() > 1


def test_what_a_variant_does_to_its_process_reaches_no_other(project):
    project.write(
        "work.py",
        """
        import time
        import numpy as np

        SHARED = np.ones(4)

        def setup(way):
            if way == "meddles":
                np.sum = lambda values: -1
                SHARED[:] = 0
                time.sleep = lambda seconds: None
            return lambda: (time.sleep(0.005), np.sum(SHARED))
        """,
    )
    project.configure(nap={"factors": {"way": ["plain", "meddles", "same"]}, "blocks": 3})
    project.run()
    assert project.table("samples").query("variant != 'way=meddles'").ns.min() >= 5e6
    outputs = project.by_variant("variants", "output")
    assert (outputs["way=meddles"], outputs["way=same"]) == ("wrong", "identical")


def test_a_waiting_variants_threads_do_not_run_and_none_loses_cores(project):
    project.write(
        "work.py",
        """
        import os, threading, time

        def spin():
            while True:
                open("ticks", "a").write("x")
                time.sleep(0.001)

        def setup(way, cores):
            if way == "busy":
                threading.Thread(target=spin, daemon=True).start()

            def step():
                assert len(os.sched_getaffinity(0)) == cores
                before = os.path.getsize("ticks")
                time.sleep(0.02)  # A write that has begun may still end.
                assert way == "busy" or os.path.getsize("ticks") <= before + 1
            return step
        """,
    )
    project.write("ticks", "")
    cores = len(os.sched_getaffinity(0))
    project.configure(nap={"factors": {"way": ["calm", "busy"]}, "params": {"cores": cores}})
    project.run()
    assert project.table("variants").failure.isna().all()
    assert (project.folder / "ticks").stat().st_size


@pytest.mark.parametrize(("isolate", "imports"), [(False, 1), (True, 6)])
def test_installed_packages_are_imported_once_unless_isolated(project, isolate, imports):
    (project.site_packages() / "heavy.py").write_text(NOTING + "note('imported')\nSEEN = []")
    project.write(
        "work.py",
        "import heavy\ndef setup(ms):\n"
        "  heavy.SEEN.append(ms)\n  assert set(heavy.SEEN) == {ms}\n  return int",
    )
    project.configure(nap={"isolate": isolate, "python": "env"})
    project.run()
    assert project.table("variants").failure.isna().all()
    assert len(seen(project)) == imports


def test_what_one_variant_imports_is_imported_ahead_for_it_alone(project):
    (project.site_packages() / "heavy.py").write_text(NOTING + "note('imported')\nSEEN = []")
    project.write(
        "work.py",
        """
        import os, sys

        def setup(ms):
            if ms == 1:
                import heavy
                heavy.SEEN.append(os.getpid())
                assert set(heavy.SEEN) == {os.getpid()}
            assert ("heavy" in sys.modules) == (ms == 1)
            return int
        """,
    )
    project.configure(nap={"python": "env", "blocks": 4})
    project.run()
    assert project.table("variants").failure.isna().all()
    assert len(seen(project)) == 2  # For its outputs, and for all of its blocks.


def test_a_wrong_variant_gets_no_blocks_for_precision(project):
    project.write(
        "work.py",
        """
        import os, time

        def setup(way):
            with open(way, "a") as calls:
                calls.write("x")
            ms = 3 if way == "base" else 1 + 5 * (os.path.getsize(way) % 2)
            return lambda: time.sleep(ms / 1000) or [float(way == "wrong") + 1]
        """,
    )
    project.configure(nap={"factors": {"way": ["base", "right", "wrong"]}, "blocks": None})
    project.run()
    blocks = project.by_variant("verdicts", "blocks")
    assert blocks["way=right"] > blocks["way=wrong"] == 4


def test_a_control_gets_no_blocks_for_precision_if_every_variant_is_wrong(project, monkeypatch):
    monkeypatch.setattr(precision, "is_worth_refining", lambda control, *_: control.blocks < 6)
    project.write("work.py", "def setup(ms):\n    return lambda: [ms + 1.0]\n")
    project.configure(nap={"factors": {"ms": [0, 1]}, "blocks": None})
    project.run()
    assert list(project.table("measurements")["pass"]).count("time") == 4


def test_variants_that_do_not_fit_together_take_turns_in_smaller_groups(project):
    project.write(
        "work.py",
        """
        import fcntl

        def setup(ms):
            for slot in "ab":  # There is room for two.
                try:
                    fcntl.flock(held := open(slot, "w"), fcntl.LOCK_EX | fcntl.LOCK_NB)
                    return lambda: held and 1
                except BlockingIOError:
                    pass
            raise MemoryError
        """,
    )
    project.configure(nap={"factors": {"ms": [1, 2, 3, 4]}})
    project.run()
    assert project.table("variants").failure.isna().all()
    assert set(project.table("verdicts").blocks) == {2}
    assert set(project.table("blocks").group_size) == {2}
    assert project.table("notices").message.str.contains("group").any()


def test_a_failure_costs_only_itself(project):
    project.write(
        "work.py", NOTING + "def setup(ms):\n  note(ms)\n  assert ms % 4\n  return lambda: 1"
    )
    project.configure(nap={"factors": {"ms": list(range(1, 9))}, "blocks": 2})
    project.run()
    calls = [int(ms) for (ms,) in seen(project)]
    assert calls.count(4) == calls.count(8) == 1
    assert len({calls.count(ms) for ms in (2, 3, 5, 6, 7)}) == 1
    assert calls.count(2) <= 4


def test_set_up_and_the_first_step_have_columns_and_stay_out_of_the_samples(project):
    project.write(
        "work.py",
        """
        import time

        def setup(ms):
            time.sleep(0.1)
            slow = [0.02, 0.05, 0.2]
            return lambda: time.sleep(slow.pop() if slow else 0.001)
        """,
    )
    project.configure(nap={"timing": {"samples": 4, "control": False}, "blocks": 1})
    project.run()
    timings = project.table("timings")
    assert timings.setup_ns.min() >= 1e8
    assert timings.first_step_ns.min() >= 2e8
    assert project.table("verdicts").first_step_ns.notna().all()
    assert project.table("samples").ns.median() < 1.5e7


@pytest.mark.parametrize("timing", [{}, {"warmup": 3}])
def test_a_commands_printed_warm_up_is_left_out_and_reported(project, timing):
    project.write("steps.sh", "for ms in $1; do echo took $ms ms; done")
    ways = ["10 10 10 10 10 10", "3000 3000 3000 5 5 5"]
    printed = {"printed": r"took (\S+) ms", "unit": "ms"}
    command = {"command": "sh steps.sh {way}", "factors": {"way": ways}, "time": printed}
    project.configure(run=command | {"timing": timing})
    project.run()
    assert project.table("verdicts").speedup[0] == pytest.approx(2)
    assert timing or "warmup_left_out" in set(project.table("flags").code)


def test_extra_turns_go_only_to_variants_in_doubt(monkeypatch):
    chance, clock = random.Random(0), itertools.count(step=0.001)
    monkeypatch.setattr("gpusweep.measure.turns.time.perf_counter", lambda: next(clock))
    ns = {"base": 10**6, "near": 10**6, "far": 10**8}
    turns = Turns(ns, "base", Timing(seconds=0.005), chance)
    for name, count in turns:
        turns.add(name, {"wall": [round(ns[name] * chance.gauss(1, 0.05)) for _ in range(count)]})
    rounds = {name: len(set(numbers)) for name, numbers in turns.rounds.items()}
    assert rounds["base"] == rounds["near"] > 2 * rounds["far"]


def test_blocks_for_the_control_leave_out_a_variant_that_is_beyond_doubt(project, monkeypatch):
    monkeypatch.setattr(precision, "is_worth_refining", lambda control, *_: control.blocks < 6)
    project.configure(nap={"factors": {"ms": [60, 0]}, "blocks": None, "timing": {"samples": 3}})
    project.run()
    assert list(project.table("noise_floors").blocks) == [6]
    assert project.by_variant("verdicts", "blocks")["ms=0"] < 6
