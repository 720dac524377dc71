"""The plan: all that a job needs to know, decided once by the host that starts the run."""

import uuid
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from gpusweep import files
from gpusweep.config.base import Value
from gpusweep.config.experiment import GPU_MODEL, Experiment
from gpusweep.config.remote import Remote
from gpusweep.config.report import Report
from gpusweep.plan.passes import CHOOSING, PASSES
from gpusweep.store import raw


class Cell(BaseModel):
    """One variant in one condition."""

    id: str
    condition: str
    variant: str
    factors: dict[str, Value]
    sizes: dict[str, Value]
    baseline: str  # The id of its condition's baseline.
    previous: str | None = None  # The id of the stage before it, in a cumulative design.
    commit: str | None = None  # Its git revision, resolved; None for the working tree.

    @property
    def together(self) -> set[str]:
        """The ids that a block must hold for this cell's comparisons."""
        return {self.id, self.baseline, self.previous or self.baseline}

    @property
    def gpu_model(self) -> str | None:
        return str(self.sizes[GPU_MODEL]) if GPU_MODEL in self.sizes else None


class Subject(BaseModel):
    """What an experiment measures. `key` is its hash."""

    key: str
    root: Path  # The folder that the config's paths start from.
    python: Path
    environment: Path | None  # A virtual or conda environment, whose bin/ leads PATH.
    sources: dict[str, str]  # Hashes, by path from `root`.
    inputs: dict[str, str]
    packages: dict[str, str]


class Notice(BaseModel):
    code: str
    message: str
    fix: str


def not_measured(name: str, state: str) -> Notice:
    message = f"{name} was left out by `only`, and {state}."
    return Notice(code="not_measured", message=message, fix="Run without `only`.")


class ExperimentPlan(BaseModel):
    """An experiment, and where its raw results are."""

    name: str
    config: Experiment
    cells: list[Cell]
    subject: Subject
    folder: Path
    run: int = 1
    source: Literal["live", "recorded"] = "live"
    notices: list[Notice] = []
    bundled: bool = False

    def settings(self, pass_name: str) -> str:
        """A hash of the settings that one pass's results depend on."""
        return files.digest(PASSES[pass_name].settings(self.config), 8)

    @property
    def passes(self) -> list[str]:
        """The config's passes and those that come with them, in the order in which they run."""
        packages = self.subject.packages if self.config.workload else {}
        return [
            name
            for name, each in PASSES.items()
            if (each.comes_with or name) in self.config.passes and each.package in (None, *packages)
        ]

    @property
    def criteria(self) -> str:
        """A hash of all that could be tuned, after seeing results, to get a wanted verdict."""
        keys = {"accept", "expect", "tolerance", "margin", "confidence", "clock", "settle"}
        if self.config.design == "cumulative":  # The other designs judge alike.
            keys.add("design")
        chosen = self.config.model_dump(include={*keys, "baseline"}, exclude_defaults=True)
        return files.digest(chosen, 8)

    def of(self, run: raw.Run, pass_name: str) -> list[raw.Measurement]:
        return run.of(pass_name, self.settings(pass_name))

    def measurements(self, run: raw.Run) -> list[raw.Measurement]:
        """Those that hold, or tried to take, one of today's cells with today's settings."""
        ids = {cell.id for cell in self.cells}
        steps = [m for each in CHOOSING if self.config.is_open for m in self.of(run, each.name)]
        return steps + [
            measurement
            for name in self.passes
            for measurement in self.of(run, name)
            if not ids.isdisjoint([*measurement.cells, *measurement.record["order"]])
        ]


class Task(BaseModel):
    """One measurement to take."""

    pass_name: str
    number: int
    cells: list[str]
    gpu_model: str | None
    seconds: float  # An estimate.

    def folder(self, planned: ExperimentPlan) -> Path:
        identity = [planned.folder.name, planned.run, planned.settings(self.pass_name), self.cells]
        name = f"{self.pass_name}-{self.number:04d}-{files.digest(identity, 8)}"
        return raw.run_folder(planned.folder, planned.run) / name


class Job(BaseModel):
    """Tasks that are run in turn on the same hardware."""

    rule: str  # One of `passes.RULES`.
    experiment: str
    tasks: list[Task]
    gpus: int
    gpu_model: str | None
    exclusive: bool
    seconds: float
    limit_s: float  # What it could take at worst.
    after: list[str] = []
    deferred: bool = False  # Whether its tasks are found once the variants have been chosen.
    shares_gpu: bool = False  # Whether it runs beside others, and takes turns with them on the GPU.
    adds_blocks: bool = False  # Whether, after its tasks, it times on where noise demands.


class Checkout(BaseModel):
    state: Any  # A `records.Git`.
    patch: str  # Its bytes, as Latin-1.


class Plan(BaseModel):
    id: str = ""
    title: str
    report: Report
    results: Path
    cluster: bool
    disposable: bool = False  # Whether the results go when the run ends, and so are never reused.
    config_files: list[Path]
    experiments: dict[str, ExperimentPlan]
    jobs: dict[str, Job] = {}
    hardware_today: list[str] | None  # None where the jobs will run on other hosts.
    # Changes when it is worth trying again a profiler that did not work.
    profiler_setup: str = ""
    environment: dict[str, str] = {}  # A hash of each of the user's variables.
    reasons: dict[str, list[str]] = {}  # For each experiment that is measured again, what changed.
    absent: list[str] = []  # Experiments that `only` left out, and that have no results.
    thread_limits: dict[str, str | None]  # The user's own, which Snakemake overwrites in jobs.
    code: str
    remote: Remote | None = None
    remote_plan: "Plan | None" = None  # The same jobs, with the remote host's paths.
    git: dict[str, Checkout] = {}  # Of each experiment to measure. A remote host gets home's.

    @property
    def work(self) -> Path:
        return self.results / "work" / self.id

    @property
    def early_verdicts(self) -> Path:
        """Where jobs leave their first verdicts, for a run that cannot see what they print."""
        return self.work / "verdicts"

    @property
    def bytecode(self) -> Path:
        """Of the installed packages that can keep none of their own."""
        return self.work / "bytecode"

    @property
    def cache(self) -> Path:
        return self.results / "cache"

    def stored(self, planned: ExperimentPlan) -> raw.Run:
        """What an experiment's current run holds now."""
        return raw.read_run(planned.folder, planned.run, self.hashes())

    def hashes(self) -> files.Hashes:
        return files.Hashes(self.cache / "hashes.json")

    @classmethod
    def read(cls, path: Path) -> "Plan":
        return cls.model_validate_json(path.read_bytes())

    @classmethod
    def last(cls, results: Path) -> "Plan | None":
        """That of the last run that began in a results folder."""
        try:
            return cls.read(plan_file(results))
        except (OSError, ValueError):
            return None


def new_id() -> str:
    return uuid.uuid4().hex[:8]


def plan_file(results: Path) -> Path:
    return results / "work" / "plan.json"
