"""The `train` command: from the flags to the team's recipe, and from the finished run to its report."""

import argparse
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

import nn
from data import glove
from data.errors import InputError
from data.examples import Question, Task
from data.features import Features
from data.writing import check_folder_writable
from models.ateam import recipe
from models.ateam.inputs import Inputs, Lexicon
from models.ateam.scores import Exam, evaluate
from models.extras.pretrained import PretrainedUnits
from models.trained.team import Team, build
from models.training import loop, threads
from models.training.group import ALONE, Group
from models.training.run import LATEST, Run, find_resumed, new_folder
from models.workshop.ateam import report, trained
from models.workshop.ateam import tasks as data_flags
from models.workshop.ateam.evaluate import describe
from models.workshop.ateam.held_out import HeldOut
from models.workshop.ateam.plots import draw_attention
from models.workshop.ateam.settings import TABLE, Settings
from models.workshop.commands import Result
from models.workshop.messages import command_line
from models.workshop.plots import draw_curves
from models.workshop.recorded import choose
from models.workshop.settings import DOWNLOAD, flag, path_or_none

SMALL_TABLE = 1000  # training rows


def command(arguments: argparse.Namespace) -> Result:
    folder = arguments.out or new_folder("ateam")
    settings = choose(Settings, arguments, find_resumed(folder, "ateam", arguments.resume))
    check_before_loading(settings, folder)
    return train(settings, *data_flags.load(settings), folder, arguments.resume, arguments.max_steps, arguments.group)


def check_before_loading(settings: Settings, folder: Path) -> None:
    """Refuse what can be refused before the wait for the data. Before a download, the first weights are tried too."""
    settings.check()
    check_folder_writable(folder)
    if (folder / LATEST).exists():
        return
    if settings.glove == DOWNLOAD and settings.embed < glove.WIDTH:
        raise InputError(f"--glove: the download has vectors of width {glove.WIDTH}, so --embed must be at least that")
    if data_flags.downloads(settings):
        for run in filter(None, [settings.start_from, *settings.units_from]):
            Team.open(run)
        if settings.glove and settings.glove != DOWNLOAD:
            _read_glove(settings, set())


def train(
    settings: Settings,
    tasks: list[Task],
    features: Features | None,
    folder: Path,
    resume: bool = False,
    max_steps: int | None = None,
    group: Group = ALONE,
) -> Result:
    questions = [q for task in tasks for q in task.train]
    settings = replace(settings, batch_size=settings.batch_size or recipe.default_batch_size(len(questions)))
    team, inputs = _start(settings, questions, features, folder)
    exam = Exam({task.name: task.validation for task in tasks}, team.lexicon, features)
    job = team.job(inputs, lambda: evaluate(team.model, exam, threads.spread))
    run = Run(folder, "ateam", asdict(settings), data_flags.fingerprint(tasks, features), asdict(team.lexicon))
    tables = [task for task in tasks if task.name in data_flags.table_names(settings)]
    run.trained = trained.extended(team.run, [q for task in tables for q in task.train])

    parameters = sum(p.size for p in team.model.parameters())
    recurrent = sum(p.size for part in team.model.modules() if isinstance(part, nn.GRU) for p in part.parameters())
    notes = _introduce(settings, tasks, inputs, team.lexicon, features, parameters, recurrent)
    loop.train(job, run, resume, max_steps, notes, group)
    if group.rank:
        return Result({}, "")

    run.load_best(team.model.eval())
    metrics = run.metrics()
    checks = metrics["checks"] or [job.evaluate()]  # Ctrl-C saves without evaluating
    best = next(check for check in reversed(checks) if run.is_best(check, checks))
    marks = {name: value for name, value in best.items() if name not in ("step", "score", "summary")}
    draw_curves(run, lambda check: check["accuracy"], "Validation accuracy")
    draw_attention(marks["attention"], folder / "attention.png")
    about = {"parameters": parameters, "recurrent_parameters": recurrent, "run": str(folder)}
    sample = min((q.text for q in exam.questions[:50]), key=lambda text: abs(len(text) - 40))
    text = f"Validation accuracy of the {settings.keep} checkpoint:\n{describe(marks)}\n"
    if tables:
        held_out = HeldOut(exam, [task.name for task in tables], trained.of_run(run, settings))
        values, more = report.make(held_out.scored(team.predict(exam.inputs)), folder)
        about |= values
        text += "\n".join(["", more, *_advise(settings, tables, len(checks)), "", ""])
    text += f"The run and its pictures are in {folder}. Next, try:\n  {command_line('ateam', 'ask', folder, sample)}"
    return Result(marks | about | {"steps": metrics["steps"], "seconds": metrics["seconds"]}, text)


