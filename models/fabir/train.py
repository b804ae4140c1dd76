"""The `train` command: FABIR's data and recipe, handed to the shared loop."""

import argparse
import math
from collections import Counter
from dataclasses import asdict
from pathlib import Path

import numpy as np

import nn
from data import squad
from data.batches import bucketed
from data.errors import InputError
from data.examples import Reading
from data.synthetic import reading as built_in
from models.fabir.inputs import Inputs, Lexicon, Tokens, training_spans
from models.fabir.plots import draw_reading
from models.fabir.reader import Reader, describe, load_glove
from models.fabir.settings import PRESETS, Settings
from models.fabir.spans import span_loss
from models.training import loop, parallel
from models.training.commands import Result, command_line
from models.training.plots import draw_curves
from models.training.recorded import choose
from models.training.run import Run, digest, find_resumed, new_folder
from models.training.settings import given
from models.training.step import Check, Job

CHECK_EVERY = 500  # steps, or an epoch if that is shorter
CHECK_QUESTIONS = 1000  # at most this many, spread over the dev set, choose the best checkpoint


def command(arguments: argparse.Namespace) -> Result:
    folder = arguments.out or new_folder("fabir")
    settings = choose(Settings, PRESETS, arguments, find_resumed(folder, "fabir", arguments.resume))
    settings.check(given(Settings, arguments))
    return train(settings, *load(settings), folder, arguments.resume, arguments.max_steps)


def train(
    settings: Settings,
    readings: list[Reading],
    dev: list[Reading],
    names: list[str],
    folder: Path,
    resume: bool = False,
    max_steps: int | None = None,
) -> Result:
    glove = load_glove(settings.glove)
    tokens = Tokens(readings)
    spans, left_out = training_spans(tokens)
    if not spans:
        raise InputError(f"{names[0]}: no example can be trained on: {_reasons(left_out)}")
    reader = Reader.new(settings, Lexicon.learn(tokens, glove), glove)
    whole_dev = reader.prepare(dev, names[1])
    sample = reader.prepare(dev[:: math.ceil(len(dev) / CHECK_QUESTIONS)])
    job = make_job(reader, Inputs(tokens, reader.lexicon, glove), spans, sample)
    examples = [(r.passage, r.question, r.answers, r.answer_start) for r in readings + dev]
    fingerprint = digest([*examples, glove and (len(glove.words), glove.vectors[::100].tobytes())])
    run = Run(folder, "fabir", asdict(settings), fingerprint, asdict(reader.lexicon))

    parameters = sum(p.size for p in reader.model.parameters())
    notes = ["No --squad was given, so this trains on the built-in generated task."] * (settings.squad is None)
    notes += [f"{len(spans):,} examples to train on, {len(dev):,} to validate on"]
    notes += [f"Left out of training: {_reasons(left_out)}"] * bool(left_out)
    vectors = f"frozen word vectors from {settings.glove}" if glove else "word vectors of its own"
    loop.train(job, run, resume, max_steps, [*notes, f"{parameters:,} parameters; {vectors}"])
    if not parallel.is_leader():
        return Result({}, "")

    run.load_best(reader.model.eval())
    scores, _ = reader.examine(whole_dev, progress=True)
    title = f"Score on {len(sample.tokens.readings):,} validation questions"
    draw_curves(run, lambda check: {"F1": check["f1"], "exact match": check["exact_match"]}, title)
    draw_reading(reader, dev[0], folder / "attention.png")
    shortest = min(dev, key=lambda r: len(r.passage))
    text = (
        f"The best checkpoint on all {len(dev):,} validation questions: {describe(scores)}\n"
        f"The run and its pictures are in {folder}. Next, try:\n"
        f"  {command_line('fabir', 'ask', folder, shortest.question, '--passage', shortest.passage)}"
    )
    metrics = run.metrics()
    about = {"parameters": parameters, "left_out": dict(left_out), "run": str(folder)}
    return Result(scores | about | {"steps": metrics["steps"], "seconds": metrics["seconds"]}, text)


def make_job(reader: Reader, inputs: Inputs, spans: dict[int, tuple[int, int]], validation: Inputs) -> Job:
    settings = reader.settings
    examples, gold = np.array(list(spans)), np.array(list(spans.values()))
    lengths = np.array([len(inputs.tokens.passages[i]) for i in examples])
    per_epoch = math.ceil(len(examples) / settings.batch_size)
    steps = math.ceil(settings.epochs * per_epoch)

    def loss(chosen: np.ndarray, step: int) -> nn.Tensor:
        batch = inputs.batch(examples[chosen])
        return span_loss(reader.model(batch), gold[chosen, 0], gold[chosen, 1], batch.passage_mask)

    def evaluate() -> Check:
        scores, _ = reader.examine(validation)
        return {"score": scores["f1"], "summary": describe(scores), **scores}

    return Job(
        reader.model,
        nn.Adam(reader.model.parameters(), betas=(0.9, 0.98)),
        batches=lambda epoch: bucketed(lengths, settings.batch_size, settings.seed, epoch),
        loss=loss,
        rate=lambda step, checks: learning_rate(settings, step + 1, steps),
        evaluate=evaluate,
        seed=settings.seed,
        steps=steps,
        check_every=min(per_epoch, CHECK_EVERY),
        clip=settings.clip,
    )


def learning_rate(settings: Settings, t: int, steps: int) -> float:
    """At step t = 1, 2, …: a straight rise to the peak, and then one of two ways down."""
    warmup = settings.warmup or min(400, math.ceil(steps / 5))
    fall = math.sqrt(warmup / t) if settings.decay == "inverse-sqrt" else (steps + 1 - t) / (0.4 * steps)
    return settings.lr * min(t / warmup, 1, fall)


def squad_paths(settings: Settings) -> tuple[Path, Path]:
    if settings.squad and len(settings.squad) != 2:
        raise InputError("--squad takes two files, TRAIN and DEV, or none to download them")
    return (Path(settings.squad[0]), Path(settings.squad[1])) if settings.squad else squad.download()


def load(settings: Settings) -> tuple[list[Reading], list[Reading], list[str]]:
    if settings.squad is None:
        return *built_in.generate(), ["the built-in task"] * 2
    train, dev = squad_paths(settings)
    return squad.load(train), squad.load(dev), [str(train), str(dev)]


def _reasons(left_out: Counter[str]) -> str:
    return "; ".join(f"{count:,} with {reason}" for reason, count in left_out.most_common())
