"""What the two models' settings share. Each setting is stored in the run folder, and most are also flags.

A field's type holds its limits, and pydantic checks them wherever the value came from.
"""

from collections.abc import Callable, Mapping
from dataclasses import field, fields
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import ConfigDict, Field, ValidationError
from pydantic.dataclasses import dataclass

from data.errors import InputError
from models.training.run import BEST, LATEST, Run

DOWNLOAD = "download"  # what a data setting holds when its flag is given no path
STRICT = ConfigDict(strict=True, extra="forbid", defer_build=True)

Count = Annotated[int, Field(ge=1, lt=10**7)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Amount = Annotated[float, Field(ge=0, lt=1e100)]  # more would overflow in the sums that follow
Epochs = Annotated[float, Field(ge=1e-6, lt=1e100)]
Chance = Annotated[float, Field(ge=0, lt=1)]


def setting(default: Any, help: str, metavar: str | None = None, **about: Any) -> Any:
    """A field with the help of its flag. `about` may have:

    path: "data" for a data file, which may move, or "start" for weights that are read only at the start
    may_change: True if a resumed run may get another value
    nargs: "?" for a path that may be left out to download the file; "+", "*" or "repeated" for a list
    """
    return field(default=default, metadata={"help": help, "metavar": metavar, **about})


@dataclass(frozen=True, kw_only=True, config=STRICT)
class ModelSettings:
    MODEL: ClassVar[str]  # "ateam" or "fabir"
    PRESETS: ClassVar[Mapping[str, Mapping[str, Any]]]
    FINE_TUNING: ClassVar[Mapping[str, Any]]  # the defaults of a run that starts from a trained one
    INHERITED: ClassVar[tuple[str, ...]]  # what such a run takes over: the settings that shape the model

    start_from: str | None = setting(None, "start from this run, or from a shipped model", "RUN", path="start")
    keep: Literal["best", "last"] = setting("best", "the weights to keep; on your own data the default is last")
    seed: Seed = setting(0, "fixes the initial weights, the batches and dropout")
    old_rules: Literal[1, 2] | None = None  # no flag: training/migration.py sets it, and reads an old run's data by it

    @classmethod
    def new(cls, chosen: Mapping[str, Any]) -> Self:
        """What was chosen overrides the preset, which overrides the defaults."""
        return cls(**{**cls.PRESETS.get(chosen.get("preset", ""), {}), **chosen})

    @classmethod
    def stored(cls, run: Run) -> Self:
        """A run's settings. One that an older run lacks has its default."""
        try:
            settings = cls(**run.settings)
        except ValidationError as error:
            name = error.errors()[0]["loc"][0]
            found = f"{name} = {run.settings[str(name)]!r:.100}"
            raise InputError(f"{run.folder}: has the setting {found}, which this release does not know") from None
        # Building a model that is too large for its checkpoint could take all of the memory.
        sizes = [
            len(run.files.get(name, b"")) or run.path(name).stat().st_size for name in (BEST, LATEST) if run.has(name)
        ]
        if sizes and settings.largest_array(run.vocabulary) > max(10**6, *sizes):
            raise InputError(f"{run.path(BEST)}: is cut off, or too small for the model that run.json describes")
        return settings

    def for_fine_tuning(self, chosen: Mapping[str, Any]) -> Self:
        """The settings of a run that starts from this one's weights. Those that shape the model cannot be chosen."""
        inherited = {name: getattr(self, name) for name in self.INHERITED}
        for name in chosen.keys() & inherited.keys() - self.changeable():
            if chosen[name] != inherited[name]:
                was = f"{flag(name)} {inherited[name]}, not {chosen[name]}"
                raise InputError(f"--from: that run has {was}; leave that flag out")
        try:
            return type(self)(
                **{**self.FINE_TUNING, **self.PRESETS.get(chosen.get("preset", ""), {}), **inherited, **chosen}
            )
        except ValidationError as error:
            raise InputError("{loc[0]} cannot be {input!r}: {msg}".format_map(error.errors()[0])) from None

    @classmethod
    def paths(cls, kind: str) -> list[str]:
        return [entry.name for entry in fields(cls) if entry.metadata.get("path") == kind]

    @classmethod
    def changeable(cls) -> set[str]:
        """The settings that may differ when a run is resumed. Its examples are compared in place of their paths."""
        return {*cls.paths("data"), *(entry.name for entry in fields(cls) if entry.metadata.get("may_change"))}

    def check_recorded(self, folder: Path, skip: Any = ()) -> None:
        """Check the data paths that a run has recorded. `skip` names those that are given anew, or not needed."""
        for name in set(self.paths("data")) - set(skip):
            value = getattr(self, name) or ()
            for path in map(path_or_none, [value] if isinstance(value, str) else value):
                if path and not (path.is_file() or path.is_dir()):  # a pipe might never end
                    cause = f"which is {'not an ordinary file' if path.exists() else 'missing'}"
                    raise InputError(f"{path}: {folder} was trained with this file, {cause}; give it with {flag(name)}")

    def arguments_for(self, function: Callable) -> dict[str, Any]:
        """The settings that a function of the textbook takes as keyword arguments. They have the same names there."""
        return {name: getattr(self, name) for name in function.__kwdefaults__ or ()}

    def largest_array(self, vocabulary: Mapping[str, Any]) -> int:
        """How many numbers the model's largest array has, at least. Its checkpoint cannot be smaller."""
        raise NotImplementedError


def path_or_none(value: str) -> Path | None:
    """The readers download when they get None."""
    return None if value == DOWNLOAD else Path(value)


def flag(name: str) -> str:
    return "--from" if name == "start_from" else "--" + name.replace("_", "-")  # `from` is a word of Python's
