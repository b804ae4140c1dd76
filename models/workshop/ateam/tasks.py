"""The tasks and pictures that the data flags name."""

from collections import Counter
from itertools import chain
from pathlib import Path

from data import babi, features, sst, table, vqa
from data.errors import InputError
from data.examples import Question, Task
from data.features import Features
from data.files import from_system
from data.synthetic import sentiment, shapes
from models.extras import pixels
from models.workshop.ateam.settings import Settings
from models.workshop.run import digest
from models.workshop.settings import path_or_none


def load(settings: Settings) -> tuple[list[Task], Features | None]:
    return pick(*_load_all(settings), settings.task and from_system(settings.task))


def pick(tasks: list[Task], found: Features | None, name: str | None) -> tuple[list[Task], Features | None]:
    """Only the task with this name, and the pictures if it has any. Without a name, all the tasks."""
    if name is None:
        return tasks, found
    for task in tasks:
        if task.name == name:
            return [task], found if any(q.image for q in task.train) else None
    raise InputError(f"--task {name}: the tasks here are {', '.join(task.name for task in tasks)}")


def _load_all(settings: Settings) -> tuple[list[Task], Features | None]:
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

    tasks = [sst.load(path_or_none(settings.sst))] if settings.sst else []
    tasks += [vqa.load(path_or_none(settings.vqa))] if settings.vqa else []
    tasks += [table.load(Path(path), settings.seed) for path in settings.csv]
    if settings.babi:
        tasks += babi.load(Path(settings.babi_data) if settings.babi_data else None, sorted(set(settings.babi)))
    name, count = Counter(task.name for task in tasks).most_common(1)[0]
    if count > 1:
        raise InputError(f"--csv: {count} tasks would be called {name!r}; rename a file")
    if not settings.only_pictured:
        return tasks, load_features(settings)
    found = features.load(Path(str(settings.features)))
    return [_pictured_task(task, found, settings) for task in tasks], None if settings.hide_pictures else found


def pictured(questions: list[Question], found: Features) -> list[Question]:
    """Without the questions that name a picture and lack it. Those that name none, such as reviews, stay."""
    return [q for q, row in zip(questions, found.rows(q.image for q in questions)) if row >= 0 or q.image is None]


def _pictured_task(task: Task, found: Features, settings: Settings) -> Task:
    train, validation, test = (pictured(part, found) for part in (task.train, task.validation, task.test))
    if not (train and validation):
        part = "validation" if train else "training"
        raise InputError(f"{settings.features}: holds none of the pictures that {task.name}'s {part} questions name")
    return Task(task.name, train, validation, test)


def load_features(settings: Settings) -> Features | None:
    return features.load(Path(settings.features)) if settings.features and not settings.hide_pictures else None


def fingerprint(tasks: list[Task], found: Features | None) -> str:
    """A run's `data`. Stored runs are compared with it, so its value must never change."""
    questions = [q for task in tasks for q in task.train] + [q for task in tasks for q in task.validation]
    rows = found.rows(q.image for q in questions).tolist() if found else [-1] * len(questions)
    examples = ((q.text, q.answer, q.image, row >= 0) for q, row in zip(questions, rows))
    return digest(chain(examples, [found.encoder if found else None]))
