"""The `sweep` command: a grid of sizes and seeds. Each point is an ordinary run, in a folder of its own."""

import argparse
import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, fields, replace
from itertools import chain, product
from pathlib import Path
from typing import Any

from data.errors import InputError
from data.examples import Task
from data.features import Features
from data.files import read_json
from data.writing import locked, write_whole
from models import extras
from models.ateam import sweep_report as report
from models.ateam import tasks as data_flags
from models.ateam.settings import PRESETS, Settings
from models.ateam.train import train
from models.training import parallel, vetting
from models.training.commands import Result, say
from models.training.run import Run, digest, reading
from models.training.settings import COUNT, add_settings, choose, flag, number, stored

_VERSION = 1
_AXES = {"embed": "D", "hidden": "H", "units": "N"}
_SMALL_GRID = list(product([48], [16, 48], [1, 3]))
_PATHS = ("sst", "vqa", "csv", "babi_data", "features")  # files may move: their examples are compared instead
_OWN = ("seeds", "apart", "max_steps")  # stored among the settings, though no run has them

Plan = dict[str, Any]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(shares_work=True)
    add = parser.add_argument
    add("--out", type=Path, default=Path("runs/sweep"), metavar="DIR", help="the sweep's folder (default: runs/sweep)")
    for name, letter in _AXES.items():
        add(flag(name), dest=letter, type=COUNT, nargs="+", help=f"the values of {letter} to try")
    add("--table1", action="store_true", help="the 18 rows of the paper's Table 1")
    add("--seeds", "--seed", type=number(int, 0, 2**32), nargs="+", metavar="SEED", help="one run for each")
    add("--apart", action="store_true", help="train on each task alone, not on all of them jointly")
    add("--max-steps", type=number(int, 1), metavar="N", help="end each run after step N")
    add("--resume", action="store_true", help="changes nothing: a sweep always goes on where it stopped")
    add_settings(parser, Settings, only=tuple(f.name for f in fields(Settings) if f.name not in (*_AXES, "seed")))


def command(arguments: argparse.Namespace) -> Result:
    folder = arguments.out
    before = _begun(folder)
    base = choose(Settings, PRESETS, arguments, Run(folder, "ateam", before["settings"], "", {}) if before else None)
    grid, seeds = _grid(arguments, before)
    arguments.apart = arguments.apart or bool(before and before["apart"])
    for D, H, N in grid:
        vetting.check_limits({"embed": D, "hidden": H, "units": N})
        extras.check(replace(base, embed=D, hidden=H, units=N))
    tasks, features = data_flags.load(base)
    by_seed = {seed: _hold_out(tasks, base, seed) for seed in seeds}
    parts = [task.name for task in tasks] if arguments.apart else [base.task]
    flags = {name: value for name, value in asdict(base).items() if name not in (*_AXES, "seed", *_PATHS)}
    flags |= {"seeds": seeds, "apart": arguments.apart, "max_steps": arguments.max_steps}
    plan = {"version": _VERSION, "settings": flags, "grid": grid, "data": _fingerprint(by_seed[seeds[0]], features)}
    published = grid == list(report.TABLE_1) or bool(base.sst or base.vqa)

    with _keeping(folder) if parallel.is_leader() else nullcontext():
        finished = _finished(folder, json.loads(json.dumps(plan))) if parallel.is_leader() else {}
        finished = json.loads(parallel.from_leader(json.dumps(finished).encode()))
        rows: list[dict[str, Any]] = []
        for D, H, N in grid:
            results: dict[int, list[dict[str, Any]]] = {seed: [] for seed in seeds}
            for seed, (place, part) in product(seeds, enumerate(parts, 1)):
                name = f"D{D}-H{H}-N{N}-seed{seed}" + f"-task{place}" * arguments.apart
                if name in finished:
                    say(f"{name} is finished already")
                else:
                    say(f"Run {len(finished) + 1} of {len(grid) * len(seeds) * len(parts)}: {name}")
                    settings = replace(base, embed=D, hidden=H, units=N, seed=seed, task=part)
                    finished[name] = _run(settings, by_seed[seed], features, folder / name, arguments)
                    if parallel.is_leader():
                        write_whole(folder / "sweep.json", json.dumps(plan | {"finished": finished}).encode())
                results[seed].append(finished[name])
            if parallel.is_leader():  # after every row, since a sweep can take days
                with reading(folder / "sweep.json"):
                    rows.append(report.row((D, H, N), list(results.values()), published, arguments.apart))
                    write_whole(
                        folder / "table.md", report.table(rows, seeds, arguments.apart).encode(errors="replace")
                    )
                    report.draw(rows, folder / "accuracy.png")
    if not parallel.is_leader():
        return Result({}, "")
    text = f"{report.table(rows, seeds, arguments.apart)}\nThe runs, table.md and accuracy.png are in {folder}"
    return Result({"rows": rows, "seeds": seeds, "sweep": str(folder)}, text)


