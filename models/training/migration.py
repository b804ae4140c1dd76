"""The door for runs of version 1. How earlier releases differed from this one is written down only here.

Such a run did not store its split, so the rules that made the split are kept here. It had one of two sets of `rules`:
1 in the first release, and 2 in the second.
"""

import random
from dataclasses import replace
from pathlib import Path
from typing import Any

from data import table
from data.examples import Task
from data.features import Features
from data.table.columns import Layout, plain


def upgrade(about: dict[str, Any], has_record: bool) -> dict[str, Any]:
    """An old run.json in today's form. `has_record` says that the run lists the rows that it was trained on."""
    if about["version"] > 1:
        return about
    settings = upgrade_settings(about["model"], about["settings"])
    has_own_rows = bool(settings.get("csv") or settings.get("squad"))
    is_listed = has_record and not settings.get("features")  # it knew a picture only by its name
    knows_its_rows = bool(about["data"]) and not has_ancestors(settings) and (is_listed or not has_own_rows)
    return about | {"version": 2, "settings": settings, "knows_its_rows": knows_its_rows}


def upgrade_sweep(found: dict[str, Any]) -> dict[str, Any]:
    """The same for sweep.json, which once kept its own three choices among the settings."""
    if found["version"] > 1:
        return found
    settings = upgrade_settings("ateam", found["settings"])
    return found | {name: settings.pop(name) for name in ("seeds", "apart", "max_steps")} | {"settings": settings}


def upgrade_settings(model: str, old: dict[str, Any]) -> dict[str, Any]:
    """An old run's or sweep's settings, with those added that make it go on as it began."""
    settings = dict(old)
    settings["old_rules"] = settings.pop("rules", 1)
    return settings | ({"allow_missing_pictures": True} if model == "ateam" else {})


def has_ancestors(settings: dict[str, Any]) -> bool:
    """Whether it started from a user's run. Then it may have seen rows that nothing records."""
    return bool(settings.get("units_from")) or settings.get("start_from") not in (
        None,
        "pretrained",
        "pretrained-glove",
    )


def read_table(path: Path, layout: Layout, rules: int) -> table.Table:
    """The rows as they were read then. Under rules 1, only a column called `image` held pictures."""
    found = table.read(path, replace(layout, literal=True))
    if rules == 1 and "image" not in plain(found.header):
        found.questions[:] = [replace(q, image=None) for q in found.questions]
    return found


def was_left_out(rules: int | None, tokens: int, longest_token: int) -> str:
    """Why a reader left an example out that it would use today, or "" if it did not."""
    if rules == 1 and tokens > 400:
        return "a passage of over 400 tokens"
    return "a token of over 20 characters" if rules == 1 and longest_token > 20 else ""


def read_pictures(found: Features, rules: int) -> Features:
    """A name's folders were not checked. Under rules 1, a picture's name needed its extension."""
    return replace(found, by_stem=rules > 1, checks_folders=False)


def hold_out(task: Task, seed: int, rules: int) -> Task:
    """The split of one table: a fifth of its distinct rows, whichever pictures they share."""
    if task.validation:
        return task
    keys = [table.identity(q) if rules > 1 else (q.text, q.image) for q in task.train]
    distinct = list(dict.fromkeys(keys))
    random.Random(seed).shuffle(distinct)
    held = set(distinct[: max(1, len(distinct) // 5)])
    train = [q for q, key in zip(task.train, keys) if key not in held]
    return replace(task, train=train, validation=[q for q, key in zip(task.train, keys) if key in held])
