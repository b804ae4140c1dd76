"""The `sweep` command: a grid of sizes and seeds. Each point is an ordinary run, in a folder of its own."""

import argparse
import json
from contextlib import nullcontext
from dataclasses import fields, replace
from itertools import product
from pathlib import Path
from typing import Any

from data.errors import InputError
from data.examples import Task
from data.features import Features
from data.writing import write_whole
from models.training.group import ALONE
from models.training.run import Run, reading
from models.workshop.ateam import sweep_plan
from models.workshop.ateam import sweep_report as report
from models.workshop.ateam import tasks as data_flags
from models.workshop.ateam.settings import Settings
from models.workshop.ateam.sweep_plan import AXES, Plan
from models.workshop.ateam.train import check_before_loading, train
from models.workshop.commands import Result
from models.workshop.messages import say
from models.workshop.recorded import choose
from models.workshop.settings import COUNT, add_settings, flag, number

_SMALL_GRID = list(product([48], [16, 48], [1, 3]))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(group=ALONE)
    add = parser.add_argument
    add("--out", type=Path, default=Path("runs/sweep"), metavar="DIR", help="the sweep's folder (default: runs/sweep)")
    for name, letter in AXES.items():
        add(flag(name), dest=letter, type=COUNT, nargs="+", help=f"the values of {letter} to try")
    add("--table1", action="store_true", help="the 18 rows of the paper's Table 1")
    add("--seeds", "--seed", type=number(int, 0, 2**32), nargs="+", metavar="SEED", help="one run for each")
    add("--apart", action="store_true", help="train on each task alone, not on all of them jointly")
    add("--max-steps", type=number(int, 1), metavar="N", help="end each run after step N")
    add("--resume", action="store_true", help="changes nothing: a sweep always continues where it stopped")
    others = (*AXES, "seed", "start_from")
    add_settings(parser, Settings, only=tuple(f.name for f in fields(Settings) if f.name not in others))


def command(arguments: argparse.Namespace) -> Result:
    folder, writes = arguments.out, arguments.group.rank == 0
    before = sweep_plan.begun(folder)
    base = choose(Settings, arguments, Run(folder, "ateam", before["settings"], "", {}) if before else None)
    grid, seeds = _grid(arguments, base, before)
    arguments.apart = arguments.apart or bool(before and before["apart"])
    for D, H, N in grid:
        replace(base, embed=D, hidden=H, units=N).check()
    sweep_plan.check_folder(folder)
    if not before:
        D, H, N = min(grid)
        check_before_loading(replace(base, embed=D, hidden=H, units=N), folder)
    tasks, features = data_flags.load(base)
    by_seed = {seed: _hold_out(tasks, base, seed) for seed in seeds}
    parts = [task.name for task in tasks] if arguments.apart else [base.task]
    data = sweep_plan.fingerprint(by_seed[seeds[0]], features)
    plan = sweep_plan.make(base, grid, data, seeds=seeds, apart=arguments.apart, max_steps=arguments.max_steps)
    published = grid == list(report.TABLE_1) or bool(base.sst or base.vqa)

    with sweep_plan.keeping(folder) if writes else nullcontext():
        finished = sweep_plan.finished(folder, plan) if writes else {}
        finished = json.loads(arguments.group.from_rank_0(json.dumps(finished).encode()))
        rows: list[dict[str, Any]] = []
        for D, H, N in grid:
            results: dict[int, list[dict[str, Any]]] = {seed: [] for seed in seeds}
            for seed, (place, part) in product(seeds, enumerate(parts, 1)):
                name = f"D{D}-H{H}-N{N}-seed{seed}" + (f"-task{place}" if arguments.apart else "")
                if name in finished:
                    say(f"{name} is finished already")
                else:
                    say(f"Run {len(finished) + 1} of {len(grid) * len(seeds) * len(parts)}: {name}")
                    settings = replace(base, embed=D, hidden=H, units=N, seed=seed, task=part)
                    finished[name] = _run(settings, by_seed[seed], features, folder / name, arguments)
                    if writes:
                        sweep_plan.save(folder, plan, finished)
                results[seed].append(finished[name])
            if writes:  # after every row, since a sweep can take days
                with reading(folder / "sweep.json"):
                    rows.append(report.row((D, H, N), list(results.values()), published, arguments.apart))
                    table = report.table(rows, seeds, arguments.apart)
                    write_whole(folder / "table.md", table.encode(errors="replace"))
                    report.draw(rows, folder / "accuracy.png")
    if not writes:
        return Result({}, "")
    text = f"{table}\nThe runs, table.md and accuracy.png are in {folder}"
    return Result({"rows": rows, "seeds": seeds, "sweep": str(folder)}, text)


def _grid(
    arguments: argparse.Namespace, base: Settings, before: Plan | None = None
) -> tuple[list[tuple[int, ...]], list[int]]:
    """Each (D, H, N), and the seeds. What is not given is as it was `before`, or else as `train` would have it."""
    axes = [getattr(arguments, letter) for letter in AXES.values()]
    seeds = sorted(set(arguments.seeds or (before["seeds"] if before else [])))
    if arguments.table1 and any(axes):
        raise InputError("--table1 is a grid of its own: leave out --embed, --hidden and --units")
    if arguments.table1:
        return list(report.TABLE_1), seeds or [0]
    if not any(axes):
        return [tuple(size) for size in (before["grid"] if before else _SMALL_GRID)], seeds or [0, 1]
    otherwise = zip(*before["grid"]) if before else ([getattr(base, name)] for name in AXES)
    return list(product(*(sorted(set(axis or other)) for axis, other in zip(axes, otherwise)))), seeds or [0]


def _hold_out(tasks: list[Task], settings: Settings, seed: int) -> list[Task]:
    """The seed picks a table's validation rows. They must be those that `eval` will later pick for the same run."""
    if not settings.csv or seed == settings.seed:
        return tasks
    only_tables = replace(settings.without_tasks(), csv=settings.csv, babi_data=None, hide_pictures=True)
    tables = {task.name: task for task in data_flags.load(replace(only_tables, seed=seed))[0]}
    return [tables.get(task.name, task) for task in tasks]


def _run(
    settings: Settings, tasks: list[Task], features: Features | None, folder: Path, arguments: argparse.Namespace
) -> dict[str, Any]:
    if folder.is_symlink():
        raise InputError(f"{folder}: is a link; put the folder itself in its place")
    if arguments.apart:
        tasks, features = data_flags.pick(tasks, features, settings.task)
    if arguments.apart and not any(q.image for q in tasks[0].train):
        settings = replace(settings, features=None, only_pictured=False)
        settings = replace(settings, extra=None) if settings.extra == "cnn" else settings  # it has nothing to see
    try:
        values = train(settings, tasks, features, folder, True, arguments.max_steps, arguments.group).values
    except KeyboardInterrupt as stop:
        stop.args = stop.args and (f"saved in {folder}; the same command continues the sweep",)
        raise
    kept = {key: values.get(key) for key in ("accuracy", "parameters", "recurrent_parameters")}
    return kept | {"questions": {task.name: len(task.validation) for task in tasks}}
