"""Import a workload's installed packages once, in the process that its variants are forked from.

The user's own code never runs here, so that nothing it makes is shared between variants.
"""

from __future__ import annotations

import ast
import importlib
import importlib.util
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial, reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from . import forks
from .uses import is_installed

# Some packages ask PyTorch on import whether there is a GPU. With this, asking starts no CUDA.
_ASK_NVML = "PYTORCH_NVML_BASED_CUDA_CHECK"


def _parsed(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return ast.parse("")  # The variant's own process will say what is wrong.


def _origin(module: str) -> str | None:
    with suppress(ImportError, ValueError):
        if spec := importlib.util.find_spec(module.split(".")[0]):
            return spec.origin or next(iter(spec.submodule_search_locations or ()), None)
    return None


def leading_imports(path: Path, depth: int = 0) -> Iterator[ast.stmt]:
    """The imports of installed packages that come before any of the user's own code."""
    tree = _parsed(path)
    for node in tree.body[ast.get_docstring(tree) is not None :]:
        if isinstance(node, ast.Import):
            origins = [_origin(alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            origins = [_origin(node.module)]
        else:
            return
        if not all(origin and is_installed(origin) for origin in origins):
            if origins[0] and not is_installed(origins[0]) and depth < 3:
                yield from leading_imports(Path(origins[0]), depth + 1)
            return
        yield node


def _touch(path: Path, names: dict[str, Any]) -> None:
    """Load what packages such as transformers import only once it is named."""
    for node in ast.walk(_parsed(path)):
        if isinstance(node, ast.Attribute):
            first, *rest = ast.unparse(node).split(".")
            with suppress(Exception):
                reduce(_member, rest, names[first])
    with suppress(Exception):  # Triton hashes its own compiler in each process: half a second.
        sys.modules["triton.runtime.cache"].triton_key()


def _member(module: ModuleType, name: str) -> Any:
    return getattr(module, name) if isinstance(module, ModuleType) else None


def _advance(step: Any) -> bool:
    given = _ASK_NVML in os.environ
    os.environ.setdefault(_ASK_NVML, "1")
    taken = forks.advance(step)
    if not given:
        del os.environ[_ASK_NVML]
    return taken


def ahead(path: Path) -> None:
    names: dict[str, Any] = {}
    statements = (ast.unparse(node) for node in leading_imports(path))
    if all(_advance(partial(exec, statement, names)) for statement in statements) and names:
        _advance(partial(_touch, path, names))


def here(path: Path) -> None:
    """Import them with no fork, in a process that will make none."""
    names: dict[str, Any] = {}
    with suppress(Exception):  # The workload's own import will say what is wrong.
        for node in leading_imports(path):
            exec(ast.unparse(node), names)
        _touch(path, names)


def modules(wanted: Iterable[str]) -> bool:
    """Import those that the variants went on to import by themselves."""

    def load() -> None:
        for name in wanted:
            if name not in sys.modules and is_installed(_origin(name) or "."):
                with suppress(Exception):
                    importlib.import_module(name)

    return _advance(load)
