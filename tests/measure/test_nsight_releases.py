"""The oldest and newest supported nsys and ncu, driven as far as no GPU allows."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import get_args

import pytest

from gpusweep.config.passes import Feature, Trace
from gpusweep.harness.budget import Budget
from gpusweep.host import nsight
from gpusweep.measure import counters, nsys_options, profilers, selection
from gpusweep.measure import ncu as ncu_run
from gpusweep.measure.bench import Bench, Missing
from gpusweep.measure.station import Station
from projects import BIN

pytestmark = pytest.mark.slow
MARKED = """
import nvtx

def setup(ms):
    def step():
        with nvtx.annotate("own"):
            return [1.0]
    return step
"""


def bench_of(project, folder, **experiment):
    project.configure(nap=experiment)
    plan = project.plan()
    (folder / "scratch").mkdir()
    return Bench(Station(plan, next(iter(plan.jobs.values()))), 1, folder, folder / "scratch")


def notices(project):
    return " ".join(project.table("notices").message)


def test_steps_are_marked_with_no_nvtx_package(project, nsight_release):
    project.write("hidden/nvtx.py", "raise ImportError")
    env = {"PYTHONPATH": str(project.folder / "hidden")}
    project.configure(nap={"passes": ["trace"], "trace": {"steps": 3}, "env": env})
    project.run()
    steps = project.table("nvtx_ranges").groupby(["variant", "name"]).size().to_dict()
    assert steps == {("ms=1", "gpusweep:step"): 3, ("ms=4", "gpusweep:step"): 3}
    assert not notices(project)


@pytest.mark.parametrize("version", ["0.2.11", "0.2.17"])
def test_the_users_ranges_are_recorded_or_said_to_be_lost(
    project, nsight_release, cli, tmp_path, version
):
    install = [BIN / "uv", "pip", "install", "--quiet", "--python", sys.executable]
    subprocess.run([*install, "--target", tmp_path / "site", f"nvtx=={version}"], check=True)
    path = {"PYTHONPATH": f"{tmp_path / 'site'}:{os.environ.get('PYTHONPATH', '')}"}
    project.write("work.py", MARKED)
    project.configure(nap={"passes": ["trace"], "env": path})
    project.run()
    recorded = (nsight_release, version) != ("oldest", "0.2.17")
    assert ("own" in set(project.table("nvtx_ranges").name)) == recorded
    assert ("cannot record the ranges of the nvtx package" in notices(project)) != recorded
    said = cli("doctor", "--json", env=os.environ | path).stdout
    checks = {check["name"]: check["ok"] for check in json.loads(said)["checks"]}
    assert (checks["nsys"], checks["nvtx package"]) == (True, recorded)


def test_a_trace_without_our_ranges_is_not_accepted(project, nsight_release):
    project.configure(nap={"passes": ["time", "trace"], "trace": {"flags": ["--trace=osrt"]}})
    project.run()
    assert "recorded none of the NVTX ranges" in notices(project)
    assert len(project.table("verdicts"))


def test_what_nsys_lacks_costs_only_itself(project, nsight_release):
    project.configure(nap={"passes": ["trace"], "trace": {"collect": ["file_io", "os_runtime"]}})
    project.run()
    assert len(project.table("os_calls"))
    assert ("cannot record file_io" in notices(project)) == (nsight_release == "oldest")


def test_nsys_takes_every_option_that_it_is_given(project, nsight_release, tmp_path):
    bench = bench_of(project, tmp_path)
    bench.planned.config = bench.config.model_copy(update={"gpu": True})
    settings = Trace(collect=list(get_args(Feature)), start="range", range="a@b", delay_s=1)
    options = nsys_options.for_here(settings, bench)
    assert options["--trace"] == "cuda,nvtx,opengl,osrt,vulkan"
    assert set(options) <= set(nsight.options(profilers.program("nsys")))
    lacking = [re.search(r"cannot record (\w+)", gap["message"])[1] for gap in bench.gaps]
    assert lacking == ["file_io"] * (nsight_release == "oldest") + ["gpu_metrics"]


@pytest.mark.parametrize("settings", [{}, {"set": "full", "metrics": ["sm__cycles_elapsed.max"]}])
def test_ncu_accepts_the_command_line(project, nsight_release, capture, tmp_path, settings):
    bench = bench_of(project, tmp_path, counters=settings | {"flags": ["--cache-control=none"]})
    names = [cell.id for cell in bench.planned.cells]
    step = selection.first_steps(capture("cnn_base.sqlite"), ["cell"], "step")["cell"]
    filters = ncu_run.filters_for(bench.config.counters, [step])
    for attempt in (
        lambda: ncu_run.profile(bench, names, filters, Budget(tmp_path / "ledger", 0)),
        lambda: counters.measure(bench, names),
    ):
        with contextlib.suppress(Missing):
            attempt()
        log = tmp_path / "log.txt"
        assert re.search("failed to connect to the CUDA driver|No kernels were", log.read_text())
        log.unlink()
        argv = bench.commands[-1]["argv"]
        assert "--clock-control=none" in argv
        assert "--cache-control=all" not in argv
        assert ("--section=PmSampling" in argv) == (not settings and nsight_release == "newest")


SLOW_TO_IMPORT = """
import time
with open("events", "a") as events:
    print("import", file=events, flush=True)
