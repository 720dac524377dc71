"""The configs that ship, built from their recordings: real runs on an H200."""

import shutil
import zipfile

import pandas as pd
import pytest

from gpusweep.analyse import explain
from projects import ROOT, Project

CELL = ["experiment", "condition", "variant"]


@pytest.fixture(scope="module")
def default(tmp_path_factory):
    return Project.recorded(tmp_path_factory.mktemp("default") / "project")


def test_the_recordings_are_small_and_name_no_machine():
    content = b"".join(
        p.read_bytes() for p in (ROOT / "results/recorded").rglob("*") if p.is_file()
    )
    assert len(content) < 10**7
    for private in (b"/tmp/", b"/home/", b"/root/", b"/opt/", b'"GPU-', b"PATH="):
        assert private not in content


def test_every_variant_is_judged_and_marked_as_recorded(default):
    verdicts = default.table("verdicts")
    assert len(verdicts) == 22
    assert set(verdicts.verdict) == {"faster", "slower"}
    assert set(verdicts.source) == set(default.table("samples").source) == {"recorded"}
    assert set(default.table("expectations").status) == {"met"}
    assert set(default.table("notices").code) == {"recorded"}
    assert not set(default.table("noise_floors").verdict) & {"faster", "slower"}
    assert (default.folder / "results/report/index.html").stat().st_size < 10**7


def test_peak_memory_is_what_the_workload_holds(default):
    transfers = default.table("variants").query(
        "experiment == 'transfers' and condition == 'mib=32'"
    )
    assert set(transfers.peak_device_bytes) == {32 * 2**20}
    assert list(transfers.peak_host_bytes) == pytest.approx([64 * 2**20] * 4, rel=0.01)


def test_each_profiled_launch_is_linked_to_its_traced_kernel(default):
    profiled = default.table("profiled_kernels")
    assert profiled.skipped.isna().all()
    traced = profiled.merge(default.table("kernels"), on=[*CELL, "start_ns", "name"])
    counted = profiled.merge(default.table("launches"), on=[*CELL, "launch", "name"])
    assert len(traced) == len(counted) == len(profiled) == 40


def test_a_kernels_stake_covers_its_launches_in_a_step(default):
    findings = default.table("findings").query("variant == 'streams=1,memory=pinned'")
    assert list(findings.code) == ["no_overlap", "compute_bound"]
    assert "a step's 16 launches" in findings.evidence.iloc[1]


def test_a_wait_that_begins_after_the_launch_is_not_blamed_for_its_latency(default):
    split = default.table("time_splits").query(
        "condition == 'elements=4096' and variant == 'mode=graph'"
    )
    ns = split.set_index("part").ns
    assert ns["idle_launch"] > 5 * ns["idle_sync"]


def test_streams_help_only_with_pinned_memory(default):
    sentences = " ".join(default.table("effects").sentence.dropna())
    assert "streams=4 helps only with memory=pinned" in sentences


def test_only_changes_that_the_model_knows_are_predicted(default):
    rows = default.table("predictions").query("not is_baseline").set_index(CELL)
    assert rows.changes["transfers", "mib=1", "memory=pinned,copies=pieces"] == "pinned"
    assert "fewer copies" in rows.assumptions["transfers", "mib=1", "memory=pinned,copies=batch"]
    assert "gave up pinned" in rows.assumptions["streams", "", "streams=4,memory=pageable"]
    errors = (rows.speedup / default.table("verdicts").set_index(CELL).speedup - 1).abs().dropna()
    assert len(errors) == 12
    assert errors.median() < 0.2


def test_pageable_copies_that_were_timed_slower_than_traced_are_not_taken_for_a_slow_host(default):
    rows = default.table("predictions").query("not is_baseline").set_index(CELL)
    # The trace takes 2.7 ms, and the timed step 3.2. Blamed on dispatch, that leaves 1.9 times.
    assert rows.speedup["transfers", "mib=8", "memory=pinned,copies=pieces"] > 2.3


@pytest.mark.slow
def test_a_new_baseline_reuses_only_what_it_leaves_alone(default, tmp_path):
    shutil.copytree(default.folder, tmp_path / "copy", symlinks=True)
    copy, config = Project(tmp_path / "copy", default.env), "config/config.yaml"
    copy.write(config, (ROOT / config).read_text().replace("{streams: 1,", "{streams: 2,"))
    copy.snakemake()
    cached = copy.table("diff_parts")
    assert set(cached.query("experiment == 'streams'").baseline) == {"streams=2,memory=pinned"}
    explain.run(copy.folder / "results/tables")
    pd.testing.assert_frame_equal(cached, copy.table("diff_parts"))


@pytest.mark.slow
def test_a_bundle_of_recorded_results_stays_recorded(default, tmp_path):
    default.command("bundle", "-o", tmp_path / "bundle.zip", program="gpusweep")
    with zipfile.ZipFile(tmp_path / "bundle.zip") as bundle:
        bundle.extractall(tmp_path / "other")
    other = Project(tmp_path / "other")
    assert "RECORDED" in other.snakemake()
    pd.testing.assert_frame_equal(other.table("verdicts"), default.table("verdicts"))


@pytest.mark.slow
def test_no_change_a_wrong_output_and_a_false_pinning_are_caught(tmp_path):
    project = Project.recorded(tmp_path / "project", "examples/mistakes")
    verdicts = project.table("verdicts").set_index("variant")
    assert verdicts.verdict.to_dict() == {
        "way=again": "inconclusive",
        "way=pinned": "faster",
        "way=half": "invalid",
        "way=copied": "inconclusive",
    }
    assert list(verdicts.failed_expectations.dropna().index) == ["way=copied"]
    assert "way=half" in project.command("check", program="gpusweep", status=1)
