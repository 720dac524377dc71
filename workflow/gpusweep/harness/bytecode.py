"""Compile installed packages once for a whole run, and the user's own modules every time."""

from __future__ import annotations

import hashlib
import importlib.util
import marshal
import os
import sys
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

from .uses import is_installed


def keep_only_installed(folder: Path) -> None:
    """Bytecode is trusted by size and whole seconds, so a quick edit could run the user's old code.

    Packages need theirs: uv installs none, PyTorch then imports half as fast, and each profiler
    imports it again. What Python may not write beside a package goes into `folder`.
    """
    write, to_code = SourceFileLoader.set_data, SourceFileLoader.source_to_code

    def write_if_installed(loader: Any, *arguments: Any, **options: Any) -> None:
        if is_installed(loader.path):
            write(loader, *arguments, **options)

    def compiled(loader: Any, source: Any, path: Any, *arguments: Any, **options: Any) -> Any:
        is_writable = not sys.dont_write_bytecode and os.access(Path(loader.path).parent, os.W_OK)
        if is_writable or not (is_installed(loader.path) and isinstance(source, bytes)):
            return to_code(loader, source, path, *arguments, **options)
        how = (importlib.util.MAGIC_NUMBER, sys.flags.optimize, path, arguments, options)
        kept = folder / hashlib.sha256(repr(how).encode() + source).hexdigest()
        with suppress(OSError, EOFError, ValueError):
            return marshal.loads(kept.read_bytes())
        code = to_code(loader, source, path, *arguments, **options)
        write(loader, str(kept), marshal.dumps(code))  # All at once or, quietly, not at all.
        return code

    SourceFileLoader.set_data = write_if_installed  # type: ignore[method-assign, assignment]
    SourceFileLoader.source_to_code = compiled  # type: ignore[method-assign, assignment]
