"""The `sweep` command: a grid of sizes and seeds. Each point is an ordinary run, in a folder of its own."""

import argparse
import json
from contextlib import nullcontext
from dataclasses import fields, replace
from itertools import product
from pathlib import Path
from typing import Any

from data.errors import InputError
from data.writing import check_folder_writable, locked, write_whole
from models.trained import own_team, team_data
from models.trained.base import Session
from models.trained.seen import UNKNOWN
from models.trained.settings import flag
from models.trained.sweep import AXES, Plan
from models.trained.team_data import Data
from models.trained.team_settings import Settings
from models.training.group import ALONE
from models.training.run import Run, reading
from models.workshop.ateam import sweep_report as report
from models.workshop.ateam.evaluate import own_class
from models.workshop.ateam.train import open_parents, train
from models.workshop.commands import Result
from models.workshop.messages import say
from models.workshop.settings import COUNT, add_settings, choose, number

_SMALL_GRID = list(product([48], [16, 48], [1, 3]))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(group=ALONE)
    add = parser.add_argument
    add("--out", type=Path, default=Path("runs/sweep"), metavar="DIR", help="the sweep's folder (default: runs/sweep)")
    for name, letter in AXES.items():
        add(flag(name), dest=letter, type=COUNT, nargs="+", action="extend", help=f"the values of {letter} to try")
    add("--table1", action="store_true", help="the 18 rows of the paper's Table 1")
    add("--seeds", "--seed", type=number(int, 0, 2**32), nargs="+", action="extend", help="one run for each")
    add("--apart", action="store_true", help="train on each task alone, not on all of them jointly")
    add("--max-steps", type=number(int, 1), metavar="N", help="end each run after step N")
    add("--resume", action="store_true", help="changes nothing: a sweep always continues where it stopped")
    others = (*AXES, "seed", "start_from")
    add_settings(parser, Settings, only=tuple(f.name for f in fields(Settings) if f.name not in others))


def command(arguments: argparse.Namespace) -> Result:
    folder, group, extra = arguments.out, arguments.group, own_class(arguments)
    check_folder_writable(folder)
    before = Plan.open(folder)
    base = choose(Settings, arguments, Run(folder, "ateam", before.settings, "", {}) if before else None)
    grid, seeds = _grid(arguments, base, before)
    apart = arguments.apart or bool(before and before.apart)
    for D, H, N in grid:
        replace(base, embed=D, hidden=H, units=N).check()
    own_team.check_name(base, extra, folder)
    trial = own_team.try_out(extra, replace(base, **dict(zip(AXES, grid[0])))) if extra else None
    numbers = trial.logits + trial.gradient if trial else []
    if before and before.grid == grid:
        own_team.check_unchanged(before.trial, numbers, base, folder)
    data = team_data.load(base)
    plan = Plan.of(base, data, seeds, grid=grid, apart=apart, max_steps=arguments.max_steps, trial=numbers)
    parts = list(data.sources) if apart and not base.task else [base.task]
    published, writes = grid == list(report.TABLE_1) or bool(base.sst or base.vqa), group.rank == 0

    with locked(folder, "another process is running this sweep") if writes else nullcontext():
        if writes:
            plan = plan.continuing(Plan.open(folder), folder)  # again, now that nobody else can write
            plan.save(folder)
        finished = plan.finished
        finished |= json.loads(group.from_rank_0(json.dumps(finished).encode()))
        if finished:
            say(f"{len(finished)} runs are finished already, and are not trained again.")
        rows, table = [], ""
        for D, H, N in grid:
            results: dict[int, list[dict[str, Any]]] = {seed: [] for seed in seeds}
            for seed, (place, part) in product(seeds, enumerate(parts, 1)):
                name = f"D{D}-H{H}-N{N}-seed{seed}" + (f"-task{place}" if apart else "")
                if name not in finished:
                    say(f"Run {len(finished) + 1} of {len(grid) * len(seeds) * len(parts)}: {name}")
                    settings = replace(base, embed=D, hidden=H, units=N, seed=seed, task=part)
                    finished[name] = _run(settings, data, Session(folder / name, True, plan.max_steps, group), extra)
                    if writes:
                        plan.save(folder)
                results[seed].append(finished[name])
            if writes:  # after every row, since a sweep can take days
                with reading(folder / "sweep.json"):
                    rows.append(report.row((D, H, N), list(results.values()), published, apart))
                    table = report.table(rows, seeds, apart) + (f"The team is {base.extra}.\n" if base.extra else "")
                    write_whole(folder / "table.md", table.encode(errors="replace"))
                    report.draw(rows, folder / "accuracy.png")
    text = f"{table}\nThe runs, table.md and accuracy.png are in {folder}"
    return Result({"rows": rows, "seeds": seeds, "sweep": str(folder)}, text)


def _grid(arguments: argparse.Namespace, base: Settings, before: Plan | None = None) -> tuple[list[Any], list[int]]:
    """Each (D, H, N), and the seeds. What is not given is as it was `before`, or else as `train` would have it."""
    axes = [getattr(arguments, letter) for letter in AXES.values()]
    seeds = sorted(set(arguments.seeds or (before.seeds if before else [])))
    if arguments.table1 and any(axes):
        raise InputError("--table1 is a grid of its own: leave out --embed, --hidden and --units")
    if arguments.table1:
        return list(report.TABLE_1), seeds or [0]
    if not any(axes):
        return before.grid if before else _SMALL_GRID, seeds or [0, 1]
    otherwise = zip(*before.grid) if before else ([getattr(base, name)] for name in AXES)
    return list(product(*(sorted(set(axis or other)) for axis, other in zip(axes, otherwise)))), seeds or [0]


def _run(settings: Settings, data: Data, session: Session, extra: type | None) -> dict[str, Any]:
    """What `train --resume` does with these settings."""
    if session.folder.is_symlink():
        raise InputError(f"{session.folder}: is a link; put the folder itself in its place")
    if (settings.extra, settings.task) == ("cnn", "sentiment"):  # with --apart: it has nothing to see
        settings = replace(settings, extra=None)
    try:
        values = train(settings, data, session, open_parents(settings, session, extra), extra).values
    except KeyboardInterrupt as stop:
        stop.args = stop.args and (f"saved in {session.folder}; the same command continues the sweep",)
        raise
    if values and not values["accuracy"]:
        raise InputError(f"{session.folder}: has no score to compare, because it has seen all of its rows")
    if any(table["trained_rows_scored"] is None for table in values.get("tables", {}).values()):
        say(UNKNOWN)
    return {key: values.get(key) for key in ("accuracy", "questions", "parameters", "recurrent_parameters")}
