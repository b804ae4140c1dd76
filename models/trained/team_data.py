"""The tasks and pictures that a team's settings name, and the split of its tables."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress
from pathlib import Path

import numpy as np

from data import babi, features, split, sst, table, vqa
from data.errors import InputError
from data.examples import Question, Task
from data.features import Features
from data.files import from_system
from data.synthetic import sentiment, shapes
from data.table.columns import OWN_NAMES, Layout
from models.extras import pixels
from models.trained.seen import Seen
from models.trained.settings import DOWNLOAD, path_or_none
from models.trained.team import identities
from models.trained.team_settings import Settings
from models.training import migration
from models.training.run import digest
from models.training.state import Arrays

# A stored split has the index of one of these for each row of a table. Scores on the choosing rows steer the training.
PARTS = ("train", "validation", "test", "choosing")


@dataclass(frozen=True)
class Data:
    sources: dict[str, Task | table.Table]  # by name. A public data set has its official split, and a table none yet
    features: Features | None  # also where they are hidden from the model

    @cached_property
    def tables(self) -> dict[str, table.Table]:
        return {name: source for name, source in self.sources.items() if isinstance(source, table.Table)}

    def names(self, settings: Settings) -> list[str]:
        """The tasks that these settings use."""
        return [from_system(settings.task)] if settings.task else list(self.sources)

    def rows(self, name: str, part: str, splits: Arrays) -> list[Question]:
        source = self.sources[name]
        if isinstance(source, Task):
            return getattr(source, part, [])
        return list(compress(source.questions, splits[table_digest(source)] == PARTS.index(part)))

    def part(self, part: str, settings: Settings, splits: Arrays) -> dict[str, list[Question]]:
        return {name: self.kept(self.rows(name, part, splits), settings) for name in self.names(settings)}

    def tasks(self, settings: Settings, splits: Arrays) -> list[Task]:
        train, validation = (self.part(part, settings, splits) for part in PARTS[:2])
        return [Task(name, train[name], validation[name]) for name in train]

    def kept(self, questions: list[Question], settings: Settings) -> list[Question]:
        """With --only-pictured, a question that names a missing picture is left out. One that names none stays."""
        if not settings.only_pictured:
            return questions
        return [q for q, is_missing in zip(questions, self.missing(questions)) if not is_missing]

    def missing(self, questions: Sequence[Question]) -> list[bool]:
        places = {q.image: q.place for q in reversed(questions)}  # for the message if a name fits two pictures
        rows = self.features.rows((q.image for q in questions), places) if self.features else [-1] * len(questions)
        return [q.image is not None and row < 0 for q, row in zip(questions, rows)]

    def check_pictures(self, questions: Sequence[Question], settings: Settings) -> int:
        """Refuse a picture that is named and missing, unless a flag says what to do. Return how many are missing."""
        missing = [] if settings.hide_pictures else list(compress(questions, self.missing(questions)))
        refused = [q for q in missing if self.features or q.kind in self.tables]  # VQA may be used without pictures
        if refused and not settings.allow_missing_pictures:
            cause, remedy = "no --features are given", "add them, or add --hide-pictures to use the text alone"
            if self.features:
                cause = f"{settings.features} lacks it and has names such as {''.join(self.features.names[:1]):.100}"
                remedy = "add --only-pictured to leave such rows out, or --allow-missing-pictures to give them zeros"
            first = f"{refused[0].place or 'a question'} names the picture {refused[0].image!r:.100}"
            raise InputError(f"{first}, but {cause} ({len(refused):,} such rows); {remedy}")
        return len(missing)

    def shown(self, settings: Settings, tasks: Sequence[Task]) -> Features | None:
        """The pictures that training shows to the model. A task that is picked alone may have none."""
        has_none = settings.task and not any(q.image for task in tasks for q in task.train)
        return None if settings.hide_pictures or has_none else self.features

    def split(self, settings: Settings, seen: Seen) -> Arrays:
        """Each table's split, by its digest. A run keeps its stored one. A new one holds out only unseen rows."""
        tables = list(self.tables.values())
        if all(table_digest(one) in seen.splits for one in tables):
            return seen.splits
        tasks, choosing = [table.task(one) for one in tables], []
        if rules := settings.old_rules:
            tasks = [migration.hold_out(task, settings.seed, rules) for task in tasks]
        else:
            rows, group = [q for task in tasks for q in task.train], split.groups(self.features)
            table.check_labels([q for one in tables for q in one.questions])
            was_seen = set(map(id, compress(rows, seen.among(identities(rows, self.features)))))
            tasks = split.hold_out(tasks, settings.seed, group, lambda q: id(q) in was_seen)
            if settings.uses_scores():
                inner = split.hold_out([Task(task.name, task.train, []) for task in tasks], settings.seed, group)
                choosing = [q for task in inner for q in task.validation]
        part = {id(q): i for task in tasks for i, name in enumerate(PARTS[:3]) for q in getattr(task, name)}
        part |= dict.fromkeys(map(id, choosing), PARTS.index("choosing"))
        return {table_digest(one): np.array([part[id(q)] for q in one.questions], np.int8) for one in tables}


