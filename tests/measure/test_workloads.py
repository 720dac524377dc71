"""Python workloads, measured for real on the CPU."""

import json
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

from gpusweep import files


def test_reset_is_untimed_and_the_output_comes_from_one_fresh_step(project):
    project.write(
        "work.py",
        """
        import time
        import numpy as np

        def setup(ms):
            total = np.zeros(3)
            held = np.ones(ms * 2**22)

            def step():
                total[:] += 1 + held[0] - 1
                return {"total": total}

            return {"step": step, "reset": lambda: time.sleep(0.05), "bytes": 1000}
        """,
    )
    project.configure(nap={})
    project.run()
    assert project.table("samples").ns.median() < 10**7
    assert project.by_variant("variants", "output")["ms=1"] == "identical"
    assert project.by_variant("variants", "step_bytes")["ms=1"] == 1000
    peaks = project.by_variant("variants", "peak_host_bytes")
    assert peaks["ms=4"] == pytest.approx(128 * 2**20, rel=0.1)
    assert peaks["ms=1"] == pytest.approx(32 * 2**20, rel=0.2)
    assert project.table("variants").peak_device_bytes.isna().all()


def test_a_wrong_variant_is_invalid_however_fast(project):
    project.write(
        "work.py",
        """
        import time
        import numpy as np

        def setup(way):
            error = {"right": 0, "rounded": 1e-7, "wrong": 1e-3, "nan": np.nan}[way]
            return lambda: (time.sleep(0.02 * (way == "right")), np.ones(9) + error)
        """,
    )
    ways = {"factors": {"way": ["right", "rounded", "wrong", "nan"]}, "blocks": 5}
    project.configure(nap=ways)
    project.run()
    verdicts = project.by_variant("verdicts", "verdict")
    assert verdicts == {"way=rounded": "faster", "way=wrong": "invalid", "way=nan": "invalid"}
    assert project.by_variant("variants", "max_abs_error")["way=wrong"] == pytest.approx(1e-3)
    project.configure(nap=ways | {"tolerance": {"rtol": 0.01}})
    assert not project.run().jobs
    assert project.by_variant("verdicts", "verdict")["way=wrong"] == "faster"


def test_one_trace_tells_the_variants_apart(project, nsys):
    project.write(
        "work.py",
        """
        import time
        import nvtx

        def setup(ms):
            nvtx.mark("set-up")

            def step():
                with nvtx.annotate(f"sleep {ms}"):
                    time.sleep(ms / 1000)
            return step
        """,
    )
    project.configure(nap={"passes": ["time", "trace", "counters"], "trace": {"steps": 3}})
    project.run()
    ranges = project.table("nvtx_ranges")
    assert ranges.groupby(["variant", "name", "depth"]).size().to_dict() == {
        ("ms=1", "gpusweep:step", 0): 3,
        ("ms=1", "sleep 1", 1): 3,
        ("ms=4", "gpusweep:step", 0): 3,
        ("ms=4", "sleep 4", 1): 3,
    }
    assert ranges.capture.nunique() == 1
    assert project.table("nvtx_marks").empty
    assert project.by_variant("variants", "traced_ns")["ms=4"] >= 4 * 10**6
    assert project.table("notices").empty
    for path in (project.results / "tables").glob("*.parquet"):
        assert pq.read_schema(path).metadata[b"gpusweep.format_version"] == b"1"


@pytest.mark.slow
def test_a_missing_profiler_leaves_the_other_passes_and_is_tried_again_once_fixed(
    project, nsys, monkeypatch
):
    project.configure(nap={"passes": ["time", "trace"]})
    with monkeypatch.context() as patch:
        patch.setenv("GPUSWEEP_NSYS", "/nowhere/nsys")
        project.run()
        (notice,) = project.table("notices").itertuples()
        assert "nsys was not found" in notice.message
        assert "GPUSWEEP_NSYS" in notice.fix
        assert len(project.table("verdicts")) == 1
        assert not project.plan().jobs
    assert [job.rule for job in project.run().jobs.values()] == ["trace"]
    assert project.table("notices").empty


@pytest.mark.slow
def test_a_flag_that_nsys_refuses_is_reported_in_its_words(project, nsys):
    project.configure(nap={"passes": ["time", "trace"], "trace": {"flags": ["--no-such-flag"]}})
    project.run()
    assert "no-such-flag" in project.table("notices").message[0]
    assert project.table("variants").failure.isna().all()


def test_provenance(project, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "hunter2")
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    project.write("work.py", "import numpy\n" + (project.folder / "work.py").read_text())
    project.configure(nap={})
    project.git("init", "-q")
    project.git("add", ".")
    project.git("commit", "-qm", "Start")
    source = project.write("work.py", (project.folder / "work.py").read_text() + "# edited\n")
    project.run()
    name = project.table("samples").measurement[0]
    text = (project.results / "provenance" / f"{name}.json").read_text()
    record, (folder,) = json.loads(text), project.results.glob(f"raw/*/*/{name}")
    assert record["git"]["commit"] == project.git("rev-parse", "HEAD")
    assert record["git"]["changed"] == [" M work.py"]
    assert "+# edited" in (folder / "uncommitted.patch").read_text()
    assert record["sources"] == {"work.py": files.sha256(source)}
    assert record["files"]["samples.json"] == files.sha256(folder / "samples.json")
    assert record["commands"][0]["argv"][0] == sys.executable
    assert set(record["packages"]) == {"python", "numpy"}
    assert record["environment"]["OMP_NUM_THREADS"] == "3"
    assert "hunter2" not in text


