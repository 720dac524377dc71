"""Let the profilers' jobs on a host with one GPU start side by side, and take turns on it.

Most of such a job is spent off the GPU: the profiler starts, the workload's packages are imported,
and the report is written and exported.
"""

from gpusweep.config.experiment import Experiment
from gpusweep.plan.model import Job, Plan
from gpusweep.plan.passes import PASSES

CORES = 3  # For each job, so that a traced step never waits for a core.


def takes_turns(config: Experiment) -> bool:
    """Whether its profilers leave the GPU alone while they wait for it."""
    # These reach the whole GPU for as long as the profiler runs, and a user's flags might.
    if "gpu_metrics" in config.trace.collect or config.counters.clock_control != "none":
        return False
    return not (config.own_processes or config.trace.flags or config.counters.flags)


def _can_share(plan: Plan, job: Job) -> bool:
    config = plan.experiments[job.experiment].config
    passes = [PASSES[task.pass_name] for task in job.tasks]
    if not (job.gpus and passes) or not takes_turns(config) or any(each.forks for each in passes):
        return False
    # A trace times the host too. Counters are of kernels alone.
    return not (job.exclusive and any(each.captures == "timeline" for each in passes))


def share_one_gpu(plan: Plan) -> None:
    sharing = [job for job in plan.jobs.values() if _can_share(plan, job)]
    profilers = {each.rule for each in PASSES.values() if each.profiler}
    timing = [name for name, job in plan.jobs.items() if job.rule not in profilers]
    if len({job.experiment for job in sharing}) > 1:
        for job in sharing:
            job.shares_gpu, job.exclusive = True, False
            job.after = sorted({*job.after, *timing})  # The verdicts come first.
