"""Save named arrays in a safetensors file. Opening such a file runs no code."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from nn.backend import to_host
from nn.checks import is_tensor

VERSION = 1
_VERSION_KEY = "nn.version"


def save(state: Mapping[str, Any], path: str | os.PathLike) -> None:
    """Write a dict of arrays, such as `model.state_dict()`.

    An old file is replaced only when the new one is complete.
    """
    import safetensors.numpy

    arrays: dict[Any, np.ndarray] = {}
    for name, x in state.items() if isinstance(state, Mapping) else [(None, state)]:
        # safetensors copies the memory as it lies, so it must be in row order.
        arrays[name] = np.asarray(to_host(x.data if is_tensor(x) else x), order="C")
        if not isinstance(name, str) or arrays[name].dtype.kind not in "biuf":
            wanted = "one dict of names and arrays, such as model.state_dict()"
            raise TypeError(f"save takes {wanted}, but got a {type(x).__name__}")
    content = safetensors.numpy.save(arrays, {_VERSION_KEY: str(VERSION)})
    partial = Path(path).with_name(f".{Path(path).name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if Path(path).exists():
            shutil.copymode(path, partial)
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def load(path: str | os.PathLike) -> dict[str, np.ndarray]:
    """Read the arrays of any safetensors file into NumPy. bfloat16 becomes float32."""
    from safetensors import SafetensorError, deserialize, safe_open

    Path(path).open("rb").close()  # Python's errors name the file and the cause
    try:
        with safe_open(path, "np") as file:
            version = (file.metadata() or {}).get(_VERSION_KEY, str(VERSION))
            if version != str(VERSION):
                problem = f"{path} has format version {version}"
                raise ValueError(f"{problem}: install a newer release to read it")
            names = file.keys()
            wide = {k for k in names if file.get_slice(k).get_dtype() == "BF16"}
            arrays = {k: file.get_tensor(k) for k in names if k not in wide}
        for name, raw in deserialize(Path(path).read_bytes()) if wide else ():
            if name in wide:  # a bfloat16 is the upper half of a float32
                bits = np.frombuffer(raw["data"], "<u2").astype(np.uint32) << 16
                arrays[name] = bits.view(np.float32).reshape(raw["shape"])
        return arrays
    except SafetensorError as error:
        raise ValueError(f"{path} is not a whole safetensors file ({error})") from None
    except (TypeError, AttributeError) as error:  # such as float8
        raise ValueError(f"{path} has a dtype that NumPy lacks ({error})") from None
