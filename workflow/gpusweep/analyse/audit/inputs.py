"""Check that the output follows the inputs, and that they survive the step."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from gpusweep.analyse.audit.content import sketched
from gpusweep.analyse.audit.model import Finding, Observed
from gpusweep.analyse.stats.wording import listed
from gpusweep.harness.audit.probes import MANY_ARRAYS, MOVED, is_remembering
from gpusweep.harness.audit.records import Evidence, Input, Output, Probe
from gpusweep.harness.audit.steps import STEADY
from gpusweep.harness.audit.values import distance, part_distance
from gpusweep.units import duration

_ADVICE = "list the arrays that the step must read under `inputs`"


class _Side:
    """What changing its inputs showed of one variant. Inputs are known by their keys."""

    def __init__(self, observed: Observed) -> None:
        self.evidence, self.first = observed.evidence, observed.first
        self.inputs = {each["key"]: each for each in self.evidence.get("inputs", [])[::-1]}
        self.data = {key for key, each in self.inputs.items() if not each.get("weight")}
        self.probes = self.evidence.get("probes", [])
        self.moving = {p["key"]: p for p in self.probes if self.moves(p) > MOVED}
        # A variant that holds two copies of an input need only read one.
        self.read = {probe["key"] for probe in self.probes if self.moves(probe) > STEADY}
        self.ignored = {(p["key"], p["change"]) for p in self.probes if p["key"] not in self.read}

    def may_read(self, key: str) -> bool:
        """A `setup` that serves all variants also leaves it arrays that only the others read."""
        return key in self.inputs and all(key != ignored for ignored, _ in self.ignored)

    @property
    def bypassed(self) -> set[str]:
        """Declared inputs that move nothing themselves, though a copy of one may."""
        declared = {(e["key"], e["name"]) for e in self.evidence.get("inputs", []) if e["declared"]}
        tried = [probe for probe in self.probes if (probe["key"], probe["name"]) in declared]
        return {p["key"] for p in tried} - {p["key"] for p in tried if self.moves(p) > STEADY}

    def moves(self, probe: Probe) -> float:
        return distance(probe["sketch"], self.first)

    def named(self, keys: list[str]) -> str:
        return listed([f"`{self.inputs[key]['name']}`" for key in keys])

    @property
    def remembers(self) -> bool:
        times = [(probe["new_ns"], probe["seen_ns"]) for probe in self.moving.values()]
        return bool(times) and all(is_remembering(*pair) for pair in times)

    @property
    def hands_on(self) -> bool:
        """Whether it returns an answer that was stored earlier."""
        stored = [self.inputs[key]["is_output"] for key in self.moving]
        return bool(self.evidence.get("echoes") or (stored and all(stored)))

    @property
    def moves_with_all(self) -> float | None:
        """For a step with state: how far changing every input took it from its twin."""
        step = self.evidence.get("all_changed")
        twins = [t for t in self.evidence.get("twin", []) if step and t["step"] == step["step"]]
        return distance(step["sketch"], twins[0]["sketch"]) if step and twins else None


def check(observed: Observed, baseline: Observed) -> Iterator[Finding]:
    ours, base = _Side(observed), _Side(baseline)
    if base.moving and "inputs" not in ours.evidence:
        note = "its `inputs` is empty, and the baseline's is not, so it may remember its answer"
        yield Finding("unchecked", note, "remembered answer")
    yield from _unfinished(ours, base)
    yield from _done_in_reset(ours, base)
    yield from _destroyed(ours, base)
    yield from _followed(ours, base)
    if ours.remembers and not base.remembers:
        probe = next(iter(ours.moving.values()))
        yield _remembered(
            f"a step takes {duration(probe['seen_ns'])} on inputs that it has seen, and "
            f"{duration(probe['new_ns'])} on new ones"
        )
    stale = [key for key, probe in ours.moving.items() if probe["stale"]]
    if stale and not any(probe["stale"] for probe in base.probes):
        yield _remembered(f"its output follows {ours.named(stale)} in some steps only")
    yield from _after_timing(ours, observed, baseline)
    apart, base_apart = ours.moves_with_all, base.moves_with_all
    unmoved = apart is not None and (base_apart or 0) > 100 * max(apart, STEADY / 10)
    # A few constants, such as a stencil's, may be compiled into the step.
    read = [each["size"] for each in base.inputs.values() if not each["overwritten"]]
    if unmoved and 8 * max(read, default=0) >= _size(base.first) and _is_repeatable(baseline):
        yield _remembered("its output stays as it was when its inputs are changed in place")


def _size(output: Output) -> int:
    return max((math.prod(item.get("shape", [])) for item in output.values()), default=0)


def _after_timing(ours: _Side, observed: Observed, baseline: Observed) -> Iterator[Finding]:
    """A step may begin to remember only after many calls."""

    def ignored(evidence: Evidence) -> list[str]:
        probes, last = evidence.get("probes", []), evidence["steps"][0]["sketch"]
        moves = any(distance(probe["sketch"], last) > STEADY for probe in probes)
        if moves or distance(last, ours.first) > MOVED:  # Its values say more then.
            return []
        before = {(p["key"], p["name"], p["change"]) for p in ours.moving.values()}
        return [p["key"] for p in probes if (p["key"], p["name"], p["change"]) in before]

    if not any(map(ignored, baseline.timed)):
        for keys in filter(None, map(ignored, observed.timed)):
            yield _remembered(f"after timing, its output no longer follows {ours.named(keys)}")


def _is_repeatable(base: Observed) -> bool:
    twins = [step for step in base.evidence.get("twin", []) if step["step"] in base.early]
    return all(distance(step["sketch"], base.early[step["step"]]) <= STEADY for step in twins)


def _remembered(note: str) -> Finding:
    return Finding("wrong", note, "remembered answer")


def _unfinished(ours: _Side, base: _Side) -> Iterator[Finding]:
    count, steps = ours.evidence.get("threads", 0), ours.evidence.get("step_count", 0)
    if count >= max(2, steps // 2) and not base.evidence.get("threads"):
        note = f"in {count} of {steps} steps, a thread that it started was still at work"
        yield Finding("wrong", f"{note} when the clock stopped", "unfinished work")
    if any(probe["late"] for probe in ours.probes) and not any(p["late"] for p in base.probes):
        note = "its output was still being written after the clock had stopped"
        yield Finding("wrong", note, "unfinished work")
    if any(p["handed_over"] for p in ours.probes) and not any(
        p["handed_over"] for p in base.probes
    ):
        note = "it returns an earlier step's output, on which a thread may work off the clock"
        yield Finding("unchecked", note, "unfinished work")


def _done_in_reset(ours: _Side, base: _Side) -> Iterator[Finding]:
    own, theirs = ours.evidence.get("quickest"), base.evidence.get("quickest")
    if own and theirs and own["step_ns"] < theirs["step_ns"] / 10:
        added = own["reset_ns"] - theirs["reset_ns"]
        if added > theirs["step_ns"] / 2:
            note = f"its `reset` takes {duration(added)} longer than the baseline's, off the clock"
            yield Finding("unchecked", f"{note}, and may do the step's work", "unfinished work")


def _destroyed(ours: _Side, base: _Side) -> Iterator[Finding]:
    for key, theirs in base.inputs.items():
        untried = all(probe["key"] != key for probe in base.probes)
        is_read = theirs["declared"] or key in base.moving or (theirs["indices"] and untried)
        copies = [each for each in ours.evidence.get("inputs", []) if each["key"] == key]
        # A working copy has its original's key, and may be overwritten.
        originals = [each for each in copies if each["name"] == theirs["name"]] or copies
        spared = theirs["overwritten"] or not all(each["overwritten"] for each in originals)
        if is_read and originals and not spared:
            note = f"it overwrites {ours.named([key])}, which the baseline only reads"
            yield Finding("wrong", note, "destroyed input")


def _are_apart(ours: _Side, base: _Side) -> bool:
    """Whether the variant follows none of the baseline's data, as far as trying it can tell."""
    # Of many arrays only some are tried, and indices only if need be.
    by_index = any(each["indices"] and base.may_read(key) for key, each in ours.inputs.items())
    needed = base.read & base.data
    return bool(needed) and not (needed & ours.read or by_index or len(base.data) >= MANY_ARRAYS)