def _grid(arguments: argparse.Namespace, before: Plan | None = None) -> tuple[list[tuple[int, ...]], list[int]]:
    """Each (D, H, N), and the seeds. What is not given is as it was `before`, or else has train's default."""
    axes = [getattr(arguments, letter) for letter in _AXES.values()]
    seeds = sorted(set(arguments.seeds or (before["seeds"] if before else [])))
    if arguments.table1 and any(axes):
        raise InputError("--table1 is a grid of its own: leave out --embed, --hidden and --units")
    if arguments.table1:
        return list(report.TABLE_1), seeds or [0]
    if not any(axes):
        return [tuple(size) for size in (before["grid"] if before else _SMALL_GRID)], seeds or [0, 1]
    otherwise = zip(*before["grid"]) if before else ([getattr(Settings, name)] for name in _AXES)
    return list(product(*(sorted(set(axis or other)) for axis, other in zip(axes, otherwise)))), seeds or [0]


def _hold_out(tasks: list[Task], settings: Settings, seed: int) -> list[Task]:
    """The seed picks a table's validation rows. They must be those that `eval` will later pick for the same run."""
    if not settings.csv or seed == settings.seed:
        return tasks
    only_tables = replace(settings, sst=None, vqa=None, babi=(), babi_data=None, task=None, hide_pictures=True)
    tables = {task.name: task for task in data_flags.load(replace(only_tables, seed=seed))[0]}
    return [tables.get(task.name, task) for task in tasks]


def _fingerprint(tasks: list[Task], features: Features | None) -> str:
    examples = ((task.name, q.text, q.answer, q.image) for task in tasks for q in task.train + task.validation)
    return digest(chain(examples, [features.encoder, *features.names] if features else []))


def _run(
    settings: Settings, tasks: list[Task], features: Features | None, folder: Path, arguments: argparse.Namespace
) -> dict[str, Any]:
    if folder.is_symlink():
        raise InputError(f"{folder}: is a link; put the folder itself in its place")
    tasks = [task for task in tasks if settings.task in (None, task.name)]
    if arguments.apart and not any(q.image for q in tasks[0].train):
        settings, features = replace(settings, features=None, only_pictured=False), None
        settings = replace(settings, extra=None) if settings.extra == "cnn" else settings  # it has nothing to see
    try:
        values = train(settings, tasks, features, folder, True, arguments.max_steps).values
    except KeyboardInterrupt as stop:
        stop.args = stop.args and (f"saved in {folder}; the same command goes on with the sweep",)
        raise
    kept = {key: values.get(key) for key in ("accuracy", "parameters", "recurrent_parameters")}
    return kept | {"questions": {task.name: len(task.validation) for task in tasks}}


@contextmanager
def _keeping(folder: Path) -> Iterator[None]:
    """Make the folder, or take it up again, and keep other processes out."""
    strangers = {path.name for path in folder.glob("*")} - {".lock", ".sweep.json.partial"}
    if folder.is_file() or (strangers and "sweep.json" not in strangers):
        raise InputError(f"{folder}: holds something that is not a sweep; name a new or empty folder for --out")
    with locked(folder, "another process is running this sweep"):
        yield


def _begun(folder: Path) -> Plan | None:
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
        sizes = [dict(zip(_AXES, size, strict=True)) for size in plan["grid"]]
        for settings in sizes + [{"seed": seed} for seed in plan["seeds"]]:  # they become the names of folders
            stored(Settings, Run(folder, "ateam", settings, "", {}))
    return plan if plan["finished"] or any(folder.glob("*/run.json")) else None


def _finished(folder: Path, plan: Plan) -> dict[str, Any]:
    """The results so far, by run. A sweep that has begun to train is held to its plan."""
    if not (before := _begun(folder)):  # again, now that nobody else can write
        write_whole(folder / "sweep.json", json.dumps(plan | {"finished": {}}).encode())
        return {}
    changes = [
        f"{flag(name)} {value}, not {plan['settings'].get(name)}"
        for name, value in (before["settings"] | {name: before[name] for name in _OWN}).items()
        if value != plan["settings"].get(name)
    ]
    changes += [f"the grid of [D, H, N] {before['grid']}"] * (before["grid"] != plan["grid"])
    changes += ["other data, or other data flags"] * (before["data"] != plan["data"])
    if changes:
        raise InputError(f"{folder}: was started with {changes[0]}; give it the same, or name a new --out")
    return before["finished"]
