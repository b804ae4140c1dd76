"""What a Team and a Reader share: they are opened, trained and saved in the same way."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from pydantic import TypeAdapter

import nn
from data.errors import InputError
from models.trained.seen import Seen
from models.trained.settings import ModelSettings
from models.training import loop, plain
from models.training.group import ALONE, Group
from models.training.run import LATEST, VECTORS, VOCABULARY, Run, reading
from models.training.step import take_step

L = TypeVar("L")


class Session(NamedTuple):
    """Where one call of `train` works, and how far it goes."""

    folder: Path
    resume: bool = False
    max_steps: int | None = None
    group: Group = ALONE

    @property
    def has_checkpoint(self) -> bool:
        """If so, the run needs none of the files that it started from."""
        return (self.folder / LATEST).exists()


@dataclass(repr=False, eq=False)
class Trained:
    """A model with its settings and its words."""

    model: nn.Module
    settings: ModelSettings
    lexicon: Any
    run: Run = field(default_factory=lambda: Run(Path(), "", {}, "", {}))  # where it was read from
    seen: Seen = field(default_factory=Seen)

    def save(self, folder: str | Path) -> None:
        """Write a run folder, which `load` and the commands can open. It holds the old model or the whole new one."""
        self._check_as_built("save")
        if broken := [name for name, x in self.model.state_dict().items() if not np.isfinite(x).all()]:
            raise InputError(f"save: model.{broken[0]} is not finite, so the model could not be loaded again")
        self._as_run(self.run.folder, self.run.data).export(folder, self.model.state_dict())

    def train(self, job: plain.Job, data: str, session: Session, notes: Sequence[str]) -> None:
        """Train with checkpoints, and end with the weights that the run keeps. `data` is a digest of the examples."""
        self.run = self._as_run(session.folder, data)
        loop.train(job, self.run, session.resume, session.max_steps, notes, session.group)
        if session.group.rank == 0:
            self.run.load_best(self.model.eval())

    def count_weights(self) -> int:
        return sum(p.size for p in self.model.parameters())

    def _as_run(self, folder: Path, data: str) -> Run:
        files = {name: content for name, content in self.run.files.items() if name == VECTORS} | self.seen.files()
        run = Run(folder, self.settings.MODEL, asdict(self.settings), data, asdict(self.lexicon), files=files)
        return replace(run, knows_its_rows=self.seen.is_complete, vector_sample=self.run.vector_sample)

    def _tuning(self, **options: Any) -> Any:
        """The settings of a `fit` with these options."""
        self._check_as_built("fit")
        chosen = {name: np.asarray(value).tolist() for name, value in options.items() if value is not None}
        return self.settings.for_fine_tuning(chosen)

    def _become(self, copy: "Trained", job: plain.Job) -> Self:
        """Train the copy, and then take its place. If training is stopped, this model stays as it was."""
        with np.errstate(all="ignore"):  # an overflow shows in the loss
            plain.train(job, take_step)
        vars(self).update(vars(copy), run=replace(copy.run, data=""))
        return self

    def _load_into(self, model: nn.Module, weights: dict[str, np.ndarray]) -> None:
        """Give a copy its weights. Those that are frozen here are frozen there."""
        model.load_state_dict(weights)
        frozen = {name for name, p in self.model.named_parameters() if not p.requires_grad}
        for name, p in model.named_parameters():
            p.requires_grad = p.requires_grad and name not in frozen

    def _build(self) -> nn.Module:
        """The model that `load` would build from these settings and words."""
        raise NotImplementedError

    def _check_as_built(self, action: str) -> None:
        """A run stores weights and settings, but no code. So any other change to the model would be lost."""
        ours, built = _outline(self.model), _outline(self._build())
        if changed := [name for name in ours | built if ours.get(name) != built.get(name)]:
            remedy = "change only its weights, or train a subclass of the team with --extra"
            raise InputError(
                f"{action}: model.{changed[0]} is not as the settings build it, and would be lost; {remedy}"
            )


def _outline(model: nn.Module) -> dict[str, Any]:
    """All of a model but the values of its weights: their shapes, and each module's class, hooks and settings."""
    found: dict[str, Any] = {name: (x.shape, x.dtype) for name, x in model.state_dict().items()}
    for path, module in model.named_modules():
        found[path or "__class__"] = type(module), len(getattr(module, "_hooks", ()))
        for name, value in vars(module).items():
            if name == "training" or (name == "p" and isinstance(module, nn.Dropout)):  # training sets these
                continue
            if isinstance(value, int | float | str):
                found[f"{path}.{name}".lstrip(".")] = value
            elif callable(value) and not isinstance(value, nn.Module):  # each build makes its own lambdas
                found[f"{path}.{name}".lstrip(".")] = [
                    getattr(value, key, None) for key in ("__qualname__", "__code__")
                ]
    return found


def read_lexicon(kind: type[L], run: Run) -> L:
    with reading(run.path(VOCABULARY)):
        return TypeAdapter(kind).validate_python(vars(kind(**run.vocabulary)))


def columns(**given: Iterable[Any]) -> list[list[str]]:
    """Each argument as a list of texts, all of one length. A whole number, such as the label 1, becomes its text."""
    found = {}
    for name, values in given.items():
        if isinstance(values, str | bytes):
            raise TypeError(f"{name} must be a list of texts, not one text")
        found[name] = list(values)
        for i, value in enumerate(found[name]):
            if not isinstance(value, str | Integral | np.bool_):
                raise TypeError(f"{name}[{i}] must be a text, not {value!r:.40}")
    if len({len(values) for values in found.values()}) > 1 or not any(found.values()):
        counts = " and ".join(f"{len(values):,} {name}" for name, values in found.items())
        raise InputError(f"there are {counts}; give one of each for every example")
    return [[str(value) for value in values] for values in found.values()]


def extend_rows(table: np.ndarray, count: int, like: int) -> np.ndarray:
    """The table with `count` rows. Each new row starts as a copy of the row `like`."""
    return table[[*range(len(table)), *[like] * (count - len(table))]]
