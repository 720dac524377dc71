"""Whether the results folder is current, and marking it when it is not."""

import html
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import BaseModel

from gpusweep import files
from gpusweep.collect import stored
from gpusweep.host import locks
from gpusweep.plan import bundled
from gpusweep.plan.model import Plan, plan_file
from gpusweep.report.terminal import progress
from gpusweep.store import owned, raw
from gpusweep.store.owned import PAGE, Ledger

_STALE_SLOT = "<!--stale-->"
_CHANGED = (
    "The config, sources or measurements have changed, and the run that rebuilds these "
    "results has not finished. Run snakemake again."
)
_NO_START = "The last run could not start: the config or its sources may have changed."


class Finished(BaseModel):
    """What the last finished run left."""

    id: str
    fingerprint: str
    files: dict[str, int | None]  # Their sizes.
    verdicts: str
    failed: int


def _state_file(results: Path) -> Path:
    return results / "work" / "state.json"


def read(results: Path) -> Finished | None:
    with suppress(OSError, ValueError):
        return Finished.model_validate_json(_state_file(results).read_bytes())
    return None


@contextmanager
def locked(results: Path) -> Iterator[None]:
    """Two runs that write to one folder take turns."""
    results.mkdir(parents=True, exist_ok=True)
    with locks.hold(results / ".lock", waiting=lambda: progress.say(progress.waiting(results))):
        yield


def check_names(results: Path) -> None:
    """Refuse, before anything is measured, a folder in which a file of the user's is in the way."""
    stale, hashes = results / "STALE", results / "cache" / "hashes.json"
    ours = {
        plan_file(results): lambda: Plan.last(results),
        _state_file(results): lambda: read(results),
        stale: lambda: stale.read_bytes().strip() in (_CHANGED.encode(), _NO_START.encode()),
        hashes: lambda: files.Hashes(hashes).is_intact,
    }
    for path, is_ours in ours.items():
        if path.exists() and not (path.is_file() and is_ours()):
            raise owned.in_the_way(path)
    for folder in (results / name for name in ("raw", "work", "cache", *owned.FOLDERS)):
        if folder.is_file():
            raise owned.in_the_way(folder)
    Ledger(results).check(PAGE)


def _fingerprint(plan: Plan) -> str:
    return stored.fingerprint(plan, stored.read(plan, plan.hashes()))


def _size(path: Path) -> int | None:
    return path.stat().st_size if path.exists() else None


def is_current(plan: Plan) -> bool:
    """Whether the plan's work is already done."""
    return bool(
        not plan.jobs
        and (last := read(plan.results))
        and last.fingerprint == _fingerprint(plan)
        and not (plan.results / "STALE").exists()
        and all(_size(plan.results / name) == size for name, size in last.files.items())
    )


def mark_stale(results: Path, why: str = _NO_START) -> None:
    """The old report stays, but says that it is old."""
    ledger = Ledger(results)
    if ledger.owns("tables/experiments.parquet") or ledger.owns(PAGE):
        files.write_text(results / "STALE", why + "\n")
    if not ledger.owns(PAGE):
        return
    banner = f'<div class="banner stale" role="alert">Out of date. {html.escape(why)}</div>'
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=results) as scratch:
        page = (results / PAGE).read_text(encoding="utf-8").replace(_STALE_SLOT, banner, 1)
        files.write_text(marked := Path(scratch) / PAGE.name, page)
        ledger.move_in({PAGE.as_posix(): marked})


def begin(plan: Plan) -> None:
    mark_stale(plan.results, _CHANGED)
    _state_file(plan.results).unlink(missing_ok=True)
    for earlier in plan.results.glob("work/*/plan.json"):
        with suppress(OSError, ValueError):
            if re.fullmatch("[0-9a-f]{8}", earlier.parent.name) and Plan.read(earlier):
                shutil.rmtree(earlier.parent)
    for job in plan.jobs.values():  # From now on this is the latest run, even if it is cut short.
        planned = plan.experiments[job.experiment]
        raw.run_folder(planned.folder, planned.run).mkdir(parents=True, exist_ok=True)
    bundled.release(plan.results, {job.experiment for job in plan.jobs.values()})
    _save(plan)


def _save(plan: Plan) -> None:
    text = plan.model_dump_json()
    for path in (plan.work / "plan.json", plan_file(plan.results)):
        with files.atomic(path) as partial:
            partial.touch(0o600)  # It holds the config's `env`.
            partial.write_text(text, encoding="utf-8")


def finish(plan: Plan, written: list[str], verdicts: str, failed: int) -> None:
    if any(planned.config.is_open for planned in plan.experiments.values()):
        _save(plan)  # With the cells that were chosen.
    finished = Finished(
        id=plan.id,
        fingerprint=_fingerprint(plan),
        files={name: _size(plan.results / name) for name in written},
        verdicts=verdicts,
        failed=failed,
    )
    files.write_text(_state_file(plan.results), finished.model_dump_json(indent=1))
    (plan.results / "STALE").unlink(missing_ok=True)
    shutil.rmtree(plan.bytecode, ignore_errors=True)
