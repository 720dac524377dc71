"""The settings of each pass. Changing one repeats that pass alone."""

from typing import Literal

from pydantic import Field

from gpusweep.config.base import Section

Feature = Literal[
    "cuda",
    "nvtx",
    "os_runtime",
    "file_io",
    "cpu_samples",
    "scheduling",
    "call_stacks",
    "gpu_metrics",
    "memory",
    "opengl",
    "vulkan",
]


class Timing(Section):
    """How each variant is timed within a block."""

    samples: int | None = Field(None, ge=1)
    """Timed steps. By default a workload fills `seconds`, with at least 5; a command runs once."""
    seconds: float = Field(0.05, gt=0)
    """How long each variant of a workload takes turns; up to 3 times as long if it is noisy."""
    warmup: int | None = Field(None, ge=0)
    """Untimed steps first, and printed or NVTX samples to drop. By default, warm-up is found."""
    cache: Literal["warm", "cold"] = "warm"
    """`cold` flushes the GPU's L2 cache before each sample of a workload."""
    events: bool = False
    """Also take a workload's GPU time from CUDA events, in samples of their own."""
    control: bool = True
    """Time the baseline twice in each block: an A/A control that shows the noise floor."""


class Trace(Section):
    """What nsys captures."""

    collect: list[Feature] = Field(["cuda", "nvtx"], min_length=1)
    """What to trace. `cuda` is the runtime and the driver API, and the GPU's work."""
    steps: int = Field(5, ge=1)
    """Steps of a workload to trace, after its warm-up."""
    start: Literal["launch", "range", "profiler_api"] = "launch"
    """Capture a command from its launch, within `range`, or from `cudaProfilerStart`."""
    range: str | None = None
    """The NVTX range of one step of a command or capture. Analysis and ncu keep to it."""
    delay_s: int | None = Field(None, ge=1)
    """Start capturing a command this many seconds after its launch."""
    duration_s: int | None = Field(None, ge=1)
    """Stop capturing a command, and the command itself, after this many seconds."""
    processes: Literal["tree", "main"] = "tree"
    """Keep the events of a command's whole process tree, or of its first process alone."""
    flags: list[str] = []
    """More arguments for `nsys profile`. They replace gpusweep's own of the same name."""


class Counters(Section):
    """What ncu collects."""

    set: str | None = None
    """A metric set, such as `basic` or `full`. By default, the sections that diagnosis reads."""
    sections: list[str] = []
    """Sections to collect, beside `set` if that is given."""
    metrics: list[str] = []
    """Single metrics to collect as well."""
    kernels: str | None = None
    """A regular expression: only kernels whose name it matches are profiled."""
    launches: Literal["distinct", "all"] = "distinct"
    """One launch of each distinct kernel and shape, or every launch of one step."""
    variants: Literal["distinct", "all"] = "distinct"
    """`distinct` leaves out a variant that differs from a profiled one only outside its kernels."""
    budget_s: float = Field(60, gt=0)
    """Time to spend. The kernels that cost most in the trace come first."""
    cache_control: Literal["all", "none"] = "all"
    """Whether ncu flushes the caches before each replay."""
    replay_mode: Literal["kernel", "application"] = "kernel"
    """Whether ncu replays each kernel, or the whole program."""
    clock_control: Literal["none", "base"] = "none"
    """`base` lets ncu lock the GPU's clocks, which shared machines forbid."""
    flags: list[str] = []
    """More arguments for `ncu`. They replace gpusweep's own of the same name."""