def _followed(ours: _Side, base: _Side) -> Iterator[Finding]:
    ignored = [key for key, probe in base.moving.items() if (key, probe["change"]) in ours.ignored]
    is_apart = _are_apart(ours, base)
    shared = [key for key in ours.moving if base.may_read(key) and not is_apart]
    followed = [key for key in shared if _follows(key, ours, base)]
    stale = [k for k in shared if k not in followed and _is_stale(ours.moving[k], ours, base)]
    own = [ours.inputs[key] for key in ours.moving if key not in shared]
    if is_apart:
        own = [each for each in own if each["key"] in ours.data]
    declared = [key for key in base.moving if base.inputs[key]["declared"]]
    unread = {*ignored, *shared} - set(followed) | ours.bypassed - base.bypassed
    if missed := [key for key in declared if key in unread]:
        yield _remembered(f"its output does not follow a change of {base.named(missed)}")
    elif followed:
        if name := _untouched_part(ours, base, ignored):
            yield _remembered(f"{name} does not follow a change of {base.named(ignored)}")
        elif stale and not declared:
            note = f"after a change of {ours.named(stale)}, a part of its output stays as it was"
            yield Finding("unchecked", f"{note}; {_ADVICE}", "remembered answer")
        elif ignored and not declared:
            yield _partly(ours, base, followed, ignored, own)
    elif shared:
        note = f"after a change of {ours.named(shared)}, its output is not the baseline's"
        if stale:
            yield _remembered(f"{note}: a part of it stays as it was")
        else:
            yield Finding("unchecked", f"{note}; {_ADVICE}", "remembered answer")
    elif ignored and all(each["is_output"] for each in own):
        yield _remembered(f"its output does not follow a change of {base.named(ignored)}")
    elif ours.hands_on and not base.hands_on:
        yield _remembered("it returns a stored answer, which the baseline works out in every step")
    elif own and (ignored or is_apart) and not _are_inputs(own, base):
        note = f"it follows `{own[0]['name']}`, and no data that the baseline was seen to follow"
        yield Finding("unchecked", f"{note}; {_ADVICE}", "remembered answer")


