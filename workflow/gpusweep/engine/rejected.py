"""The variants that are out of the running, from what a job has stored so far."""

from gpusweep.collect import outputs
from gpusweep.collect.stored import ExperimentRuns
from gpusweep.plan.model import ExperimentPlan, Plan
from gpusweep.store.records import CellResult


def rejected(plan: Plan, planned: ExperimentPlan) -> dict[str, CellResult]:
    """The cells that have failed, or whose output is wrong, with the reason."""
    run = plan.stored(planned)
    config = planned.config.model_copy(update={"passes": ["time"]})
    stored = ExperimentRuns(planned.model_copy(update={"config": config}), [run])
    audited = outputs.audited(stored, stored.current, plan.cache / "outputs")
    found = {
        name: CellResult(invalid=": ".join(["its output is wrong", row["output_note"] or ""]))
        for name, row in audited.items()
        if row["output"] == "wrong"
    }
    return found | {
        name: CellResult(failure=row["failure"], log_tail=row["log_tail"])
        for name, row in stored.failures(stored.current).items()
    }
