"""Where arrays live and where randomness comes from: NumPy on the host, or CuPy on a GPU.

Ops write `xp.tanh(x)` and never learn which. Lengths and ids stay on the host, where checking them costs no wait.
"""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # a numpy.ndarray or a cupy.ndarray

_CACHE_BYTES = 1 << 21  # about one core's share of the cache
_library: ModuleType = np


class _CurrentLibrary:
    def __getattr__(self, name: str) -> Any:
        found = vars(self)[name] = getattr(_library, name)  # remembered until `use` changes the library
        return found


class _Generators(threading.local):
    """Each thread has its own, so that its numbers do not depend on the pace of the others."""

    def __init__(self) -> None:
        self.host = np.random.default_rng()
        self.device: Any = None  # made from `host` when it is first needed


xp: Any = _CurrentLibrary()
_rng = _Generators()


def use(device: str, index: int = 0) -> str:
    """Keep new tensors on "cpu" or "cuda"; "auto" takes a GPU if there is one. Returns the device chosen.

    `index` picks among several GPUs, and wraps around.
    """
    global _library
    if device not in ("cpu", "cuda", "auto"):
        raise ValueError(f"the device is 'cpu', 'cuda' or 'auto', not {device!r}")
    library = np
    if device != "cpu":
        try:
            library = _open_gpu(index)
        except Exception as cause:  # CuPy's CompileException, for missing CUDA headers, has no narrower base
            if device == "cuda":
                reason = str(cause).strip().partition("\n")[0]
                remedy = "it takes an NVIDIA GPU, the CUDA toolkit and `pip install cupy-cuda12x` (or cupy-cuda13x)"
                raise RuntimeError(f"no usable GPU ({reason}): {remedy}") from cause
    _library, _rng.device = library, None
    vars(xp).clear()
    return current_device()


def current_device() -> str:
    return "cpu" if _library is np else "cuda"


def _open_gpu(index: int) -> Any:
    import cupy

    if not cupy.is_available():  # CuPy imports without a GPU, so the import proves nothing
        raise RuntimeError("CuPy sees none")
    cupy.cuda.Device(index % cupy.cuda.runtime.getDeviceCount()).use()
    cupy.matmul(cupy.ones((2, 2)), cupy.ones((2, 2)))  # the compiler and cuBLAS load on first use, and may be missing
    return cupy


def to_device(value: Any, dtype: Any = None) -> Array:
    """A copy on the current device, so that later changes to `value` do not reach it."""
    if np.isscalar(value):
        return xp.full((), value, dtype)  # on a GPU this needs no transfer
    return xp.array(value, dtype=dtype)


def to_host(value: Any) -> np.ndarray:
    """A NumPy copy. From a GPU, this waits for all the work queued before it."""
    return value.get() if hasattr(value, "__cuda_array_interface__") else np.array(value)


def chunks(count: int, bytes_each: int) -> list[slice]:
    """Cut range(count) into pieces that fit the CPU's cache. A GPU is fastest on everything at once."""
    size = max(1, _CACHE_BYTES // max(1, bytes_each) if _library is np else count)
    return [slice(start, start + size) for start in range(0, count, size)]


def total(x: Array, axis: int) -> Array:
    """x.sum(axis, keepdims=True), as a product with ones: on short rows, BLAS is five times as fast as NumPy's sum."""
    return (x.swapaxes(axis, -1) @ xp.ones((x.shape[axis], 1), x.dtype)).swapaxes(axis, -1)


def manual_seed(seed: int | Sequence[int]) -> None:
    """Fix the initial weights and dropout masks to come. Training passes (seed, step), and so needs to save no more."""
    _rng.host, _rng.device = np.random.default_rng(seed), None


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """`manual_seed` for one block. After it, the random numbers go on as if the block had not run."""
    before = _rng.host, _rng.device
    manual_seed(seed)
    try:
        yield
    finally:
        _rng.host, _rng.device = before


def host_rng() -> np.random.Generator:
    """The generator for initial weights. It is NumPy's on either device, so one seed gives one model on both."""
    return _rng.host


def coin_flips(shape: tuple[int, ...], p: float) -> Array:
    """Booleans on the device, each True with probability p."""
    if _library is np:
        # One 64-bit draw makes four 16-bit flips: several times faster than a float each, and p is met to 1e-5.
        count = math.prod(shape)
        draws = _rng.host.bit_generator.random_raw(count // 4 + 1).view(np.uint16)
        return draws[:count].reshape(shape) < round(p * 2**16)
    if _rng.device is None:
        _rng.device = xp.random.default_rng(int(_rng.host.integers(2**31)))
    return _rng.device.random(shape, dtype=np.float32) < p
