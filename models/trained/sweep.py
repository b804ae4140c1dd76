"""sweep.json: the plan of a sweep, which cannot change, and the results of its finished runs."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field
from pydantic.dataclasses import dataclass

from data.errors import InputError
from data.files import read_json
from data.writing import write_whole
from models.trained.seen import Seen
from models.trained.settings import Count, Seed, flag
from models.trained.team_data import Data
from models.trained.team_settings import Settings
from models.training import migration
from models.training.run import digest, ordinary, reading

AXES = {"embed": "D", "hidden": "H", "units": "N"}
_VERSION = 2


@dataclass(frozen=True)
class Plan:
    settings: dict[str, Any]  # those that all the runs share, without the paths of the data
    grid: Annotated[list[tuple[Count, Count, Count]], Field(min_length=1)]
    seeds: Annotated[list[Seed], Field(min_length=1)]
    apart: bool
    max_steps: int | None
    data: str  # a digest of the examples
    pictures: int | None = None  # a checksum of their features
    trial: Sequence[float] = ()  # what the user's own class computed; see own_team.py
    finished: dict[str, dict[str, Any]] = Field(default_factory=dict)  # the results, by the name of the run

    @classmethod
    def of(cls, base: Settings, data: Data, seeds: list[int], **choices: Any) -> "Plan":
        shared = {name: x for name, x in asdict(base).items() if name not in (*AXES, "seed", *base.paths("data"))}
        first = replace(base, seed=seeds[0])
        tasks = data.tasks(first, data.split(first, Seen()))
        examples = ((task.name, q.text, q.answer, q.image) for task in tasks for q in task.train + task.validation)
        shown = data.shown(first, tasks)
        fingerprint = digest(chain(examples, [shown.encoder, *shown.names] if shown else []))
        pictures = zlib.crc32(shown.vectors.data) if shown and base.features else None
        return cls(json.loads(json.dumps(shared)), seeds=seeds, data=fingerprint, pictures=pictures, **choices)

    @classmethod
    def open(cls, folder: Path) -> "Plan | None":
        """The plan of the sweep in this folder, once it has begun to train. A folder of other things is refused."""
        path = ordinary(folder / "sweep.json")
        if not path.exists():
            if folder.is_file() or {one.name for one in folder.glob("*")} - {".lock", ".sweep.json.partial"}:
                raise InputError(f"{folder}: holds something that is not a sweep; name a new or empty folder for --out")
            return None
        found = read_json(path)
        with reading(path):
            if found["version"] > _VERSION:
                raise InputError(f"{path}: sweep format {found['version']} is newer than this release's {_VERSION}")
            plan = cls(**migration.upgrade_sweep(found))
            if plan.settings.keys() & Settings.paths("data"):
                raise ValueError("no sweep stores the paths of its data")
        return plan if plan.finished or any(folder.glob("*/run.json")) else None

    def save(self, folder: Path) -> None:
        write_whole(folder / "sweep.json", json.dumps({"version": _VERSION, **asdict(self)}).encode())

    def continuing(self, before: "Plan | None", folder: Path) -> "Plan":
        """This plan, with the results so far. A sweep that has begun to train refuses any other plan."""
        if before is None:
            return self
        old, new = (
            plan.settings | {"seeds": plan.seeds, "apart": plan.apart, "max_steps": plan.max_steps}
            for plan in (before, self)
        )
        changes = [f"{flag(name)} {old[name]}, not {new.get(name)}" for name in old if old[name] != new.get(name)]
        if before.grid != self.grid:
            changes.append(f"the grid of (D, H, N) {before.grid}")
        if before.data != self.data or before.pictures not in (None, self.pictures):
            changes.append("other data, other pictures or other data flags")
        if changes:
            raise InputError(f"{folder}: was started with {changes[0]}; give it the same, or name a new --out")
        return replace(self, finished=before.finished)