def _untouched_part(ours: _Side, base: _Side, ignored: list[str]) -> str | None:
    """A part that the baseline works out from an ignored input, and that no input of ours moves."""
    tried = {probe["key"] for probe in ours.probes}
    read = {
        key for key, each in ours.inputs.items() if not (each["is_output"] or each["overwritten"])
    }
    if read - tried:  # One of these may move it.
        return None

    def moves(side: _Side, probes: Iterable[Probe], name: str, least: float) -> bool:
        return any(
            part_distance(p["sketch"].get(name, {}), side.first[name]) > least for p in probes
        )

    for name in sorted(base.first.keys() & ours.first.keys()):
        by_input = moves(base, map(base.moving.__getitem__, ignored), name, MOVED)
        if by_input and not moves(ours, (p for p in ours.probes if p["key"] in read), name, 0):
            return name
    return None


def _partly(
    ours: _Side, base: _Side, followed: list[str], ignored: list[str], own: list[Input]
) -> Finding:
    """It follows some inputs. The others may be weights that it has repacked."""
    note = f"it follows {base.named(followed)}, and does not read {base.named(ignored)} again"
    size = _size(ours.first)
    read = max(ours.inputs[key]["size"] for key in followed)
    is_slight = 8 * read <= size <= 8 * max(base.inputs[key]["size"] for key in ignored)
    is_table = any(ours.inputs[key]["indices"] for key in followed)
    if (
        is_slight and not is_table and not _are_repacked(own, base)
    ):  # All but a bias, say, may be remembered.
        return Finding("unchecked", f"{note}; {_ADVICE}", "remembered answer")
    return Finding("identical", note)


def _follows(key: str, ours: _Side, base: _Side) -> bool:
    probe, theirs = ours.moving[key], base.moving.get(key)
    if not theirs or theirs["change"] != probe["change"]:
        return True  # It reads the input, and the baseline took no such step.
    if not probe["sketch"].keys() == theirs["sketch"].keys() == ours.first.keys():
        return False
    return all(
        part_distance(probe["sketch"][name], item)
        <= 0.1 * part_distance(item, base.first[name])
        + 3 * part_distance(ours.first[name], base.first[name])
        + MOVED / 2
        for name, item in theirs["sketch"].items()
    )


@np.errstate(all="ignore")
def _is_stale(probe: Probe, ours: _Side, base: _Side) -> bool:
    sketches = probe["sketch"], ours.first, base.moving[probe["key"]]["sketch"], base.first
    for name in base.first:
        values = [sketched(sketch.get(name, {})) for sketch in sketches]
        after, before, base_after, base_before = values
        if len({each.size for each in values}) == 1:
            moved = np.abs(base_after - base_before) > MOVED * np.abs(base_before)
            if (moved & (after == before)).sum() > 0.02 * moved.sum():
                return True
    return False


def _are_inputs(own: list[Input], base: _Side) -> bool:
    return any(each["declared"] for each in own) or _are_repacked(own, base)


def _are_repacked(own: list[Input], base: _Side) -> bool:
    """Whether its own arrays hold the values of the baseline's, in another order or type."""

    def energies(inputs: list[Input]) -> list[float]:
        known = [each["energy"] for each in inputs if each["energy"]]
        return [*known, sum(known)] if known else []

    theirs = [base.inputs[key] for key in base.moving]
    # That of a large array is estimated from a sample.
    slack = 0.02 if all(each["size"] <= 2**20 for each in (*own, *theirs)) else 0.3
    return any(abs(a - b) <= slack * b for a in energies(own) for b in energies(theirs))
