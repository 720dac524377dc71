"""What a job needs to choose an experiment's variants as it runs.

Everything is stored as it is measured, and the choice last. So a job that is cut short resumes
by running again.
"""

from collections.abc import Callable, Mapping, Sequence

from gpusweep import files
from gpusweep.engine.rejected import rejected
from gpusweep.measure.bench import Bench
from gpusweep.measure.station import Station
from gpusweep.measure.task import Measure, take
from gpusweep.plan import chosen, needs
from gpusweep.plan.model import Cell, Task
from gpusweep.store import raw
from gpusweep.store.records import CellResult, Findings


class Choosing:
    def __init__(
        self, station: Station, take_task: Callable[[Task], None], settle: Callable[[], None]
    ) -> None:
        """`take_task` takes an ordinary measurement, and `settle` the blocks that noise demands."""
        self._settle = settle
        self.station, self.planned, self._take = station, station.planned, take_task
        model = station.job.gpu_model
        self.baselines = [
            cell
            for cell in self.planned.cells
            if cell.id == cell.baseline and cell.gpu_model in (None, model)
        ]
        self._numbers = self.stored().last_number

    def stored(self) -> raw.Run:
        return self.station.plan.stored(self.planned)

    def use(self, cells: Sequence[Cell]) -> None:
        """Make these the experiment's cells. Each condition's baseline must be among them."""
        self.planned.cells = list(cells)

    def measure(self, pass_name: str, measure: Measure) -> raw.Measurement:
        """Take one measurement of the cells in use, by a function of the caller's."""
        number = self._numbers[pass_name] = self._numbers.get(pass_name, 0) + 1
        names = [cell.id for cell in self.planned.cells]
        task = Task(pass_name=pass_name, number=number, cells=names, gpu_model=None, seconds=0)
        take(self.station, task, measure)
        folder = task.folder(self.planned)
        return raw.Measurement(folder, files.read_json(folder / raw.RECORD))

    def complete(self, pass_name: str) -> None:
        """Take what the cells in use lack of a pass."""
        maker = needs.Tasks(self.planned, run := self.stored())
        if pass_name != "time":
            tasks = maker.missing(pass_name, self.station.plan.profiler_setup)
        else:  # Rivals are compared with each other, so a newcomer is timed beside all of them.
            have = needs.paired_blocks(self.planned, self.planned.of(run, "time"))
            lacking: dict[str, int] = {}
            for cell in self.planned.cells:
                own = self.planned.config.first_blocks - have[cell.id]
                lacking[cell.condition] = max(own, lacking.get(cell.condition, 0))
            tasks = maker.blocks({cell.id: lacking[cell.condition] for cell in self.planned.cells})
        for task in tasks:
            self._take(task)
        config = self.planned.config
        if pass_name == "time" and (config.settle or not config.blocks):
            self._settle()

    def rejected(self) -> dict[str, CellResult]:
        """The cells in use that have failed, or whose output is wrong, with the reason."""
        return rejected(self.station.plan, self.planned)

    def conclude(
        self,
        cells: Sequence[Cell],
        left_out: Mapping[str, tuple[Cell, CellResult]],
        notes: Mapping[str, CellResult] = {},
    ) -> None:
        """Store the choice. Each result in `left_out` has a `failure`, or an `invalid`."""

        def choice(bench: Bench, names: Sequence[str]) -> Findings:
            results = {name: CellResult(**notes.get(name, {})) for name in names}
            for name, (_, result) in left_out.items():
                results[name] |= result
            return Findings(cells=results, judged_by=chosen.judged_by(self.planned))

        self.use([*cells, *(cell for cell, _ in left_out.values())])
        self.measure("choice", choice)
        self.use(cells)
