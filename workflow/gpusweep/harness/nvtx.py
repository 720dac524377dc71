"""Mark NVTX ranges with no package.

NVTX is only a table of functions, which the profiler that NVTX_INJECTION64_PATH names fills in
(see nvtxDetail/nvtxTypes.h of the CUDA toolkit). The packages that wrap it will not do: a user's
environment may have none, CuPy's cannot start a range, and `nvtx` is silent under an older nsys.
"""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from functools import cache
from typing import Any

_VERSION = 3
_CALLBACKS, _VERSION_INFO = 1, 3  # The tables that a profiler asks for.
_CORE = 1
# How many functions each module has, with the unused first: core, CUDA, OpenCL, runtime, domains
# and synchronization.
_MODULES = {_CORE: 16, 2: 9, 3: 15, 4: 7, 5: 16, 6: 7}
_START, _END, _PUSH, _POP = 5, 7, 9, 11
_SIGNATURES: dict[int, Any] = {
    _START: CFUNCTYPE(c_uint64, c_char_p),
    _END: CFUNCTYPE(None, c_uint64),
    _PUSH: CFUNCTYPE(c_int, c_char_p),
    _POP: CFUNCTYPE(c_int),
}
_GetTable = CFUNCTYPE(c_void_p, c_uint)
_GetModule = CFUNCTYPE(c_int, c_int, POINTER(c_void_p), POINTER(c_uint))
_SetVersion = CFUNCTYPE(None, c_uint)


class _Callbacks(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("get_module", _GetModule))


class _VersionInfo(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("version", c_uint), ("_", c_uint), ("set", _SetVersion))


class _Client:
    """It holds all that the profiler may keep a pointer to."""

    def __init__(self, library: str) -> None:
        self._slots = {module: [c_void_p() for _ in range(n)] for module, n in _MODULES.items()}
        self._modules = {
            module: (c_void_p * (len(slots) + 1))(None, *map(ctypes.addressof, slots[1:]))
            for module, slots in self._slots.items()
        }
        self._tables = {
            _CALLBACKS: _Callbacks(ctypes.sizeof(_Callbacks), _GetModule(self._get_module)),
            _VERSION_INFO: _VersionInfo(
                ctypes.sizeof(_VersionInfo), _VERSION, 0, _SetVersion(lambda _: None)
            ),
        }
        addresses = {name: ctypes.addressof(table) for name, table in self._tables.items()}
        self._get_table = _GetTable(addresses.get)
        ctypes.CDLL(library).InitializeInjectionNvtx2(self._get_table)

    def _get_module(self, module: int, table: Any, size: Any) -> int:
        if module not in self._modules:
            return 0
        if table:
            table[0] = ctypes.addressof(self._modules[module])
        if size:
            size[0] = _MODULES[module]
        return 1

    def call(self, function: int, *arguments: Any) -> Any:
        address = self._slots[_CORE][function].value
        return _SIGNATURES[function](address)(*arguments) if address else 0


@cache
def _client() -> _Client | None:
    library = os.environ.get("NVTX_INJECTION64_PATH")
    return _Client(library) if library else None


def connect() -> None:
    """Have the profiler attach to this process now. After a long wait, ncu takes seconds to."""
    _client()


@contextmanager
def marked(name: str, all_threads: bool = False) -> Iterator[None]:
    """ncu takes a pushed range for its own thread's alone, and a started one for the process's."""
    if not (client := _client()):
        yield
    elif all_threads:
        started = client.call(_START, name.encode())
        yield
        client.call(_END, started)
    else:
        client.call(_PUSH, name.encode())
        yield
        client.call(_POP)
