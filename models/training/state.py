"""All that changes during training, and its form in a checkpoint."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import safetensors.numpy

Arrays = dict[str, np.ndarray]
VERSION = 1  # of a checkpoint
_PARTS = ("weights", "optimizer", "best")


class NewerFormat(ValueError):
    def __str__(self) -> str:
        return f"run format {self.args[0]} is newer than this release's {self.args[1]}; upgrade"


@dataclass
class State:
    """There is no random state to keep: batches and dropout masks follow from the seed and the step."""

    weights: Arrays
    optimizer: Arrays
    losses: list[float] = field(default_factory=list)  # one for each step taken
    checks: list[dict[str, Any]] = field(default_factory=list)  # the evaluations so far, each with "step" and "score"
    best: Arrays = field(default_factory=dict)  # the weights at the best of them

    @property
    def step(self) -> int:
        return len(self.losses)

    def to_bytes(self) -> bytes:
        arrays = {f"{part}/{name}": x for part in _PARTS for name, x in getattr(self, part).items()}
        return to_bytes(arrays | {"losses": np.array(self.losses, np.float64)}, checks=self.checks)

    @classmethod
    def from_bytes(cls, content: bytes) -> "State":
        arrays, about = from_bytes(content)
        parts = {
            part: {name.removeprefix(f"{part}/"): x for name, x in arrays.items() if name.startswith(f"{part}/")}
            for part in _PARTS
        }
        losses = arrays["losses"].tolist()
        check_records(losses, about["checks"])
        return cls(parts["weights"], parts["optimizer"], losses, about["checks"], parts["best"])


def check_records(losses: list[float], checks: list[dict[str, Any]]) -> None:
    numbers = losses + [check[key] for check in checks for key in ("step", "score")]
    if not isinstance(checks, list) or not all(isinstance(number, int | float) for number in numbers):
        raise ValueError("its losses and scores are not all numbers")


def to_bytes(arrays: Arrays, **about: Any) -> bytes:
    """A safetensors file. The library ignores strides, so each array is first copied into row order."""
    in_row_order = {name: np.asarray(x, order="C") for name, x in arrays.items()}
    about = {"version": VERSION, **about}
    return safetensors.numpy.save(in_row_order, {"about": json.dumps(about | {"sha256": _sha256(in_row_order, about)})})


def _sha256(arrays: Arrays, about: dict[str, Any]) -> str:
    """A checksum of the metadata, and of each array with its name, its type and its shape."""
    sha = hashlib.sha256(json.dumps(about).encode())
    for name, x in sorted(arrays.items()):
        sha.update(json.dumps([name, x.dtype.name, x.shape]).encode())
        sha.update(x.tobytes())
    return sha.hexdigest()


def read_about(content: bytes, newest_version: int) -> dict[str, Any]:
    """The metadata of a safetensors file, which the library's `load` does not return."""
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    about = json.loads(header["__metadata__"]["about"])
    if about["version"] > newest_version:
        raise NewerFormat(about["version"], newest_version)
    return about


def from_bytes(content: bytes) -> tuple[Arrays, dict[str, Any]]:
    arrays, about = safetensors.numpy.load(content), read_about(content, VERSION)
    if not all(x.dtype.kind in "fi" and np.isfinite(x).all() for x in arrays.values()):  # training saves no others
        raise ValueError("some of its numbers are not finite")
    if "sha256" in about and about.pop("sha256") != _sha256(arrays, about):  # older checkpoints have none
        raise ValueError("it does not match its checksum")
    return arrays, about
