"""What the user asked of Snakemake, which a Snakefile is not told while it is being read."""

import atexit
import gc
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

DEFAULT_CONFIG = Path("config/config.yaml")
# Options with which Snakemake only looks at the workflow.
_LOOKING = (
    *("dryrun", "touch", "lint", "list_rules", "list_target_rules", "dag", "rulegraph", "d3dag"),
    *("filegraph", "summary", "detailed_summary", "unlock", "report", "list_changes"),
    *("list_untracked", "delete_all_output", "delete_temp_output", "cleanup_metadata"),
)
_TALKATIVE = ("verbose", "printshellcmds", "debug_dag")
_JOBS_PER_S = 100  # Snakemake's default limit, which local jobs never reach.


@dataclass(frozen=True)
class Invocation:
    files: list[Path]
    overrides: Mapping[str, Any]
    roots: list[Path]  # Where the config's paths may start: the working directory first.
    cluster: bool
    dry_run: bool
    calm: bool  # Whether we may thin out Snakemake's messages.


def _arguments() -> Any:
    """Snakemake's own arguments, with those of its profiles. None when it is used as a library."""
    frame: Any = sys._getframe()
    while frame and frame.f_code.co_name != "args_to_api":
        frame = frame.f_back
    return frame and frame.f_locals["args"]


def read(workflow: Any, config: Mapping[str, Any]) -> Invocation:
    """A --configfile replaces the default config; it is not merged into it, as Snakemake would."""
    here, workflow_folder = Path.cwd(), Path(workflow.basedir)
    files = [Path(path) for path in workflow.config_settings.configfiles]
    overrides = workflow.config_settings.config or {}
    if not (main := workflow.modifier.is_main_snakefile()):  # As a module, it is handed its config.
        files, overrides = [], config
    if not files and "experiments" not in overrides:
        defaults = (folder / DEFAULT_CONFIG for folder in (here, workflow_folder))
        files = [next((path for path in defaults if path.exists()), DEFAULT_CONFIG)]
    roots = [here, *(path.absolute().parent for path in files), workflow_folder]
    arguments = _arguments()
    given = {name for name in (*_LOOKING, *_TALKATIVE) if getattr(arguments, name, None)}
    return Invocation(
        files=[path.relative_to(here) if path.is_relative_to(here) else path for path in files],
        overrides=overrides,
        roots=list(dict.fromkeys(roots)),
        cluster=getattr(arguments, "executor", None) not in (None, "local", "dryrun", "touch"),
        dry_run=not given.isdisjoint(_LOOKING),
        calm=main and given <= {"dryrun"},
    )


def end_promptly() -> None:
    """Snakemake waits a second for its rate limiter's timers, and another to collect garbage."""
    limit = getattr(arguments := _arguments(), "max_jobs_per_timespan", None)
    if limit and limit.max_jobs >= _JOBS_PER_S * limit.timespan:  # A user's lower limit stays.
        arguments.max_jobs_per_timespan = None
    atexit.register(gc.freeze)
