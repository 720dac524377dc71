"""What the measurements of one job share: reserved hardware, running imports and a watch."""

import os
import subprocess
import sys
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property

from gpusweep.config import command
from gpusweep.errors import UserError
from gpusweep.host import hardware, locks
from gpusweep.measure import guardian
from gpusweep.measure.monitor import Monitor
from gpusweep.measure.places import Places
from gpusweep.measure.servers import Servers
from gpusweep.measure.usage import Usage
from gpusweep.plan.model import Cell, Job, Plan
from gpusweep.plan.passes import PASSES
from gpusweep.plan.python import Pythons
from gpusweep.store import redact
from gpusweep.store.records import Binding, CellResult, Uses


@contextmanager
def guarded(mark: str, descriptors: Sequence[int] = ()) -> Iterator[None]:
    with subprocess.Popen(
        [sys.executable, "-I", "-S", guardian.__file__, mark],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        pass_fds=descriptors,
        start_new_session=True,
    ) as process:
        assert process.stdout is not None
        process.stdout.read(1)
        yield


@contextmanager
def _bound_near(gpus: Sequence[hardware.Gpu]) -> Iterator[Binding]:
    """Keep to the CPUs of the GPUs' NUMA nodes. Memory follows, as Linux allocates locally."""
    allowed = os.sched_getaffinity(0)
    places = [hardware.local_cpus(hardware.describe(gpu)["pci_bus_id"] or "") for gpu in gpus]
    near = allowed & {cpu for _, cpus in places for cpu in cpus}
    os.sched_setaffinity(0, near or allowed)
    try:
        nodes = sorted({node for node, _ in places if node is not None}) if near else None
        yield Binding(numa_nodes=nodes, cpus=len(near or allowed))
    finally:
        os.sched_setaffinity(0, allowed)


class Station(ExitStack):
    monitor: Monitor
    binding: Binding
    servers: Servers

    def __init__(self, plan: Plan, job: Job) -> None:
        super().__init__()
        self.plan, self.job, self.planned = plan, job, plan.experiments[job.experiment]
        self.places = Places(plan, self.planned, Pythons())
        self.secrets = redact.Secrets([self.planned.config.model_dump(mode="json")])
        self.mark = f"{plan.id}-{uuid.uuid4().hex}"
        self.gpus: list[hardware.Gpu] = []
        self.is_reserved = False
        self.builds: dict[str, Uses] = {}  # What each cell's build used.
        self.broken: dict[str, CellResult] = {}  # The cells that could not be built.
        self.group_sizes: dict[str, int] = {}  # For conditions whose variants do not all fit.

    @cached_property
    def cells(self) -> list[Cell]:
        """All that the job may measure."""
        named = {name for task in self.job.tasks for name in task.cells}
        return [cell for cell in self.planned.cells if cell.id in named or not named]

    @cached_property
    def usage(self) -> Usage:
        config, words = self.planned.config, dict[str, None]()
        steps = [*config.build_steps, config.launcher or [], config.command or []]
        for cell in self.cells:
            values = self.places.values(cell) | {"out": ""}
            words |= {word: None for step in steps for word in command.arguments(step, values)}
        worktree = cell.model_copy(update={"commit": None})
        usage = Usage(self.places, list(words), self.places.env(worktree, values))
        self.callback(usage.close)
        return usage

    @contextmanager
    def building(self) -> Iterator[None]:
        with ExitStack() as stack:
            if not (self.plan.cluster or self.is_reserved):
                stack.enter_context(locks.host("other"))
            yield

    def _take_gpus(self) -> list[int]:
        job = self.job
        # A cluster has chosen the model already, by a name of its own.
        model = None if self.plan.cluster else job.gpu_model
        visible, fault = hardware.survey()
        gpus = {gpu.uuid: gpu for gpu in hardware.of_model(visible, model)}
        if len(gpus) < job.gpus:
            advice = "Check the partition, and run `gpusweep doctor` on that host."
            raise UserError(
                f"{job.experiment} needs {job.gpus} × {model or 'GPU'}, and this job sees "
                f"{len(gpus)}{f': {fault.cause}. {fault.fix}' if fault else f'. {advice}'}"
            )
        taken = self.enter_context(locks.devices(list(gpus), job.gpus, job.shares_gpu))
        self.gpus = [gpus[name] for name in taken]
        return list(taken.values())

    def reserve(self) -> None:
        """Wait for the hardware, and keep it until the job ends."""
        descriptors = self._take_gpus() if self.job.gpus else []
        if not self.plan.cluster:  # There, each job has cores of its own.
            activity = PASSES.get(self.job.rule, PASSES["time"]).activity
            activity = "tracing" if self.job.shares_gpu else activity
            descriptors.append(self.enter_context(locks.host(activity, self.job.exclusive)))
        self.enter_context(guarded(self.mark, descriptors))
        self.binding = self.enter_context(_bound_near(self.gpus))
        ours = self.plan.id if self.job.shares_gpu else self.mark
        self.monitor = self.enter_context(Monitor(self.gpus, ours))
        self.servers = self.enter_context(Servers(self.planned, self.plan.bytecode))
        self.is_reserved = True
