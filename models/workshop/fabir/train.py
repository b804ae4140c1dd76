"""The `train` command: from the flags to FABIR's recipe, and from the finished run to its report."""

import argparse
import math
from dataclasses import asdict
from pathlib import Path

from data import squad, squad_score
from data.errors import InputError
from data.examples import Reading
from data.synthetic import reading as built_in
from data.writing import check_folder_writable
from models.fabir.answers import describe
from models.fabir.inputs import Inputs, Lexicon, Tokens, check_answerable
from models.trained.reader import Reader, build, describe_left_out, load_glove, usable_spans
from models.training import loop
from models.training.group import ALONE, Group
from models.training.plain import Check
from models.training.run import LATEST, Run, digest, find_resumed, new_folder
from models.workshop.commands import Result
from models.workshop.fabir import report, vectors
from models.workshop.fabir.plots import draw_reading
from models.workshop.fabir.settings import Settings
from models.workshop.messages import command_line
from models.workshop.plots import draw_curves
from models.workshop.recorded import choose, with_rules_of_run
from models.workshop.settings import DOWNLOAD, given

CHECK_QUESTIONS = 1000  # an evaluation during training uses at most this many, spread over the dev set


def command(arguments: argparse.Namespace) -> Result:
    folder = arguments.out or new_folder("fabir")
    settings = choose(Settings, arguments, find_resumed(folder, "fabir", arguments.resume))
    settings.check(given(Settings, arguments))
    check_folder_writable(folder)
    if settings.squad == [] and settings.glove != DOWNLOAD:  # before SQuAD is downloaded, try the user's own files
        if settings.start_from and not (folder / LATEST).exists():
            Reader.open(settings.start_from, settings.glove, only=set())
        else:
            load_glove(settings.glove, only=set())
    return train(settings, *load(settings), folder, arguments.resume, arguments.max_steps, arguments.group)


def train(
    settings: Settings,
    readings: list[Reading],
    dev: list[Reading],
    names: list[str],
    folder: Path,
    resume: bool = False,
    max_steps: int | None = None,
    group: Group = ALONE,
) -> Result:
    settings = with_rules_of_run(settings, folder, resume)
    tokens, dev_tokens = Tokens(readings), Tokens(report.in_pieces(dev))
    spans, left_out = usable_spans(tokens, names[0], settings.rules)
    check_answerable(dev_tokens, names[1])
    reader = start(settings, tokens, folder)  # this may download, so the checks come first
    glove, some = reader.glove, dev[:: math.ceil(len(dev) / CHECK_QUESTIONS)]
    sample, inputs = reader.prepare(report.in_pieces(some)), Inputs(tokens, reader.lexicon, glove)

    def evaluate() -> Check:
        scores = squad_score.score(some, report.texts(report.answer_all(reader, sample)))
        return {"score": scores["f1"], "summary": describe(scores), **scores}

    job = reader.job(inputs, spans, evaluate)
    examples = [(r.passage, r.question, r.answers, r.answer_start) for r in readings + dev]
    fingerprint = digest([*examples, glove and (len(glove.words), glove.vectors[::100].tobytes())])
    run = Run(folder, "fabir", asdict(settings), fingerprint, asdict(reader.lexicon), reader.run.vectors)
    run.vector_sample = vectors.sample(glove)

    parameters = sum(p.size for p in reader.model.parameters())
    notes = ["No --squad was given, so this trains on the built-in generated task."] if settings.squad is None else []
    notes.append(f"{len(spans):,} examples to train on, {len(dev):,} to validate on")
    if left_out:
        notes.append(describe_left_out(tokens, spans, left_out))
    source = settings.glove or settings.start_from
    words = f"frozen word vectors from {source}" if glove else "word vectors of its own"
    loop.train(job, run, resume, max_steps, [*notes, f"{parameters:,} parameters; {words}"], group)
    if group.rank:
        return Result({}, "")

    run.load_best(reader.model.eval())
    answers = report.answer_all(reader, Inputs(dev_tokens, reader.lexicon, glove), progress=True)
    scores = squad_score.score(dev, report.texts(answers))
    values, details = report.make(dev, answers, folder)
    title = f"Score on {len(some):,} validation questions"
    draw_curves(run, lambda check: {"F1": check["f1"], "exact match": check["exact_match"]}, title)
    first = dev_tokens.readings[0]
    draw_reading(reader.ask(first.question, first.passage), folder / "attention.png")
    shortest = min(dev_tokens.readings, key=lambda r: len(r.passage))
    text = (
        f"The {settings.keep} checkpoint on all {len(dev):,} validation questions: {describe(scores)}\n{details}\n\n"
        f"The run and its pictures are in {folder}. Next, try:\n"
        f"  {command_line('fabir', 'ask', folder, shortest.question, '--passage', shortest.passage)}"
    )
    metrics = run.metrics()
    about = {"parameters": parameters, "left_out": dict(left_out), "run": str(folder)}
    return Result(scores | values | about | {"steps": metrics["steps"], "seconds": metrics["seconds"]}, text)


def start(settings: Settings, tokens: Tokens, folder: Path) -> Reader:
    """The reader before its first step. A run with a checkpoint does not need the run that it started from."""
    if settings.start_from:
        has_checkpoint = (folder / LATEST).exists()
        origin = folder if has_checkpoint else settings.start_from
        return Reader.open(origin, settings.glove, with_weights=not has_checkpoint).continued(settings, tokens)
    glove = load_glove(settings.glove)
    lexicon = Lexicon.learn(tokens, glove)
    return Reader(build(settings, lexicon), settings, lexicon, glove, Run(folder, "fabir", {}, "", {}))


def squad_paths(settings: Settings) -> tuple[Path, Path]:
    if settings.squad and len(settings.squad) != 2:
        raise InputError("--squad takes two files, TRAIN and DEV, or none to download them")
    return (Path(settings.squad[0]), Path(settings.squad[1])) if settings.squad else squad.download()


def load(settings: Settings) -> tuple[list[Reading], list[Reading], list[str]]:
    if settings.squad is None:
        return *built_in.generate(), ["the built-in task"] * 2
    train, dev = squad_paths(settings)
    return squad.load(train), squad.load(dev), [str(train), str(dev)]