time.sleep(1)
"""
NOTING = """
import slow_to_import
import psutil
import time

def setup(ms, n):
    with open("events", "a") as events:
        print(ms, n, psutil.Process().parent().name(), file=events)
    time.sleep(0.3)
    return lambda: None
"""


@pytest.fixture
def profiled(project, ncu, capture, tmp_path, monkeypatch):
    """Gives the cells' results, what the variants noted, and each run's filters."""

    def run(**settings):
        project.write("site-packages/slow_to_import.py", SLOW_TO_IMPORT)
        project.write("work.py", NOTING)
        env = {"PYTHONPATH": str(project.folder / "site-packages")}
        bench = bench_of(project, tmp_path, sizes={"n": [1, 2]}, env=env, counters=settings)
        names = [cell.id for cell in bench.planned.cells]
        steps = selection.first_steps(capture("sync_once.sqlite"), names, "step")
        monkeypatch.setattr(counters, "_traced", lambda *_: (steps, dict.fromkeys(names, "trace")))
        filters = []  # ncu ends a program where there is no driver, so a shell takes its place.
        shell = ["sh", "-c", '"$@"; true', "sh"]
        monkeypatch.setattr(ncu_run, "_wrap", lambda *a: filters.append(a[2]) or shell.__add__)
        cells = counters.measure(bench, names)["cells"]
        skipped = [k["skipped"] for cell in cells.values() for k in cell["kernels"]]
        return skipped, (project.folder / "events").read_text().splitlines(), filters

    return run


def test_counters_import_side_by_side_and_then_run_each_variant_alone(profiled):
    skipped, events, filters = profiled()
    assert skipped == [None] * 4
    assert events[:2] == ["import"] * 2
    turns = sorted([events[2:4], events[4:]])
    assert turns == [["1 1 sh", "1 2 sh"], ["4 1 sh", "4 2 sh"]]
    assert [own["--kernel-id"].rpartition(":")[2] for own in filters] == ["^(1|101)$"] * 2


def test_counters_that_lock_the_clocks_run_one_at_a_time(profiled):
    _, events, _ = profiled(clock_control="base")
    assert [event == "import" for event in events] == [True, False, False] * 2


def test_runs_side_by_side_share_one_budget(profiled, monkeypatch):
    monkeypatch.setattr(selection, "apply_limits", lambda *_: None)  # A wrong estimate.
    skipped, events, _ = profiled(budget_s=0.1)
    assert len(events) == 3
    assert sorted(skipped, key=str) == [None] + ["counters.budget_s ran out"] * 3


def test_an_error_beside_a_program_ends_that_program(project, tmp_path):
    def work(bench, fails):
        if fails:
            time.sleep(0.5)
            raise Missing("no counters", "")
        cell = bench.planned.cells[0]
        ended.append(bench.run(cell, ["sleep", "30"], bench.values(cell)).outcome.status)

    ended = []
    with pytest.raises(Missing):
        bench_of(project, tmp_path).side_by_side(work, [True, False], 2)
    assert ended == [-signal.SIGKILL]


def test_nsys_is_found_in_a_conda_environment(nsight_release, monkeypatch):
    nsys = nsight.find("nsys")
    monkeypatch.delenv("GPUSWEEP_NSYS")
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("CUDA_HOME", str(Path(nsys).parents[3]))
    assert nsight.find("nsys") == nsys


@pytest.mark.parametrize(
    ("sample", "fault"),
    [("addConstDouble3", "uncoalesced"), ("transposeCoalesced", "bank_conflicts")],
)
def test_its_sample_reports_are_diagnosed(nsight_release, cli, sample, fault):
    (report,) = nsight.find("ncu").parent.glob(f"extras/samples/*/{sample}.ncu-rep")
    assert json.loads(cli("diagnose", report, "--json").stdout)["findings"][0]["code"] == fault
