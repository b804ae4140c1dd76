"""A user's own subclass of the team. Stored data never runs code: a run holds only its name and a trial's result."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

import nn
from data.errors import InputError
from data.features import WIDTH
from models.ateam.model import AttentionTeam, Batch
from models.trained.team_settings import Settings
from nn.backend import seeded, to_device


class Trial(NamedTuple):
    """What the class computes from fixed weights and a fixed batch. If these numbers change, so has its code."""

    logits: list[float]
    gradient: list[float]  # the norm for each weight
    unused: list[str]  # the weights that got none


def check_name(settings: Settings, extra: type | None, folder: str | Path) -> None:
    """The user must hand over the class that the run names."""
    name = (settings.extra or "").partition(":")[2]
    if extra is not None and not (isinstance(extra, type) and issubclass(extra, AttentionTeam)):
        raise InputError(f"extra must be a subclass of AttentionTeam, the class itself, and not {extra!r:.60}")
    if name != (extra.__name__ if extra else ""):
        remedy = f"add --extra {settings.extra}, or in Python extra={name}" if name else "leave out that extra"
        raise InputError(f"{folder}: was trained with {f'the class {name}' if name else 'no class of yours'}; {remedy}")


def check_unchanged(before: Sequence[float], now: Sequence[float], settings: Settings, folder: Path) -> None:
    if len(before) != len(now) or not np.allclose(before, now, rtol=1e-3, atol=1e-3, equal_nan=True):
        raise InputError(f"{folder}: {settings.extra} has changed since this was trained; restore it, or train anew")


def try_out(extra: type, settings: Settings) -> Trial:
    """Run the class once, before any folder is made. A mistake in it shows here, in a short traceback."""
    N, H = settings.units, settings.hidden
    with seeded(0):
        model = extra(9, 2, settings.embed, H, N, image_width=WIDTH, activation=nn.tanh, sparse=False).eval()
        for name, p in model.named_parameters():
            wave = np.sin(np.arange(p.size) ** 2 % 1009 + zlib.crc32(name.encode()) % 1009).reshape(p.shape)
            inputs = p.shape[-1] if p.ndim > 1 and not name.endswith("L.weight") else 4  # so every value is near 1
            p.data = to_device(2 * wave / np.sqrt(inputs), np.float32)
        batch = Batch(np.arange(14) % 9, np.array([3, 1, 4, 1, 2, 2, 1]), nn.xp.zeros((7, WIDTH), np.float32))
        if type(model).forward is AttentionTeam.forward:
            shape, wanted = model.read(model.embed(batch), batch.lengths + 1).shape, (7, N + (N > 1), H)
            if shape != wanted:
                raise InputError(f"{extra.__name__}.read returned {shape}, not (batch, units and leader, H) = {wanted}")
        logits, _ = model(batch)
    logits[:, 0].sum().backward()
    learning = {name: p for name, p in model.named_parameters() if p.requires_grad and not name.startswith("W_I.")}
    unused = [name for name, p in learning.items() if p.grad is None]
    norms = [float((p.grad**2).sum()) ** 0.5 for p in learning.values() if isinstance(p.grad, nn.xp.ndarray)]
    return Trial(logits.numpy()[:, 0].tolist(), norms, unused)
