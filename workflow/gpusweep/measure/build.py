"""Check out the revisions of a job's cells and run their builds, before anything is timed."""

import shutil
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from gpusweep import files
from gpusweep.config import command
from gpusweep.host import locks
from gpusweep.measure import revisions
from gpusweep.measure.bench import Bench
from gpusweep.measure.process import Failure
from gpusweep.plan.model import Cell
from gpusweep.plan.uses import is_code
from gpusweep.store.records import CellResult, Uses

_DONE = ".gpusweep-built"  # Holds what the build used.
_OBJECTS = (".o", ".a", ".ptx", ".cubin", ".fatbin", ".ii")


def _stored(bench: Bench, folder: Path) -> Uses | None:
    """What an earlier build into this folder used, if none of that has changed."""
    with suppress(OSError, ValueError):
        if not any(bench.station.usage.now.differences(used := files.read_json(folder / _DONE))):
            return used
    return None


def _build(bench: Bench, cell: Cell) -> CellResult | None:
    """Gives its failure."""
    values = bench.values(cell)
    shutil.rmtree(values["build"], ignore_errors=True)
    Path(values["build"]).mkdir()
    for step in bench.config.build_steps:
        argv = command.arguments(step, values)
        bench.station.usage.add_command(argv, bench.cwd(cell), {})
        outcome = bench.run(cell, argv, values).outcome
        if (failure := outcome.failure) and (outcome.status or outcome.stopped):
            message = f"could not be built: the build {failure.message}"
            return bench.failed(Failure("build", message))
    return None


def _shares_files(bench: Bench) -> bool:
    """Whether builds leave their work in the project, where they could take each other's."""
    return any(is_code(path) or path.suffix in _OBJECTS for path in bench.station.usage.written)


def _build_together(bench: Bench, folders: dict[Path, list[Cell]]) -> None:
    station = bench.station
    with ExitStack() as held:
        for folder in sorted(folders):
            folder.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(locks.hold(folder.with_suffix(".lock")))
        used = {folder: _stored(bench, folder) for folder in folders}
        due = [folder for folder in folders if used[folder] is None]
        for threads in (1,) if len(due) < 2 or _shares_files(bench) else (len(due), 1):
            station.usage.forget()
            failures = bench.side_by_side(_build, [folders[folder][0] for folder in due], threads)
            taken = station.usage.take(building=True)
            if not _shares_files(bench):
                break
        for folder, failure in zip(due, failures, strict=True):
            if failure:
                station.broken |= {cell.id: failure.copy() for cell in folders[folder]}
            else:
                files.write_json(folder / _DONE, taken)
                used[folder] = taken
    station.builds |= {c.id: own for f, own in used.items() if own is not None for c in folders[f]}


def prepare(bench: Bench, cells: Sequence[Cell]) -> None:
    """Those that this job has prepared already are left as they are."""
    station, folders = bench.station, dict[Path, list[Cell]]()
    cells = [cell for cell in cells if not (cell.id in station.builds or cell.id in station.broken)]
    if not cells:
        return
    with station.building():
        for cell in cells:
            if cell.commit:
                revisions.check_out(station.places, cell)
            if bench.config.build:
                folders.setdefault(Path(bench.values(cell)["build"]), []).append(cell)
        searches = bench.config.design == "search"
        at_once = bench.config.search.at_once if searches else 1
        for start in range(0, len(folders), at_once):
            _build_together(bench, dict(list(folders.items())[start : start + at_once]))