def test_a_workload_runs_in_an_environment_with_nothing_of_ours(project):
    subprocess.run(
        [sys.executable, "-m", "venv", "--without-pip", project.folder / "env"], check=True
    )
    project.write(
        "work.py", "import sys\ndef setup(ms):\n  assert sys.prefix.endswith('/env')\n  return int"
    )
    project.configure(nap={"python": "env"})
    project.run()
    assert project.table("variants").failure.isna().all()
    assert len(project.table("samples")) == 12


def test_two_commits_are_interleaved_in_the_same_blocks(project):
    project.git("init", "-q")
    for ms in (20, 1):
        project.write("delay.py", f"MS = {ms}\n")
        project.write(
            "work.py", "import time, delay\ndef setup(): return lambda: time.sleep(delay.MS / 1e3)"
        )
        project.git("add", ".")
        project.git("commit", "-qm", f"Sleep {ms} ms")
    factors = {"rev": ["HEAD~1", "HEAD", "worktree"]}
    project.configure(nap={"factors": factors, "revision": "rev", "blocks": 4})
    project.write("delay.py", "MS = 80\n")
    project.run()
    verdicts = project.by_variant("verdicts", "verdict")
    assert verdicts == {"rev=HEAD": "faster", "rev=worktree": "slower"}
    assert set(project.table("samples").groupby("block").variant.nunique()) == {3}
    project.write("delay.py", "MS = 70\n")
    (planned,) = (plan := project.plan()).experiments.values()
    again = {cell for job in plan.jobs.values() for task in job.tasks for cell in task.cells}
    assert {c.variant for c in planned.cells if c.id in again} == {"rev=HEAD~1", "rev=worktree"}


@pytest.mark.slow
def test_blocks_are_added_only_to_what_is_unsettled(project):
    project.write(
        "work.py",
        """
        import os, time

        def setup(way):
            with open(way, "a") as calls:  # Every other set-up of "noisy" is slow.
                calls.write("x")
            ms = {"base": 20, "quick": 0.5, "noisy": 12 + 20 * (os.path.getsize(way) % 2)}[way]
            return lambda: time.sleep(ms / 1000)
        """,
    )
    settings = {"factors": {"way": ["base", "quick", "noisy"]}, "blocks": 5}
    project.configure(nap=settings | {"settle": {"max_blocks": 7}})
    project.run()
    assert project.by_variant("verdicts", "blocks") == {"way=quick": 5, "way=noisy": 7}
    assert not project.plan().jobs
    project.configure(nap=settings | {"settle": {"max_blocks": 9}})
    project.run()
    assert project.by_variant("verdicts", "blocks")["way=noisy"] == 9
    project.configure(nap=settings | {"settle": {"max_blocks": 50, "budget_s": 0.01}})
    assert not project.plan().jobs


def test_existing_captures_stand_in_for_a_workload(project, capture):
    given = {
        "before": str(capture("small_unfused.sqlite")),
        "after": str(capture("small_fused.sqlite")),
    }
    project.configure(old={"captures": given, "gpu": True, "trace": {"range": "step"}})
    assert not project.run().jobs
    assert project.table("kernels").groupby("variant").size().to_dict() == {
        "after": 8,
        "before": 480,
    }
    assert project.by_variant("trace_facts", "kernel_count") == {"before": 60, "after": 1}
    assert project.table("verdicts").speedup.isna().all()


@pytest.mark.slow
def test_imported_captures_have_provenance_and_their_kernels_are_linked(project, capture):
    given = {
        name: {"trace": str(capture(f"{name}.sqlite")), "counters": str(capture(f"{name}.ncu-rep"))}
        for name in ("large_unfused", "large_fused")
    }
    project.configure(old={"captures": given, "trace": {"range": "step"}})
    project.snakemake()
    measurements = project.table("measurements")
    assert list(measurements.gpu_model) == ["NVIDIA H100 80GB HBM3"] * 4
    assert {path.stem for path in (project.results / "provenance").iterdir()} == set(
        measurements.measurement
    )
    linked = project.table("profiled_kernels")
    assert set(linked.variant) == set(given)
    assert linked.launch.notna().all()


def test_installed_packages_keep_their_bytecode_and_the_users_modules_get_none(project):
    project.write("site-packages/installed.py", "")
    project.write("own.py", "")
    project.write("work.py", "import installed, own\n\ndef setup(ms):\n    return lambda: [1.0]\n")
    path = str(project.folder / "site-packages")
    project.configure(nap={"env": {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": ""}})
    project.run()
    assert [path.name.split(".")[0] for path in project.folder.rglob("*.pyc")] == ["installed"]


def test_a_package_that_may_keep_no_bytecode_is_compiled_once_for_a_run(project):
    # Python warns of this line whenever it compiles it.
    project.write("site-packages/installed.py", "same = 1 is 1\n")
    project.write("work.py", "import installed\n\ndef setup(ms):\n    return lambda: [1.0]\n")
    env = {"PYTHONPATH": str(project.folder / "site-packages"), "PYTHONDONTWRITEBYTECODE": "1"}
    project.configure(nap={"env": env, "isolate": True})  # Each process imports for itself.
    project.run()
    logs = [path.read_text() for path in project.results.glob("raw/*/*/time-*/log.txt")]
    assert logs
    assert "SyntaxWarning" not in "".join(logs)
    (first,) = project.results.glob("raw/*/*/outputs-*/log.txt")
    assert "SyntaxWarning" in first.read_text()
    assert not [*project.folder.rglob("*.pyc"), *project.results.rglob("bytecode")]
    assert "bytecode" not in "".join(
        json.dumps(json.loads(record)["uses"]) for record in project.table("measurements").record
    )
