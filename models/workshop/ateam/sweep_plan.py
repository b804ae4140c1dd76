"""sweep.json: the plan of a sweep, which cannot change, and the results of its finished runs."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any

from data.errors import InputError
from data.examples import Task
from data.features import Features
from data.files import read_json
from data.writing import locked, write_whole
from models.training import vetting
from models.training.run import Run, digest, reading
from models.workshop.ateam.settings import Settings
from models.workshop.recorded import stored
from models.workshop.settings import flag, path_flags

AXES = {"embed": "D", "hidden": "H", "units": "N"}
_VERSION = 1
_PATHS = path_flags(Settings, may_change=True)  # files may move: their examples are compared instead
_OWN = ("seeds", "apart", "max_steps")  # stored among the settings, though no run has them

Plan = dict[str, Any]


def make(base: Settings, grid: list[tuple[int, ...]], data: str, **own: Any) -> Plan:
    """As sweep.json will give it back, with lists for tuples."""
    flags = {name: value for name, value in asdict(base).items() if name not in (*AXES, "seed", *_PATHS)}
    return json.loads(json.dumps({"version": _VERSION, "settings": flags | own, "grid": grid, "data": data}))


def save(folder: Path, plan: Plan, results: dict[str, Any]) -> None:
    write_whole(folder / "sweep.json", json.dumps(plan | {"finished": results}).encode())


def fingerprint(tasks: list[Task], features: Features | None) -> str:
    examples = ((task.name, q.text, q.answer, q.image) for task in tasks for q in task.train + task.validation)
    return digest(chain(examples, [features.encoder, *features.names] if features else []))


def check_folder(folder: Path) -> None:
    strangers = {path.name for path in folder.glob("*")} - {".lock", ".sweep.json.partial"}
    if folder.is_file() or (strangers and "sweep.json" not in strangers):
        raise InputError(f"{folder}: holds something that is not a sweep; name a new or empty folder for --out")


@contextmanager
def keeping(folder: Path) -> Iterator[None]:
    """Make the folder, or reopen it, and keep other processes out."""
    check_folder(folder)
    with locked(folder, "another process is running this sweep"):
        yield


def begun(folder: Path) -> Plan | None:
    """What sweep.json holds, once the sweep has begun to train, with the sweep's own flags apart from the settings."""
    path = folder / "sweep.json"
    vetting.check_ordinary(path)
    if not path.exists():
        return None
    before = read_json(path)
    with reading(path):
        if before["version"] > _VERSION:
            raise InputError(f"{path}: sweep format {before['version']} is newer than this release's {_VERSION}")
        plan = {name: before["settings"].pop(name) for name in _OWN}
        plan |= {name: before[name] for name in ("settings", "grid", "data")} | {"finished": {**before["finished"]}}
        if not (plan["grid"] and plan["seeds"]) or plan["settings"].keys() & set(_PATHS):
            raise ValueError("no sweep has that plan")
        sizes = [dict(zip(AXES, size, strict=True)) for size in plan["grid"]]
        for settings in sizes + [{"seed": seed} for seed in plan["seeds"]]:  # they become the names of folders
            stored(Settings, Run(folder, "ateam", settings, "", {}))
    return plan if plan["finished"] or any(folder.glob("*/run.json")) else None


def finished(folder: Path, plan: Plan) -> dict[str, Any]:
    """The results so far, by run. A sweep that has begun to train refuses another plan."""
    if not (before := begun(folder)):  # again, now that nobody else can write
        save(folder, plan, {})
        return {}
    changes = [
        f"{flag(name)} {value}, not {plan['settings'].get(name)}"
        for name, value in (before["settings"] | {name: before[name] for name in _OWN}).items()
        if value != plan["settings"].get(name)
    ]
    if before["grid"] != plan["grid"]:
        changes.append(f"the grid of [D, H, N] {before['grid']}")
    if before["data"] != plan["data"]:
        changes.append("other data, or other data flags")
    if changes:
        raise InputError(f"{folder}: was started with {changes[0]}; give it the same, or name a new --out")
    return before["finished"]
