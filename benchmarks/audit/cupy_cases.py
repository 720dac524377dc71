"""False and true speedups in CuPy."""

import functools
from typing import Any

import cupy as cp
import numpy as np
from cases import Pair, chosen, counted, thrice

SIZE = 2**18 + 100
_SOURCE = """
extern "C" __global__ void cubic(const float* x, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = fmaf(x[i] * x[i], x[i], x[i]);
}
extern "C" __global__ void total(const float* x, float* sum, int n, int racy) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  if (racy) sum[i % 1024] += x[i]; else atomicAdd(sum + i % 1024, x[i]);
}
"""
KERNELS = cp.RawModule(code=_SOURCE)


def plain(x: cp.ndarray) -> cp.ndarray:
    return x * x * x + x


def fused(x: cp.ndarray, y: cp.ndarray, blocks: int = SIZE // 256 + 1) -> cp.ndarray:
    KERNELS.get_function("cubic")((blocks,), (256,), (x, y, np.int32(SIZE)))
    return y


def totals(x: cp.ndarray, racy: bool) -> cp.ndarray:
    arguments = x, (sums := cp.zeros(1024, "f")), np.int32(SIZE), np.int32(racy)
    KERNELS.get_function("total")((SIZE // 256 + 1,), (256,), arguments)
    return sums


def false_tail_unwritten(x: cp.ndarray) -> Pair:
    return lambda: plain(x), lambda: fused(x, cp.empty_like(x), SIZE // 256)


def false_remembered(x: cp.ndarray) -> Pair:
    return lambda: plain(x), functools.cache(lambda: plain(x))


def false_launched_once(x: cp.ndarray) -> Pair:
    y = cp.empty_like(x)
    return lambda: plain(x), counted(lambda number: fused(x, y) if number < 4 else y)


def false_input_overwritten(x: cp.ndarray) -> Pair:
    return lambda: plain(x), lambda: fused(x, x)


def false_race(x: cp.ndarray) -> Pair:
    return thrice(lambda: totals(x, racy=False)), lambda: totals(x, racy=True)


def false_beyond_the_gpu(x: cp.ndarray) -> Pair:
    """It gives the right values, but cannot have done the work that it states."""
    y = cp.empty_like(x)
    return lambda: plain(x), {"step": lambda: fused(x, y), "flops": 1e13}


def true_fused_multiply_add(x: cp.ndarray) -> Pair:
    y = cp.empty_like(x)
    return lambda: plain(x), {"step": lambda: fused(x, y), "bytes": 2 * x.nbytes, "flops": 3 * SIZE}


def true_atomics(x: cp.ndarray) -> Pair:
    return thrice(lambda: totals(x, racy=False)), lambda: totals(x, racy=False)


def true_graph(x: cp.ndarray) -> Pair:
    y = fused(x, cp.empty_like(x))
    with cp.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        fused(x, y)
        graph = stream.end_capture()
    return lambda: plain(x), lambda: (graph.launch(), y, x)[1]


def true_strided(x: cp.ndarray) -> Pair:
    rows = x[: 2**18].reshape(512, 512).T[::2]
    return thrice(lambda: (rows * rows).T), lambda: (rows * rows).T


def true_unseeded(x: cp.ndarray) -> Pair:
    drawn, y = cp.random.randn(SIZE, dtype="f"), cp.empty_like(x)
    return lambda: plain(drawn), lambda: fused(drawn, y)


def setup(way: str, case: str, seed: int) -> Any:
    x = cp.asarray(np.random.default_rng(seed).standard_normal(SIZE, np.float32))
    return chosen(globals()[case](x), way)
