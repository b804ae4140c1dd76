"""The `ask` and `eval` commands: answer one question, score a run, or label a table."""

import argparse
import os
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from data import table
from data.errors import InputError
from data.files import from_system
from data.writing import check_writable
from models import shipped
from models.ateam.inputs import Inputs
from models.trained.team import Team
from models.workshop.ateam import report, trained
from models.workshop.ateam import tasks as data_flags
from models.workshop.ateam.held_out import layout_of, note_missing_pictures, note_unknown_answers, prepare
from models.workshop.ateam.report import Scored
from models.workshop.ateam.settings import TASKS, Settings
from models.workshop.commands import Result
from models.workshop.recorded import check_recorded
from models.workshop.reports import check_report_folder
from models.workshop.settings import flag, given


def ask(arguments: argparse.Namespace) -> Result:
    text = from_system(arguments.question or "")  # Python 3.11's argparse turns the text "--" into []
    answer = Team.open(arguments.run).ask(text, arguments.image, weights=arguments.weights)
    return Result(asdict(answer), str(answer))


def command(arguments: argparse.Namespace) -> Result:
    team = Team.open(arguments.run)
    flags = given(Settings, arguments)
    if arguments.report:
        if not (flags.get("csv") if flags.keys() & TASKS else team.settings.csv):
            raise InputError("--report is about a table: add --csv FILE")
        check_report_folder(arguments.report)
    if arguments.predictions:
        return _label(team, flags, arguments)
    held_out = prepare(team, flags, arguments.split)
    answers = team.predict(held_out.exam.inputs, progress=True)
    marks = held_out.exam.mark(answers)
    values, text = _report(team, held_out.scored(answers), arguments.report, held_out.may_be_quoted)
    return Result(marks | values, f"Accuracy:\n{describe(marks)}{text}")


def _report(team: Team, tables: dict[str, Scored], folder: Path | None, may_be_quoted: bool) -> tuple[dict, str]:
    """Without --report, the files go into the run's folder, unless that is read-only or inside the package."""
    if not tables:
        return {}, ""
    own = team.run.folder
    if folder is None and may_be_quoted and os.access(own, os.W_OK) and own not in shipped.runs("ateam").values():
        values, text = report.make(tables, own, prefix="eval-")
    else:
        values, text = report.make(tables, folder)
    if team.settings.sst or team.settings.vqa:
        text += "\nRows that were copied from the run's SST or VQA data are not recognised, and would raise the score."
    return values, f"\n\n{text}"


def _labelling_settings(team: Team, flags: dict, split: str | None) -> Settings:
    if flags.keys() & TASKS != {"csv"} or len(flags["csv"]) != 1:
        raise InputError("--predictions labels one table: give exactly one --csv, and no other task")
    for name, value in (flags | {"split": split}).items():
        if value and name in ("split", "babi_data", "only_pictured"):
            raise InputError(f"--predictions labels every row of the table: leave out {flag(name)}")
    settings = replace(team.settings.without_tasks(), babi_data=None, only_pictured=False)
    settings = replace(settings, **flags)
    check_recorded(team.run.folder, settings, flags)
    return settings


def _label(team: Team, flags: dict, arguments: argparse.Namespace) -> Result:
    settings, out = _labelling_settings(team, flags, arguments.split), arguments.predictions
    check_writable(out)
    table.check_predictions_path(Path(settings.csv[0]), out)
    layout = layout_of(team, flags, settings.csv)
    rows = table.read(Path(settings.csv[0]), layout)
    questions, features = rows.questions, data_flags.load_features(replace(settings, rules=layout.rules))
    data_flags.check_names(questions, features)
    inputs = Inputs(questions, team.lexicon, features)
    note_missing_pictures(team, questions, inputs, features)
    note_unknown_answers(team, questions)
    answers = team.predict(inputs, progress=True)
    labels = [team.lexicon.answers[i] for i in answers.ids]
    seen = trained.of_run(team.run, team.settings, settings.csv, features)
    was_trained = seen.among(questions).tolist()
    table.write_predictions(rows, labels, answers.probabilities, out, was_trained)
    text = f"Labelled {len(labels):,} rows into {out}."
    if any(was_trained):
        text += f" Its column trained_on marks the {sum(was_trained):,} that the run was trained on."

    answered = [i for i, q in enumerate(questions) if q.answer]
    kept = [i for i in answered if not was_trained[i]] or answered
    left_out = len(answered) - len(kept)
    scored = Scored(
        [questions[i] for i in kept], [labels[i] for i in kept], answers.probabilities[kept], seen, left_out
    )
    values, more = _report(team, {questions[0].kind: scored} if kept else {}, arguments.report, True)
    accuracy = {name: summary["accuracy"] for name, summary in values.get("tables", {}).items()}
    return Result({"accuracy": accuracy, "rows": len(labels), "predictions": str(out)} | values, text + more)


def describe(marks: Mapping[str, Any]) -> str:
    """One line for each task."""
    lines = []
    for task, accuracy in marks["accuracy"].items():
        notes = [f"{kind} {value:.1f}" for kind, value in sorted(marks["by_kind"][task].items())]
        notes = notes if len(notes) > 1 else []
        if marks["with_picture"].get(task, accuracy) != accuracy:
            notes.append(f"questions with a picture {marks['with_picture'][task]:.2f}")
        if task in marks["official_vqa"]:
            notes.append(f"official VQA metric {marks['official_vqa'][task]:.2f}")
        lines.append(f"  {task:<12} {accuracy:6.2f}%" + (f"   ({', '.join(notes)})" if notes else ""))
    return "\n".join(lines)
