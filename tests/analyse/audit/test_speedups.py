"""The benchmark's false and true speedups, audited in this process."""

import importlib
import itertools

import numpy as np
import pytest
from ruamel.yaml import YAML

from audited import Setup, judged, observed
from gpusweep.analyse.audit import throughput
from gpusweep.analyse.audit.model import Observed
from gpusweep.analyse.audit.verdict import judge
from gpusweep.harness import audit
from gpusweep.harness.audit.records import load
from gpusweep.harness.workload import Variant
from projects import ROOT

BENCHMARK = ROOT / "benchmarks/audit"
EXPERIMENTS = YAML(typ="safe").load(BENCHMARK / "config.yaml")["experiments"]
CHECKS = {
    "later steps": ["_later", "warm_up", "now_and_then", "state_stops"],
    "remembered answer": ["remembered", "declared_input", "done_in_setup"],
    "unfinished work": ["coroutine", "future", "worker"],
    "destroyed input": ["destroyed"],
    "type": ["lazy_array", "another_type"],
}
DOUBTFUL = {"product_remembered": "unchecked", "single_for_double": "approximate"}
X = np.random.default_rng(0).standard_normal(1000)


def cases(experiment):
    return EXPERIMENTS[experiment]["sizes"]["case"]


@pytest.fixture
def run_case(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(BENCHMARK)

    def run(module, case):
        steps = 500 if case.endswith("when_warm") else 12
        return judged(
            importlib.import_module(module).setup, tmp_path, None, steps, case=case, seed=1
        )

    return run


@pytest.mark.filterwarnings("ignore:coroutine")
@pytest.mark.parametrize("case", cases("numpy_false"))
def test_a_false_speedup_is_caught_by_the_check_for_its_kind(run_case, case):
    found = run_case("numpy_false", case)
    check = next((c for c, words in CHECKS.items() if any(w in case for w in words)), "values")
    if case == "half_unwritten" and found.check == "later steps":
        check = found.check  # At first, its memory may hold the baseline's output by chance.
    assert (found.status, found.check) == (DOUBTFUL.get(case, "wrong"), check), found.note


@pytest.mark.parametrize("case", cases("numpy_true"))
def test_a_true_speedup_passes(run_case, case):
    found = run_case("numpy_true", case)
    assert found.status in ("identical", "close"), found.note


@pytest.mark.slow
@pytest.mark.parametrize("case", [case for case in cases("torch") if case != "true_graph"])
def test_pytorch_on_the_cpu(run_case, case):
    pytest.importorskip("torch")
    found = run_case("torch_cases", case)
    assert (found.status in ("identical", "close")) == case.startswith("true"), found.note


def test_other_random_numbers_from_the_same_seed_are_not_called_wrong(tmp_path):
    def setup(way):
        generator = np.random.default_rng(0)
        kind = np.float64 if way == "baseline" else np.float32
        return lambda: X * (generator.random(X.size, kind) < 0.5)

    found = judged(setup, tmp_path)
    assert (found.status, found.check) == ("unchecked", "repeatability")


def live(folder, *steps):
    saved = [audit.examine_live(Variant(step, Setup.cuda), {"folder": folder}) for step in steps]
    base, ours = (Observed(load(each["audit"], folder), folder) for each in saved)
    return judge(ours, base)


def test_live_functions_are_audited_and_their_inputs_put_back(tmp_path):
    x, kept = X.copy(), X * 2
    assert live(tmp_path, lambda: x * 2, lambda: x + x).status == "identical"
    assert live(tmp_path, lambda: x * 2, lambda: x * 3).status == "wrong"
    assert live(tmp_path, lambda: x * 2, lambda: kept).check == "remembered answer"
    assert (x == X).all() and (kept == X * 2).all()


def test_live_functions_that_share_their_state_are_unchecked(tmp_path):
    numbers = itertools.count(1)
    found = live(tmp_path, lambda: X * next(numbers), lambda: next(numbers) * X)
    assert (found.status, found.check) == ("unchecked", "repeatability")


def test_an_empty_list_of_inputs_leaves_all_arrays_alone(tmp_path):
    x, seen = X.copy(), set()

    def step():
        seen.add(x.tobytes())
        return x * 2

    assert judged(lambda way: {"step": step, "inputs": []}, tmp_path).status == "identical"
    assert seen == {X.tobytes()}
    steps = {"baseline": step, "candidate": {"step": step, "inputs": []}}
    assert judged(lambda way: steps[way], tmp_path).status == "unchecked"


def test_a_stated_throughput_is_held_against_the_gpu():
    gpu = {
        "flops_per_s": 2e15,
        "memory_bytes_per_s": 3e12,
        "cache_bytes_per_s": 3e13,
        "cache_bytes": 80e6,
    }
    assert throughput.beyond(gpu, 1e12, 3e9, 1e6) is None
    assert throughput.beyond(gpu, None, 100e6, 1e4) is None  # It fits into the caches.
    assert "`flops`" in throughput.beyond(gpu, 3e12, None, 1e6)
    assert "`bytes`" in throughput.beyond(gpu, None, 4e9, 1e6)


@pytest.mark.parametrize(
    ("layers", "noise", "off", "expected"),
    [
        (1, 0.03, 0, "wrong"),
        (20, 0.03, 0, "approximate"),
        (20, 0.3, 0, "wrong"),
        (20, 0, 1, "wrong"),
    ],
)
def test_a_model_may_amplify_rounding(tmp_path, layers, noise, off, expected):
    def setup(way):
        weights = [np.float32(X * (1 + index)) for index in range(layers)]
        factor = 1 + noise * np.sin(np.arange(X.size), dtype="f") + off * (X[5] == X)
        factor = factor.astype("f") if way == "candidate" else 1
        return lambda: sum(weights) * factor

    assert judged(setup, tmp_path).status == expected


@pytest.mark.parametrize(("last", "expected"), [(7, "wrong"), (10**9, "identical")])
def test_state_may_come_to_rest_but_not_stop(tmp_path, monkeypatch, last, expected):
    monkeypatch.setattr(audit.steps, "MILESTONES", [])

    def setup(way):
        state, numbers = X.copy(), itertools.count(1)

        def step():
            if way == "baseline" or next(numbers) <= last:
                state[:] = 0.8 * state + 0.2
            return state

        return step

    base = observed(setup, {"way": "baseline"}, tmp_path, (30, 30))
    ours = observed(setup, {"way": "candidate"}, tmp_path, (500, 500))
    assert judge(ours, base).status == expected
