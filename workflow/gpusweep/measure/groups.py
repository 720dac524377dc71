"""Time a workload: set a group of variants up, each in its own process, and let them take turns."""

import os
import time
from collections.abc import Sequence
from typing import Any

import psutil

from gpusweep.analyse.stats.turns import leading_warmup
from gpusweep.measure.block import Block, by_condition
from gpusweep.measure.players import MOST_AT_ONCE, Players, lacks_room
from gpusweep.measure.process import Failure
from gpusweep.measure.turns import Turns

_FULL_SIZE = MOST_AT_ONCE - 1  # A group's size leaves out its baseline. At 0, each runs alone.


class _NoRoom(Exception):
    """The group's variants do not fit in memory together."""


class _Group:
    def __init__(self, block: Block, players: Players, names: Sequence[str]) -> None:
        self._block, self._bench, self._players, self._names = block, block.bench, players, names
        self._settings = self._bench.config.timing

    def _ask(self, name: str, **request: Any) -> dict[str, Any] | None:
        try:
            return self._players.ask(name, **request)
        except Failure as failure:
            if len(self._names) > 1 and lacks_room(self._bench, failure):
                raise _NoRoom from None
            self._players.fail(name, failure)
            return None

    def _warm(self) -> dict[str, Any]:
        """One at a time, so that a variant that tunes itself has the machine to itself."""
        warm: dict[str, Any] = {}
        for name in (name for name in self._names if not self._players.has_failed(name)):
            # Linux would swap, or kill any process it likes.
            if warm and psutil.virtual_memory().available < max(map(self._players.rss, warm)):
                raise _NoRoom
            cell, settings = self._bench.spec_cell(name), self._settings.model_dump()
            if found := self._ask(name, do="warm", cell=cell, settings=settings):
                warm[name] = found
        return warm

    def time(self, split: bool) -> None:
        bench, block = self._bench, self._block
        self._players.seat(self._names)
        warm = self._warm()
        step_ns = {name: found.pop("step_ns") for name, found in warm.items()}
        turns = Turns(step_ns, bench.cell(self._names[0]).baseline, self._settings, block.chance)
        core, steps = block.chance.choice(sorted(os.sched_getaffinity(0))), 0
        began = time.time()
        for name, count in turns:
            if found := self._ask(name, do="turn", core=core, count=count):
                turns.add(name, found["samples"])
                steps = max(steps, found["steps"])
            else:
                turns.drop(name)
        window = [began, time.time()]
        audit = {"folder": bench.folder, "block": bench.number, "seed": bench.config.seed}
        for name in list(turns.samples):
            if found := self._ask(name, do="finish", settings=audit | {"steps": steps}):
                warm[name] |= found
        for name, samples in turns.samples.items():
            block.results.setdefault(name, warm[name])
            dropped = leading_warmup(samples["wall"]) if self._settings.warmup is None else 0
            block.add(name, samples, turns.rounds[name], dropped)
        block.end_group(list(turns.samples), turns.round, split, window)


def _time_condition(block: Block, players: Players, names: list[str]) -> None:
    bench, waiting = block.bench, list(names)
    first, sizes = bench.cell(names[0]), bench.station.group_sizes
    if bench.config.design == "cumulative" and len(names) > MOST_AT_ONCE:
        stages = [cell.id for cell in bench.planned.cells]
        waiting.sort(key=lambda name: stages.index(bench.cell(name).id))
    while waiting := [name for name in waiting if not players.has_failed(name)]:
        size = sizes.get(first.condition, _FULL_SIZE)
        chosen = [name for name in waiting if name != first.baseline][:size] or waiting[:1]
        beside = {other for name in chosen for other in bench.cell(name).together if size}
        group = [n for n in names if (n in chosen or n in beside) and not players.has_failed(n)]
        try:
            _Group(block, players, group).time(split=size < _FULL_SIZE)
        except _NoRoom:
            players.seat([])
            sizes[first.condition] = len(chosen) // 2
            continue
        if not size and players.has_failed(group[0]):  # It was to blame, and the others may fit.
            del sizes[first.condition]
        waiting = [name for name in waiting if name not in group]


def time_workload(block: Block, names: Sequence[str]) -> None:
    with Players(block.bench) as players:
        for condition in by_condition(block.bench, names):
            _time_condition(block, players, condition)
    block.fail(players.failures)
