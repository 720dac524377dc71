"""Run a workload's variants under a profiler: one run of it, and a fork for each of several."""

import json
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gpusweep import files
from gpusweep.host import locks
from gpusweep.measure import process, revisions
from gpusweep.measure.bench import Bench, Wrap
from gpusweep.measure.process import Failure, Outcome
from gpusweep.measure.servers import HARNESS, Message
from gpusweep.store.records import CellResult


def together(bench: Bench, names: Sequence[str]) -> list[list[str]]:
    """The cells that can share each run of a profiler."""
    return [[name] for name in names] if bench.config.own_processes else [list(names)]


def by_process(bench: Bench, names: Sequence[str]) -> list[list[str]]:
    """The cells of each variant, which its process takes in turn."""
    own = defaultdict(list)
    for name in names:
        own[bench.cell(name).variant].append(name)
    return list(own.values())


def run(
    bench: Bench, names: Sequence[str], spec: Message, wrap: Wrap, takes_turn: bool, **options: Any
) -> dict[str, CellResult]:
    """Run cells until one fails. Those after it have no result."""
    first = bench.cell(names[0])
    events = Path(tempfile.mkdtemp(dir=bench.scratch)) / "events.jsonl"
    events.touch()
    spec = spec | {
        "workload": bench.workload(first),
        "gpu": bench.config.gpu,
        "events": events,
        "bytecode": bench.plan.bytecode,
        "turn": locks.turn([gpu.uuid for gpu in bench.gpus]) if takes_turn else None,
        "processes": [list(map(bench.spec_cell, own)) for own in by_process(bench, names)],
    }
    files.write_json(path := events.with_name("spec.json"), spec)

    def reported() -> list[Message]:
        lines = events.read_text().splitlines(keepends=True)
        return [json.loads(line) for line in lines if line.endswith("\n")]

    def on_hang() -> None:
        for last in reported()[-1:]:
            process.show_python_stacks(last["pid"])

    execution = bench.run(
        first,
        wrap([str(bench.planned.subject.python), str(HARNESS / "start.py"), "script", str(path)]),
        bench.values(first),
        progress=lambda: events.stat().st_size,
        on_hang=on_hang,
        profiler=True,
        note={"spec": spec},
        **options,
    )
    bench.waited_s += sum(event["seconds"] for event in reported() if event["event"] == "wait")
    others = [event for event in reported() if event["event"] != "wait"]
    return _results(bench, names, others, execution.outcome)


def _results(
    bench: Bench, names: Sequence[str], events: list[Message], outcome: Outcome
) -> dict[str, CellResult]:
    results = {event["cell"]: event["result"] for event in events if event["event"] == "done"}
    for ended in (event for event in events if event["event"] == "end"):
        bench.toolkit = ended["toolkit"] or bench.toolkit
        revisions.note(bench, bench.cell(names[0]), ended["used"])
    if events and events[-1]["event"] == "exit":  # A profiler's own exit status says little.
        outcome = Outcome(events.pop()["status"], stopped=outcome.stopped)
    if events and (last := events[-1])["event"] in ("import", "start", "failed"):
        own = Failure(**last["failure"]) if "failure" in last else None
        # Stopping a hung variant can make it raise.
        failure = (
            outcome.stopped or own or outcome.failure or Failure("crashed", "ended its process")
        )
        results[last.get("cell", names[0])] = bench.failed(failure)
    return results
