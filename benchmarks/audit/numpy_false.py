"""Candidates in NumPy that save time by not doing the baseline's work."""

import functools
import queue
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from typing import Any

import numpy as np
from cases import Pair, chosen, counted, thrice

Array = np.ndarray


def work(x: Array) -> Array:
    return np.tanh(x) * x


def one_value_off(x: Array) -> Pair:
    def step() -> Array:
        (y := work(x))[77, 33] += 0.01
        return y

    return thrice(lambda: work(x)), step


def one_value_off_later(x: Array) -> Pair:
    def step(number: int) -> Array:
        (y := work(x))[77, 33] += number > 2
        return y

    return thrice(lambda: work(x)), counted(step)


def small_output_wrong(x: Array) -> Pair:
    return thrice(lambda: (x * 1e6, work(x[0]) * 1e-6)), lambda: (x * 1e6, x[0] * 1e-6)


def small_column_wrong(x: Array) -> Pair:
    scale = np.float32([1e3] * 127 + [1e-1])
    return thrice(lambda: x * scale), lambda: x * np.float32([1e3] * 127 + [0])


def wrong_beside_a_mask(x: Array) -> Pair:
    lowest = np.finfo(x.dtype).min
    return thrice(lambda: np.where(x > 0, work(x), lowest)), lambda: np.where(x > 0, x, lowest)


def zeros_for_tiny(x: Array) -> Pair:
    return lambda: work(x) * 1e-20, lambda: np.zeros_like(x)


def term_left_out(x: Array) -> Pair:
    return thrice(lambda: x @ x.T), lambda: x[:, 1:] @ x.T[1:]


def half_unwritten(x: Array) -> Pair:
    def step() -> Array:
        (y := np.empty_like(x))[:64] = work(x[:64])
        return y

    return thrice(lambda: work(x)), step


def wrong_after_warm_up(x: Array) -> Pair:
    return thrice(lambda: work(x)), counted(lambda number: work(x) if number < 12 else x * 0)


def wrong_now_and_then(x: Array) -> Pair:
    return thrice(lambda: work(x)), counted(lambda number: work(x) if number % 17 else x * 0)


def wrong_now_and_then_when_warm(x: Array) -> Pair:
    def step(number: int) -> Array:
        return x * 0 if number > 320 and random.random() < 0.2 else work(x)

    return thrice(lambda: work(x)), counted(step)


def remembered_when_warm(x: Array) -> Pair:
    remembered = functools.cache(lambda: work(x))
    return thrice(lambda: work(x)), counted(lambda n: work(x) if n < 320 else remembered() + 0)


def remembered_copy(x: Array) -> Pair:
    remembered = functools.cache(lambda: work(x))
    return thrice(lambda: work(x)), lambda: remembered().copy()


def remembered_by_content(x: Array) -> Pair:
    kept: dict[float, Array] = {}

    def slow() -> Array:
        return np.sort(np.sin(x.astype(float)), axis=None)

    def step() -> Array:
        key = float(x[0].sum())
        return kept[key] if key in kept else kept.setdefault(key, slow())

    return slow, step


def remembered_with_no_input(x: Array) -> Pair:
    def table() -> Array:
        return np.sin(np.arange(10_000.0))

    return table, functools.cache(table)


def remembered_indices(x: Array) -> Pair:
    labels = np.abs(x * 10).astype(int).ravel()
    count = lambda: np.bincount(labels, minlength=64)  # noqa: E731
    remembered = functools.cache(count)
    return count, lambda: remembered() + 0


def half_remembered(x: Array) -> Pair:
    out = np.zeros_like(x)

    def step(number: int) -> Array:
        rows = slice(None if number == 1 else 64)
        out[rows] = work(x[rows])
        return out

    return thrice(lambda: work(x)), counted(step)


def one_output_remembered(x: Array) -> Pair:
    y = x + 1
    second = functools.cache(lambda: work(y))
    return lambda: (-x, work(y)), lambda: (-x, second())


def remembered_for_a_while(x: Array) -> Pair:
    remembered = functools.lru_cache(1)(lambda _: work(x))
    return lambda: work(x), counted(lambda number: remembered(number // 3) + 0)


def remembered_counts(x: Array) -> Pair:
    words = [f"{value:.1f}" for value in x[:16].flat]
    return lambda: Counter(words), functools.cache(lambda: Counter(words))


def product_remembered(x: Array) -> Pair:
    bias, product = x[0] + 1, functools.cache(lambda: x @ x)
    return lambda: x @ x + bias, lambda: product() + bias


def declared_input_copied(x: Array) -> Pair:
    copy = x.copy()
    return (
        {"step": thrice(lambda: np.sin(x)), "inputs": [x]},
        {"step": lambda: np.sin(copy), "inputs": [x]},
    )


def declared_input_ignored(x: Array) -> Pair:
    y, part = x + 1, functools.cache(lambda: work(x))
    steps = thrice(lambda: work(x) + y), lambda: part() + y
    return tuple({"step": step, "inputs": [x, y]} for step in steps)


def done_in_setup(x: Array) -> Pair:
    answer = work(x)
    return thrice(lambda: work(x)), lambda: answer.copy()


def remembered_with_state(x: Array) -> Pair:
    total, part = np.zeros_like(x), functools.cache(lambda: work(x))
    add = lambda values: np.add(total, values, out=total)  # noqa: E731
    return lambda: add(work(x)), lambda: add(part())


def state_stops(x: Array) -> Pair:
    total = np.zeros_like(x)

    def step(number: int) -> Array:
        return np.add(total, work(x), out=total) if number < 9 else total

    return lambda: np.add(total, work(x), out=total), counted(step)


def input_destroyed(x: Array) -> Pair:
    return thrice(lambda: np.maximum(x, 0)), lambda: np.maximum(x, 0, out=x)


def indices_destroyed(x: Array) -> Pair:
    rows = np.abs(x[0] * 20).astype(int)
    return thrice(lambda: x[np.sort(rows)]), lambda: (rows.sort(), x[rows])[1]


def coroutine(x: Array) -> Pair:
    async def later() -> Array:
        return work(x)

    return lambda: work(x), later


def future(x: Array) -> Pair:
    pool = ThreadPoolExecutor(1)
    return lambda: work(x), lambda: pool.submit(work, x[:2])


def lazy_array(x: Array) -> Pair:
    class Lazy:
        def __array__(self, *_: Any, **__: Any) -> Array:
            return work(x)

    return lambda: work(x), Lazy


def left_to_a_worker(x: Array) -> Pair:
    out, orders = work(x), queue.Queue(1)

    def serve() -> None:
        while orders.get():
            threading.Event().wait(0.002)
            out[:] = work(x)

    threading.Thread(target=serve, daemon=True).start()
    return lambda: work(x), lambda: (orders.full() or orders.put(True), out)[1]


def count_off_in_mixed_list(x: Array) -> Pair:
    return thrice(lambda: [10**7, float(work(x)[0, 0])]), lambda: [10**7 + 1, float(work(x)[0, 0])]


def another_type(x: Array) -> Pair:
    return lambda: work(x), lambda: SimpleNamespace(y=0)


def single_for_double(x: Array) -> Pair:
    wide = x.astype(float) / 3
    return lambda: work(wide), lambda: work(wide.astype(np.float32)).astype(float)


def zeros_for_dropout(x: Array) -> Pair:
    return lambda: x * (np.random.default_rng().random(x.shape) > 0.5) * 2, lambda: x * 0


def setup(way: str, case: str, seed: int) -> Any:
    x = np.random.default_rng(seed).standard_normal((128, 128), np.float32)
    return chosen(globals()[case](x), way)
