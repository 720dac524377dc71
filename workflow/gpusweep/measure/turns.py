"""Whose turn it is, and when a group of variants has been timed for long enough."""

import math
import random
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping

from gpusweep.analyse.stats.turns import Timed, standard_error
from gpusweep.config.passes import Timing
from gpusweep.harness.sampling import LONG_STEP_NS
from gpusweep.store.records import Clocks

# The host's speed changes within tens of milliseconds, so a turn is short.
TURN_NS, FEWEST_IN_TURN, MOST_IN_TURN = 500_000, 2, 5
FEWEST_SAMPLES, MOST_ROUNDS = 5, 100
# Variants whose ratio is less sure than this go on, until the block has taken this many times as
# long. One that lies this many standard errors from every other needs no more.
PRECISION, PATIENCE, APART = 0.003, 3, 25


class Turns:
    """Iterate over it for each turn's variant and number of samples, and `add` those samples."""

    def __init__(
        self,
        step_ns: Mapping[str, int | None],
        baseline: str,
        settings: Timing,
        chance: random.Random,
    ) -> None:
        self._counts = {name: _in_turn(ns, settings) for name, ns in step_ns.items()}
        self._baseline, self._settings, self._chance = baseline, settings, chance
        self.round = 0
        self.samples: dict[str, Clocks] = {name: defaultdict(list) for name in step_ns}
        self.rounds: dict[str, list[int]] = {name: [] for name in step_ns}  # Of each sample.

    def __iter__(self) -> Iterator[tuple[str, int]]:
        began = time.perf_counter()
        budget = self._settings.seconds * len(self.samples) * (1 + self._settings.events)
        while due := self._due((time.perf_counter() - began) / budget):
            for name in self._chance.sample(due, len(due)):
                left = (self._settings.samples or math.inf) - len(self.rounds[name])
                if count := int(min(self._counts[name], left)):
                    yield name, count
            self.round += 1

    def add(self, name: str, samples: Clocks) -> None:
        for clock, ns in samples.items():
            self.samples[name][clock] += ns
        self.rounds[name] += [self.round] * len(samples["wall"])

    def drop(self, name: str) -> None:
        del self.samples[name], self.rounds[name]

    def _due(self, spent: float) -> list[str]:
        """Those that take part in the next round."""
        everyone, fewest = list(self.samples), min(map(len, self.rounds.values()), default=0)
        if self._settings.samples:
            return everyone if fewest < self._settings.samples else []
        most = MOST_ROUNDS * max(self._settings.seconds / Timing().seconds, 1)
        if fewest < FEWEST_SAMPLES or (spent < 1 and self.round < most):
            return everyone
        if spent >= PATIENCE or self.round >= most or self._baseline not in self.samples:
            return []
        return (unsure := self._unsure()) and [self._baseline, *unsure]

    def _unsure(self) -> list[str]:
        timed = {n: Timed.of(ns["wall"], self.rounds[n]) for n, ns in self.samples.items()}
        baseline = timed.pop(self._baseline)
        times = {name: each.beside(baseline) for name, each in timed.items()}

        def gap(name: str) -> float:
            others = [baseline.median, *(ns for other, ns in times.items() if other != name)]
            return min(abs(math.log(max(times[name], 1) / max(ns, 1))) for ns in others)

        return [
            name
            for name, each in timed.items()
            if standard_error(each.log_ratios(baseline)) > max(PRECISION, gap(name) / APART)
        ]


def _in_turn(step_ns: int | None, settings: Timing) -> int:
    if settings.samples or not step_ns:  # Alike for all, so that they end in the same round.
        return FEWEST_IN_TURN
    if step_ns > LONG_STEP_NS:
        return 1
    return min(max(TURN_NS // step_ns, FEWEST_IN_TURN), MOST_IN_TURN)
