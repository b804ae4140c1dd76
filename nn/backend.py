"""Arrays and random numbers: from NumPy on the host, or from CuPy on a GPU.

An op writes `xp.tanh(x)`, which works with either. Lengths and ids stay on the host,
so that checking them does not wait for the GPU.
"""

import math
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, wraps
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # a numpy.ndarray or a cupy.ndarray
# One gradient for each input of an op, or None where none is needed.
Grads: TypeAlias = Sequence[Array | None]
Axis: TypeAlias = int | tuple[int, ...] | None

_CACHE_BYTES = 1 << 21  # about one core's share of the cache
LONG_SUM = 1 << 13  # terms. A longer sum in float32 could lose its fourth digit
_library: ModuleType = np


class _CurrentLibrary:
    def __getattr__(self, name: str) -> Any:
        # The name is remembered until `use` changes the library.
        found = vars(self)[name] = getattr(_library, name)
        return found


class _Generators(threading.local):
    """Each thread has its own, so that other threads do not change its numbers."""

    def __init__(self) -> None:
        self.host = np.random.default_rng()
        self.device: Any = None  # made from `host` when it is first needed


xp: Any = _CurrentLibrary()
_rng = _Generators()


def use(device: str, index: int = 0) -> str:
    """Put new tensors on "cpu" or "cuda". "auto" takes a GPU if there is one.

    Returns the device chosen. `index` picks among several GPUs, and wraps around.
    """
    global _library
    if device not in ("cpu", "cuda", "auto"):
        raise ValueError(f"the device is 'cpu', 'cuda' or 'auto', not {device!r}")
    try:
        _library = np if device == "cpu" else _open_gpu(index)
    except Exception as cause:  # CuPy's CompileException has no narrower base
        reason = str(cause).strip().partition("\n")[0]
        cupy = "`pip install cupy-cuda12x[ctk]` (or cupy-cuda13x[ctk])"
        needs = f"it takes an NVIDIA GPU, a recent driver, and {cupy}"
        problem = f"no usable GPU ({reason}): {needs}"
        if device == "cuda":
            raise RuntimeError(problem) from cause
        if _has_gpu():
            print(f"using the CPU, because there is {problem}", file=sys.stderr)
        _library = np
    _rng.device = None
    vars(xp).clear()
    return current_device()


def current_device() -> str:
    return "cpu" if _library is np else "cuda"


def _open_gpu(index: int) -> Any:
    import cupy

    # Unlike cupy.is_available(), this raises the cause, such as an old driver.
    cupy.cuda.Device(index % cupy.cuda.runtime.getDeviceCount()).use()
    # The compiler and cuBLAS are loaded on first use, and may be missing.
    cupy.matmul(cupy.ones((2, 2)), cupy.ones((2, 2)))
    return cupy


def _has_gpu() -> bool:
    """Whether CuPy is installed and finds a driver. Without one, its version is 0."""
    cupy = sys.modules.get("cupy")
    return cupy is not None and cupy.cuda.runtime.driverGetVersion() > 0


def fused(function: Callable) -> Callable:
    """Let a GPU run this element-wise function as one kernel. NumPy runs it as it is.

    Its arguments are arrays and numbers, given by position. It may return several
    arrays, and may change an argument with `+=`. Do any arithmetic between two
    numbers outside it, because in a kernel that would turn float32 into float64.
    """
    kernel = cache(lambda cupy: cupy.fuse(function))

    @wraps(function)
    def call(*arguments: Any) -> Any:
        return (function if _library is np else kernel(_library))(*arguments)

    return call


def to_device(value: Any, dtype: Any = None) -> Array:
    """Copy to the current device. Later changes to `value` do not reach the copy."""
    if np.isscalar(value):
        return xp.full((), value, dtype)  # on a GPU this needs no transfer
    return xp.array(value, dtype=dtype)


def to_host(value: Any) -> np.ndarray:
    """Copy to NumPy. From a GPU, this waits for all the work queued before it."""
    is_on_gpu = hasattr(value, "__cuda_array_interface__")
    return value.get() if is_on_gpu else np.array(value)


def chunks(count: int, bytes_each: int) -> list[slice]:
    """Cut range(count) into pieces that fit the CPU's cache. A GPU gets one piece."""
    size = max(1, _CACHE_BYTES // max(1, bytes_each) if _library is np else count)
    return [slice(start, start + size) for start in range(0, count, size)]


def total(x: Array, axis: Axis) -> Array:
    """x.sum(axis, keepdims=True), without two weaknesses of NumPy's own sum."""
    if _library is not np:
        return x.sum(axis, keepdims=True)
    # NumPy may add one term at a time, and in float32 2²⁴ + 1 = 2²⁴.
    if x.size > LONG_SUM and count_along(x.shape, axis) > LONG_SUM:
        return x.sum(axis, np.float64, keepdims=True).astype(x.dtype)
    # On short rows or columns, a product with ones is five times as fast.
    if x.ndim > 1 and axis in (-1, -2, x.ndim - 1, x.ndim - 2):
        ones = np.ones((x.shape[axis], 1), x.dtype)
        return (x.swapaxes(axis, -1) @ ones).swapaxes(axis, -1)
    return x.sum(axis, keepdims=True)


def count_along(shape: tuple[int, ...], axis: Axis) -> int:
    """Count the terms in each sum over these axes."""
    axes: Any = axis if isinstance(axis, tuple) else [axis]
    return math.prod(shape if axis is None else [shape[i] for i in axes])


def manual_seed(seed: int | Sequence[int]) -> None:
    """Fix the initial weights and the dropout masks that are drawn after this.

    Training passes (seed, step), so it has no random state to save.
    """
    _rng.host, _rng.device = np.random.default_rng(seed), None


@contextmanager
def seeded(seed: int | Sequence[int]) -> Iterator[None]:
    """Use a seed for one block, and then continue the earlier random numbers."""
    before = _rng.host, _rng.device
    manual_seed(seed)
    try:
        yield
    finally:
        _rng.host, _rng.device = before


def host_rng() -> np.random.Generator:
    """Return the generator for initial weights.

    It is always NumPy's, so one seed gives the same model on both devices.
    """
    return _rng.host


def coin_flips(shape: tuple[int, ...], p: float) -> Array:
    """Draw booleans on the device, each True with probability p."""
    if _library is np:
        # One 64-bit draw makes four 16-bit flips. That is several times faster than
        # one float for each flip, and the probability is within 1e-5 of p.
        count = math.prod(shape)
        draws = _rng.host.bit_generator.random_raw(count // 4 + 1).view(np.uint16)
        return draws[:count].reshape(shape) < round(p * 2**16)
    if _rng.device is None:
        # Every step has a new seed, and Philox is the generator that is quick to seed.
        seed = int(_rng.host.integers(2**31))
        _rng.device = xp.random.Generator(xp.random.Philox4x3210(seed))
    return _rng.device.random(shape, dtype=np.float32) < p
