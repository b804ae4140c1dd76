"""An import path of the first release. The code is now in models/workshop/pack.py."""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    return getattr(import_module("models.workshop.pack"), name)
