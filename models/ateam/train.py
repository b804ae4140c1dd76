"""The `train` command: the paper's recipe, handed to the shared loop."""

import argparse
import math
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

import nn
from data import glove
from data.batches import shuffled
from data.examples import Task
from data.features import Features
from models.ateam import tasks as data_flags
from models.ateam.inputs import Inputs, Lexicon
from models.ateam.model import AttentionTeam
from models.ateam.plots import draw_attention
from models.ateam.scores import Exam, describe, predict
from models.ateam.settings import PRESETS, Settings
from models.ateam.team import build, check_team, start_from_glove, start_from_runs
from models.training import loop, parallel
from models.training.commands import Result, command_line
from models.training.plots import draw_curves
from models.training.recorded import choose
from models.training.run import LATEST, Run, find_resumed, new_folder
from models.training.settings import path_or_none
from models.training.step import Check, Job
from nn.backend import to_device


def command(arguments: argparse.Namespace) -> Result:
    folder = arguments.out or new_folder("ateam")
    settings = choose(Settings, PRESETS, arguments, find_resumed(folder, "ateam", arguments.resume))
    check_team(settings)  # before the wait for the data
    return train(settings, *data_flags.load(settings), folder, arguments.resume, arguments.max_steps)


def train(
    settings: Settings,
    tasks: list[Task],
    features: Features | None,
    folder: Path,
    resume: bool = False,
    max_steps: int | None = None,
) -> Result:
    questions = [q for task in tasks for q in task.train]
    settings = replace(settings, batch_size=settings.batch_size or _batch_size(len(questions)))
    lexicon = Lexicon.learn(questions, features, settings)
    inputs = Inputs(questions, lexicon, features)
    exam = Exam({task.name: task.validation for task in tasks}, lexicon, features)
    model = build(settings, lexicon)
    if not (folder / LATEST).exists():  # a checkpoint would replace them
        if settings.units_from:
            start_from_runs(model, lexicon, settings.units_from)
        if settings.glove:
            start_from_glove(model, lexicon, path_or_none(settings.glove) or glove.download())
    job = make_job(model, settings, inputs, exam)
    run = Run(folder, "ateam", asdict(settings), data_flags.fingerprint(tasks, features), asdict(lexicon))

    parameters = sum(p.size for p in model.parameters())
    recurrent = sum(p.size for part in model.modules() if isinstance(part, nn.GRU) for p in part.parameters())
    loop.train(job, run, resume, max_steps, _introduce(settings, tasks, inputs, lexicon, parameters, recurrent))
    if not parallel.is_leader():
        return Result({}, "")

    run.load_best(model.eval())
    metrics = run.metrics()
    checks = metrics["checks"] or [job.evaluate()]  # Ctrl-C saves without evaluating
    best = max(reversed(checks), key=lambda check: check["score"])  # the loop keeps the last of equals
    marks = {name: value for name, value in best.items() if name not in ("step", "score", "summary")}
    draw_curves(run, lambda check: check["accuracy"], "Validation accuracy")
    draw_attention(marks["attention"], folder / "attention.png")
    about = {"parameters": parameters, "recurrent_parameters": recurrent, "run": str(folder)}
    sample = min((q.text for q in exam.questions[:50]), key=lambda text: abs(len(text) - 40))
    text = (
        f"Validation accuracy of the best checkpoint:\n{describe(marks)}\n"
        f"The run and its pictures are in {folder}. Next, try:\n  {command_line('ateam', 'ask', folder, sample)}"
    )
    return Result(marks | about | {"steps": metrics["steps"], "seconds": metrics["seconds"]}, text)


def make_job(model: AttentionTeam, settings: Settings, inputs: Inputs, exam: Exam) -> Job:
    usable = np.flatnonzero(inputs.answers >= 0)
    batch_size = settings.batch_size or _batch_size(len(usable))
    per_epoch = math.ceil(len(usable) / batch_size)
    steps = math.ceil(settings.epochs * per_epoch)

    # Start out guessing each answer as often as it occurs. Left to learn that, the units saturate on the way.
    assert model.output.bias is not None
    counts = np.bincount(inputs.answers[usable], minlength=model.output.bias.size) + 0.1
    model.output.bias.data = to_device(np.log(counts / counts.sum()), np.float32)

    def batches(epoch: int) -> list[np.ndarray]:
        """Each sorted by length, so that dealing it out gives every thread about as many words."""
        drawn = shuffled(len(usable), batch_size, settings.seed, epoch)
        return [batch[np.argsort(inputs.lengths[usable[batch]], kind="stable")] for batch in drawn]

    def loss(batch: np.ndarray, step: int) -> nn.Tensor:
        model.dropout.p = settings.dropout * min(settings.anneal, 1) ** (step // per_epoch)
        logits, _ = model(inputs.batch(usable[batch]))
        return nn.cross_entropy(logits, inputs.answers[usable[batch]])

    def rate(step: int, checks: list[Check]) -> float:
        if settings.decay == "linear":  # up over the first 3% of the steps, and down over the last 70%
            return settings.lr * min((step + 1) / (0.03 * steps), 1, (steps - step) / (0.7 * steps))
        return halved_rate(settings.lr, [check["score"] for check in checks])

    def evaluate() -> Check:
        marks = exam.mark(predict(model, exam.inputs))
        summary = ", ".join(f"{task} {accuracy:.2f}%" for task, accuracy in marks["accuracy"].items())
        return {"score": marks["combined"], "summary": summary, **marks}

    return Job(
        model,
        nn.Adam(model.parameters()),
        batches=batches,
        loss=loss,
        rate=rate,
        evaluate=evaluate,
        seed=settings.seed,
        steps=steps,
        check_every=per_epoch,
        smallest_share=32,
    )


def halved_rate(first: float, scores: list[float]) -> float:
    """Halved after each epoch whose validation accuracy beat no earlier best."""
    return first / 2 ** sum(score <= max(scores[:i]) for i, score in enumerate(scores) if i)


def _batch_size(examples: int) -> int:
    """The power of two nearest √examples / 2, so that a small table too gets enough steps."""
    return min(256, max(8, 2 ** round(math.log2(examples) / 2 - 1)))


def _introduce(
    settings: Settings, tasks: list[Task], inputs: Inputs, lexicon: Lexicon, parameters: int, recurrent: int
) -> list[str]:
    lines = ["No data flag was given, so this trains on the built-in generated tasks."] * settings.is_built_in()
    for task in tasks:
        lines.append(f"{task.name}: {len(task.train):,} to train on, {len(task.validation):,} to validate on")
    named = np.array([q.image is not None for task in tasks for q in task.train])
    if named.any() and lexicon.encoder is None:
        reason = "The pictures are hidden" if settings.hide_pictures else "No --features were given"
        lines.append(f"{reason}, so this trains on the questions alone.")
    elif missing := (named & (inputs.image_rows < 0)).sum():
        lines.append(f"{missing:,} of {named.sum():,} training questions have no picture, and get the zero vector.")
    if rare := (inputs.answers < 0).sum():
        lines.append(f"{rare:,} training questions are left out: their answers are beyond --max-answers.")
    sizes = f"{len(lexicon.words):,} words, {len(lexicon.answers):,} answers, batches of {settings.batch_size}"
    return [*lines, f"{sizes}; {parameters:,} parameters, {recurrent:,} of them in the GRUs"]
