"""A user's workload file: set a variant up, step it, and free what it held."""

from __future__ import annotations

import gc
import importlib.util
import inspect
import re
import sys
import traceback
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Callable  # noqa: UP035

from . import generators
from .cuda import Cuda

WORK = ("bytes", "flops", "items")
_EXHAUSTED = re.compile(r"MemoryError|out.of.memory|ALLOC_FAILED|RESOURCE_EXHAUSTED", re.I)


class WorkloadError(Exception):
    """The workload does not have the shape that the harness needs."""


class Variant:
    """What `setup` returned: a step, or a dict with `step` and any of the other keys."""

    def __init__(self, made: Any, cuda: Cuda) -> None:
        parts = dict(made) if isinstance(made, Mapping) else {"step": made}
        if not callable(parts.get("step")):
            raise WorkloadError('has no step: setup must return a function, or {"step": function}')
        if unknown := set(parts) - {"step", "reset", "inputs", *WORK}:
            raise WorkloadError(
                f"has a setup that returns {min(unknown)!r}; the keys are step, reset, inputs, "
                + ", ".join(WORK)
            )
        self.step: Callable[[], Any] = parts["step"]
        self.work = {name: float(parts[name]) for name in WORK if name in parts}
        self._reset = parts.get("reset")
        self.inputs = parts.get("inputs")
        self.steps = 0  # Taken so far.
        self.preparing_steps = 0  # Those that a tried change needs before it takes effect.
        self.is_seeded_for_it = False  # Whether `setup` drew numbers that it had not seeded.
        self.cuda = cuda
        self._jax = sys.modules.get("jax")

    def prepare(self) -> None:
        """Untimed: reset, and leave the GPU idle."""
        if self._reset:
            self._reset()
        self.cuda.find_contexts()
        self.cuda.synchronize()

    def launch(self) -> Any:
        self.steps += 1
        output = self.step()
        if self._jax:  # JAX launches from a thread of its own, which a device sync would miss.
            self._jax.block_until_ready(output)
        return output

    def run(self) -> Any:
        """One step, until all of its GPU work has finished."""
        output = self.launch()
        self.cuda.synchronize()
        return output


def search_beside(path: Path) -> None:
    """Let a workload import from its own folder and from the working directory."""
    sys.path[:] = dict.fromkeys([str(path.parent), *sys.path, str(Path.cwd())])


class Workload:
    def __init__(self, path: Path, cuda: Cuda) -> None:
        self.cuda, self._tried = cuda, ExitStack()
        self.applied: dict[str, dict[str, Any]] = {}  # What `tries.apply` first gave, by cell.
        name = path.stem if path.stem not in sys.modules else f"workload_{path.stem}"
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        generators.Generators(generators.IMPORT)
        exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
        self._setup, self._generators = module.setup, generators.Generators(generators.SETUP)
        cuda.find_contexts()  # Before `setup`, which may choose another device as its own.
        cupy = sys.modules.get("cupy")
        self._allocator = cupy.cuda.get_allocator() if cupy and cuda.present else None
        # Collections between variants then skip all that the imports made.
        gc.freeze()

    def setup(self, cell: Mapping[str, Any]) -> Variant:
        arguments = dict(cell["arguments"])
        accepted = inspect.signature(self._setup).parameters
        arguments.update({k: v for k, v in cell["offered"].items() if k in accepted})
        made, drew = self._generators.repeat(lambda: self._setup(**arguments))
        variant = Variant(made, self.cuda)
        variant.is_seeded_for_it = drew
        if cell.get("changes"):
            from . import tries

            is_new = cell["id"] not in self.applied
            applied = tries.apply(variant, cell["changes"], self._tried, is_new)
            self.applied.setdefault(cell["id"], applied)
        return variant

    def release(self) -> None:
        """Return the frameworks' memory pools to their first state."""
        self._tried.close()
        self.cuda.find_contexts()
        self.cuda.synchronize()
        gc.collect()
        if not self.cuda.present:
            return
        if cupy := sys.modules.get("cupy"):
            cupy.cuda.Stream.null.use()
            cupy.cuda.set_allocator(self._allocator or cupy.get_default_memory_pool().malloc)
            cupy.get_default_memory_pool().free_all_blocks()
            cupy.get_default_pinned_memory_pool().free_all_blocks()
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
        if (numba := sys.modules.get("numba.cuda")) and numba.is_available():
            numba.current_context().deallocations.clear()

    def toolkit(self) -> str | None:
        """The CUDA version that the workload's framework runs on."""
        if self.cuda.present and (cupy := sys.modules.get("cupy")):
            version = cupy.cuda.runtime.runtimeGetVersion()
            return f"{version // 1000}.{version % 1000 // 10}"
        torch = sys.modules.get("torch")
        return torch.version.cuda if torch else None


def failure(error: BaseException) -> dict[str, str]:
    """Print the user's frames of an error, and give its kind and message."""
    here = str(Path(__file__).parent)
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith((here, "<frozen"))]
    lines = traceback.format_list(own) + traceback.format_exception_only(type(error), error)
    print("".join(lines), file=sys.stderr, flush=True)
    if isinstance(error, WorkloadError):
        return {"kind": "crashed", "message": str(error)}
    text = f"{type(error).__name__}: {(str(error).strip().splitlines() or [''])[0][:2000]}"
    if _EXHAUSTED.search(text):
        return {"kind": "out_of_memory", "message": f"ran out of memory ({text})"}
    return {"kind": "crashed", "message": f"crashed ({text})"}
