"""The tasks and pictures that the data flags name."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from data import babi, features, sst, table, vqa
from data.errors import InputError
from data.examples import Question, Task
from data.features import Features
from data.files import from_system
from data.synthetic import sentiment, shapes
from data.table.columns import Layout
from models.extras import pixels
from models.training.run import digest
from models.workshop.ateam.settings import Settings
from models.workshop.settings import DOWNLOAD, path_or_none


def load(settings: Settings, layout: Layout | None = None) -> tuple[list[Task], Features | None]:
    """`layout` replaces that of the settings."""
    name = settings.task and from_system(settings.task)
    if name is not None and not settings.is_built_in():
        _check_task(name, names(settings))
    return pick(*_load_all(settings, layout or settings.layout()), name)


def names(settings: Settings) -> list[str]:
    """The names of the tasks that the flags give, in their order."""
    data_sets = [name for name in ("sst", "vqa") if getattr(settings, name)]
    return [*data_sets, *table_names(settings), *(f"babi{number}" for number in sorted(set(settings.babi)))]


def table_names(settings: Settings) -> list[str]:
    return [table.task_name(Path(path)) for path in settings.csv]


def downloads(settings: Settings) -> bool:
    return DOWNLOAD in (settings.sst, settings.vqa) or bool(settings.babi and not settings.babi_data)


def pick(tasks: list[Task], found: Features | None, name: str | None) -> tuple[list[Task], Features | None]:
    """Only the task with this name, and the pictures if it has any. Without a name, all the tasks."""
    if name is None:
        return tasks, found
    _check_task(name, [task.name for task in tasks])
    task = next(task for task in tasks if task.name == name)
    return [task], found if any(q.image for q in task.train) else None


def _check_task(name: str, known: list[str]) -> None:
    if name not in known:
        raise InputError(f"--task {name}: the tasks here are {', '.join(known)}")


def _load_all(settings: Settings, layout: Layout) -> tuple[list[Task], Features | None]:
    if settings.babi_data and not settings.babi:
        raise InputError("--babi-data needs --babi, to say which tasks")
    if settings.only_pictured and not settings.features:
        raise InputError("--only-pictured needs --features")
    if settings.is_built_in():
        if settings.features:
            raise InputError("--features needs questions about its pictures: add --vqa or --csv")
        task, pictures = shapes.generate()
        encode = pixels.encode if settings.extra == "cnn" else shapes.encode
        return [sentiment.generate(), task], None if settings.hide_pictures else encode(pictures)

    name, count = Counter(names(settings)).most_common(1)[0]
    if count > 1:
        raise InputError(f"--csv: {count} tasks would be called {name!r}; rename a file")
    numbers = sorted(set(settings.babi))
    readers: list[tuple[str | None, Callable[[Path | None], list[Task]]]] = [
        (settings.sst, lambda path: [sst.load(path)]),
        (settings.vqa, lambda path: [vqa.load(path)]),
        ((settings.babi_data or DOWNLOAD) if numbers else None, lambda path: babi.load(path, numbers)),
    ]
    # The user's own files come first, so that a mistake in one of them costs no download.
    tasks = [table.load(Path(path), settings.seed, layout) for path in settings.csv]
    tasks += [task for path, read in readers if path and path_or_none(path) for task in read(Path(path))]
    found = load_features(replace(settings, hide_pictures=False) if settings.only_pictured else settings)
    check_names([q for task in tasks for q in task.train + task.validation], found)
    tasks += [task for path, read in readers if path == DOWNLOAD for task in read(None)]
    tasks.sort(key=lambda task: names(settings).index(task.name))
    if settings.only_pictured and found:
        tasks = [_pictured_task(task, found, settings) for task in tasks]
    return tasks, None if settings.hide_pictures else found


def check_names(questions: Sequence[Question], found: Features | None) -> None:
    """Refuse a row whose picture's name fits two pictures."""
    if found:
        places = {q.image: q.place for q in reversed(questions) if q.place}
        found.rows(places, places)


def pictured(questions: list[Question], found: Features) -> list[Question]:
    """Without the questions that name a picture and lack it. Those that name none, such as reviews, stay."""
    return [q for q, row in zip(questions, found.rows(q.image for q in questions)) if row >= 0 or q.image is None]


def _pictured_task(task: Task, found: Features, settings: Settings) -> Task:
    train, validation, test = (pictured(part, found) for part in (task.train, task.validation, task.test))
    if not (train and validation):
        part, questions = ("validation", task.validation) if train else ("training", task.train)
        raise no_picture_found(settings, questions, found, f"{task.name}'s {part} questions name")
    return replace(task, train=train, validation=validation, test=test)


def no_picture_found(settings: Settings, questions: Sequence[Question], found: Features, who: str) -> InputError:
    if named := next((q for q in questions if q.image), None):
        return InputError(f"{settings.features}: holds none of the pictures that {who}: {both_names(named, found)}")
    remedy = "in a table, call that column image, or give --image-column NAME"
    return InputError(f"{', '.join(settings.csv) or '--features'}: no question names a picture; {remedy}")


def both_names(question: Question, found: Features) -> str:
    """One name from each side, so that the user sees how they differ."""
    theirs = f"names such as {found.names[0][:100]!r}" if found.names else "no names"
    return f"{question.place or 'a question'} has {str(question.image)[:100]!r}, and the features have {theirs}"


def load_features(settings: Settings) -> Features | None:
    if not settings.features or settings.hide_pictures:
        return None
    return replace(features.load(Path(settings.features)), by_stem=settings.rules > 1)


def fingerprint(tasks: list[Task], found: Features | None) -> str:
    """A run's `data`. Stored runs are compared with it, so its value must never change."""
    questions = [q for task in tasks for q in task.train] + [q for task in tasks for q in task.validation]
    rows = found.rows(q.image for q in questions).tolist() if found else [-1] * len(questions)
    examples = ((q.text, q.answer, q.image, row >= 0) for q, row in zip(questions, rows))
    return digest(chain(examples, [found.encoder if found else None]))