def _advise(settings: Settings, tables: list[Task], checks: int) -> list[str]:
    lines = []
    if settings.keep == "best" and checks > 1:
        lines.append("The held-out rows also chose the best checkpoint, so the score is a little too high.")
    if (rows := sum(len(task.train) for task in tables)) >= SMALL_TABLE:
        return lines
    if settings.start_from or len(tables) < len(data_flags.names(settings)):
        return [*lines, f"With {rows:,} training rows, the table is small. More rows give a narrower interval."]
    words = [word for path in settings.csv for word in ("--csv", path)]
    for name in (*TABLE, "features", "task", "seed"):
        if (value := getattr(settings, name)) != getattr(Settings, name):
            words += ["--no-header"] if name == "header" else [flag(name), value]
    advice = (
        f"With {rows:,} training rows, the table is small. For English text, starting from a trained team may help:"
    )
    return [*lines, advice, f"  {command_line('ateam', 'train', '--from', 'pretrained', *words)}"]


def _start(
    settings: Settings, questions: list[Question], features: Features | None, folder: Path
) -> tuple[Team, Inputs]:
    """The team before its first step. A run with a checkpoint needs none of the files that it started from."""
    if features and not (features.rows(q.image for q in questions) >= 0).any():
        raise data_flags.no_picture_found(settings, questions, features, "the training questions name")
    has_checkpoint = (folder / LATEST).exists()
    if settings.start_from:
        earlier = Team.open(folder, with_weights=False) if has_checkpoint else Team.open(settings.start_from)
        team = earlier.continued(settings, questions, features)
        return team, Inputs(questions, team.lexicon, features)

    lexicon = Lexicon.learn(questions, features, **settings.arguments_for(Lexicon.learn))
    model, inputs = build(settings, lexicon), Inputs(questions, lexicon, features)
    recipe.start_output_bias(model, inputs)
    if isinstance(model, PretrainedUnits) and not has_checkpoint:
        for unit, path in enumerate(settings.units_from):
            earlier = Team.open(path)
            model.adopt(unit, lexicon, earlier.model, earlier.lexicon, Path(path))
    if settings.glove and not has_checkpoint:
        recipe.start_from_glove(model, lexicon, *_read_glove(settings, set(lexicon.words)))
    return Team(model, settings, lexicon, Run(folder, "ateam", {}, "", {})), inputs


def _read_glove(settings: Settings, wanted: set[str]) -> tuple[list[str], np.ndarray]:
    path = path_or_none(str(settings.glove)) or glove.download()
    words, vectors = glove.load(path, only=wanted)
    if wanted and not words:
        raise InputError(f"{path}: has none of the training questions' words")
    if (width := vectors.shape[1]) > settings.embed:
        raise InputError(f"{path}: has vectors of width {width}, so --embed must be at least that")
    return words, vectors


def _introduce(
    settings: Settings,
    tasks: list[Task],
    inputs: Inputs,
    lexicon: Lexicon,
    features: Features | None,
    parameters: int,
    recurrent: int,
) -> list[str]:
    lines = []
    if settings.is_built_in():
        lines.append("No data flag was given, so this trains on the built-in generated tasks.")
    for task in tasks:
        columns = f" ({task.columns})" if task.columns else ""
        lines.append(f"{task.name}: {len(task.train):,} to train on, {len(task.validation):,} to validate on{columns}")
        lines += _single_labels(task) if task.columns else []
    questions = [q for task in tasks for q in task.train]
    named = np.array([q.image is not None for q in questions])
    if named.any() and lexicon.encoder is None:
        reason = "The pictures are hidden" if settings.hide_pictures else "No --features were given"
        lines.append(f"{reason}, so this trains on the questions alone.")
    elif len(missing := np.flatnonzero(named & (inputs.image_rows < 0))):
        lines.append(
            f"{len(missing):,} of {named.sum():,} training questions have no picture, and get the zero vector."
        )
        lines += [f"For example, {data_flags.both_names(questions[missing[0]], features)}."] if features else []
    if rare := (inputs.answers < 0).sum():
        lines.append(f"{rare:,} training questions are left out: their answers are not among the --max-answers.")
    sizes = f"{len(lexicon.words):,} words, {len(lexicon.answers):,} answers, batches of {settings.batch_size}"
    return [*lines, f"{sizes}; {parameters:,} parameters, {recurrent:,} of them in the GRUs"]


def _single_labels(task: Task) -> list[str]:
    """A label that only one row has is often a typing mistake."""
    rows = task.train + task.validation + task.test
    counts = Counter(q.answer for q in rows)
    if not (single := [q for q in rows if counts[q.answer] == 1]):
        return []
    others = f" {len(single):,} labels occur only once." if len(single) > 1 else ""
    return [f"{single[0].place}: no other row has the label {single[0].answer[:40]!r}.{others}"]