def load(settings: Settings, preferred: Mapping[str, str] | None = None) -> Data:
    """Read the files. `preferred` names columns that are taken if a table has them."""
    if settings.babi_data and not settings.babi:
        raise InputError("--babi-data needs --babi, to say which tasks")
    if settings.only_pictured and not settings.features:
        raise InputError("--only-pictured needs --features")
    if settings.features and settings.is_built_in():
        raise InputError("--features needs questions about its pictures: add --vqa or --csv")
    numbers = sorted(set(settings.babi))
    names = [name for name in ("sst", "vqa") if getattr(settings, name)]
    names = [*names, *table_names(settings), *(f"babi{number}" for number in numbers)] or ["sentiment", "shapes"]
    [(name, count)] = Counter(names).most_common(1)
    if count > 1:
        raise InputError(f"--csv: {count} tasks would be called {name!r}; rename a file")
    if settings.task is not None and from_system(settings.task) not in names:
        raise InputError(f"--task {settings.task}: the tasks here are {', '.join(names)}")
    if settings.is_built_in():
        task, pictures = shapes.generate()
        encode = pixels.encode if settings.extra == "cnn" else shapes.encode
        return Data({"sentiment": sentiment.generate(), "shapes": task}, encode(pictures))

    sheet = settings.sheet and from_system(settings.sheet)
    layout, rules = Layout(named_columns(settings), preferred or {}, sheet, settings.header), settings.old_rules
    sources: dict[str, Task | table.Table] = {}
    for name, path in zip(table_names(settings), map(Path, settings.csv)):
        sources[name] = migration.read_table(path, layout, rules) if rules else table.read(path, layout)
    found = features.load(Path(settings.features)) if settings.features else None
    found = migration.read_pictures(found, rules) if found and rules else found
    for one in Data(sources, found).tables.values():
        Data(sources, found).missing(one.questions)  # to refuse names that could mean another picture
    readers: list[tuple[str | None, Callable[[Path | None], list[Task]]]] = [
        (settings.sst, lambda path: [sst.load(path)]),
        (settings.vqa, lambda path: [vqa.load(path)]),
        ((settings.babi_data or DOWNLOAD) if numbers else None, lambda path: babi.load(path, numbers)),
    ]
    # The user's own files come first, so that a mistake in one of them costs no download.
    for value, read in sorted(readers, key=lambda reader: reader[0] == DOWNLOAD):
        sources |= {task.name: task for task in (read(path_or_none(value)) if value else [])}
    return Data({name: sources[name] for name in names}, found)


def table_names(settings: Settings) -> list[str]:
    return [table.task_name(Path(path)) for path in settings.csv]


def named_columns(settings: Settings) -> dict[str, str]:
    return {role: from_system(name) for role in OWN_NAMES if (name := getattr(settings, f"{role}_column"))}


def table_digest(one: table.Table) -> str:
    """A run knows its own table by its rows, whatever the file is called."""
    return digest((q.text, q.answer, q.image, part) for q, part in zip(one.questions, one.splits))


def fingerprint(tasks: list[Task], found: Features | None) -> str:
    """A run's `data`. Stored runs are compared with it, so its value must never change."""
    questions = [q for task in tasks for q in task.train] + [q for task in tasks for q in task.validation]
    rows = found.rows(q.image for q in questions).tolist() if found else [-1] * len(questions)
    examples = ((q.text, q.answer, q.image, row >= 0) for q, row in zip(questions, rows))
    return digest(chain(examples, [found.encoder if found else None]))
