"""Make each `setup` draw the same numbers from the global generators of NumPy, PyTorch and CuPy.

Variants can then be compared though the workload seeds nothing. Its steps stay as random as they
were written, and a seed of its own stands.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

Made = TypeVar("Made")

# People's seeds lie below this, and those that PyTorch picks for itself above.
_LARGE = 2**32
IMPORT, SETUP = _LARGE + 1, _LARGE + 2


class _NumPy:
    def __init__(self, numpy: Any) -> None:
        self._random = numpy.random

    @property
    def is_users(self) -> bool:
        """`np.random.seed` drops the generator's seed sequence, and `set_state` does not."""
        return self._random.get_bit_generator().seed_seq is None

    def seed(self, seed: int | None) -> None:
        self.load(self._random.RandomState(self._random.MT19937(seed)).get_state())

    def save(self) -> Any:
        name, key, *rest = self._random.get_state()
        return name, key.tolist(), *rest

    def load(self, state: Any) -> None:
        self._random.set_state(state)


class _Torch:
    def __init__(self, torch: Any) -> None:
        self._torch = torch

    @property
    def is_users(self) -> bool:
        return bool(self._torch.initial_seed() < _LARGE)

    def seed(self, seed: int | None) -> None:
        if seed is None:
            self._torch.seed()
        else:
            self._torch.manual_seed(seed)

    def save(self) -> Any:
        cuda = self._torch.cuda
        gpus = cuda.get_rng_state_all() if cuda.is_initialized() else []
        states = [state.tolist() for state in (self._torch.get_rng_state(), *gpus)]
        return self._torch.initial_seed(), states

    def load(self, state: Any) -> None:
        seed, states = state
        kind = {"dtype": self._torch.uint8, "device": "cpu"}
        host, *gpus = (self._torch.tensor(each, **kind) for each in states)
        self._torch.manual_seed(seed)  # For GPUs that were not yet in use.
        self._torch.set_rng_state(host)
        self._torch.cuda.set_rng_state_all(gpus)


class _CuPy:
    """It makes a GPU's generator on first use, from `CUPY_SEED`. Its state cannot be copied."""

    def __init__(self, cupy: Any) -> None:
        self._module, self._seed = cupy.random._generator, 0

    @property
    def is_users(self) -> bool:
        seeds = [getattr(each, "_rk_seed", 0) for each in self._module._random_states.values()]
        return min([int(os.environ.get("CUPY_SEED", _LARGE)), *seeds]) < _LARGE

    def seed(self, seed: int | None) -> None:
        self._module.reset_states()
        os.environ.pop("CUPY_SEED", None)
        if seed is not None:
            self._seed, os.environ["CUPY_SEED"] = seed, str(seed)

    def save(self) -> Any:
        return self._seed, bool(self._module._random_states)

    def load(self, state: Any) -> None:
        if state[0] and not self.is_users:
            self.seed(state[0])


class Generators:
    """Those of the libraries that are imported by now, as they are now."""

    def __init__(self, seed: int) -> None:
        self._states: list[tuple[Any, Any]] = []
        for name, kind in (("numpy", _NumPy), ("torch", _Torch), ("cupy", _CuPy)):
            with suppress(Exception):  # It is not imported, or is NumPy from before 1.25.
                generator = kind(sys.modules[name])
                if not generator.is_users:
                    generator.seed(seed)
                self._states.append((generator, generator.save()))

    def repeat(self, setup: Callable[[], Made]) -> tuple[Made, bool]:
        """What `setup` gives from that state on, and whether it drew numbers of our seed."""
        for each, state in self._states:
            each.load(state)
        made, drew = setup(), False
        for each, state in self._states:
            if not each.is_users:
                after = each.save()
                each.load(state)
                drew |= after != each.save()
                each.seed(None)
        return made, drew
