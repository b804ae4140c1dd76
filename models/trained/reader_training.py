"""A reader's run, from its settings and its examples to its last checkpoint."""

import math
from collections import Counter
from pathlib import Path

from data import squad, squad_score
from data.errors import InputError
from data.examples import Reading
from data.synthetic import reading as built_in
from models.fabir.answers import describe
from models.fabir.documents import best_pieces
from models.fabir.inputs import Inputs, Lexicon, Tokens
from models.trained import vectors
from models.trained.base import Session
from models.trained.reader import Reader, build, describe_left_out, load_glove, usable_spans
from models.trained.reader_scores import is_squad_dev, texts
from models.trained.reader_settings import Settings
from models.trained.seen import Seen
from models.training.plain import Check
from models.training.run import digest

CHECK_QUESTIONS = 1000  # an evaluation during training uses at most this many, spread over the dev set


def load(settings: Settings) -> tuple[list[Reading], list[Reading]]:
    """The examples to train on, and the dev set."""
    if settings.squad is None:
        return built_in.generate()
    if len(settings.squad) not in (0, 2):
        raise InputError("--squad takes two files, TRAIN and DEV, or none to download them")
    train, dev = (squad.load(path, literal=bool(settings.old_rules)) for path in settings.squad or squad.download())
    return train, dev


def is_public(settings: Settings, dev: list[Reading]) -> bool:
    """On public data, the dev set may choose the checkpoint, as in the paper. Its score is then a validation score."""
    return not settings.squad or is_squad_dev(dev)


def train(
    settings: Settings, readings: list[Reading], dev: list[Reading], session: Session, parent: Path | None = None
) -> tuple[Reader, Counter[str]]:
    """The trained reader, and the count of examples left out for each reason. `parent` is the run of --from."""
    names = settings.squad or ["SQuAD" if settings.squad is not None else "the built-in task"] * 2
    tokens = Tokens(readings)
    spans, left_out = usable_spans(tokens, names[0], settings.old_rules)
    best_pieces(dev, names[1])  # only for its checks
    reader = start(settings, tokens, session, parent)  # this may download, so the checks come first
    if is_own := not settings.old_rules and not is_public(settings, dev):
        reader.allow_answers(spans)
    # Questions of the user's own that choose the checkpoint count as seen. So at most half of them do.
    chooses = settings.keep == "best" and is_own
    glove, some = reader.glove, dev[:: max(1 + chooses, math.ceil(len(dev) / CHECK_QUESTIONS))]
    if settings.squad:
        reader.note_as_seen(readings + some * chooses)
    sample = best_pieces(some)

    def evaluate() -> Check:
        scores = squad_score.score(some, texts(reader.answer(sample)))
        return {"score": scores["f1"], "summary": describe(scores), **scores}

    notes = ["No --squad was given, so this trains on the built-in generated task."] * (settings.squad is None)
    notes.append(f"{len(spans):,} examples to train on, {len(dev):,} to validate on")
    notes += [describe_left_out(tokens, spans, left_out)] if left_out else []
    words = f"frozen word vectors from {settings.glove or settings.start_from}" if glove else "word vectors of its own"
    notes.append(f"{reader.count_weights():,} parameters; {words}")
    examples = [(r.passage, r.question, r.answers, r.answer_start) for r in readings + dev]
    fingerprint = digest([*examples, glove and (len(glove.words), glove.vectors[::100].tobytes())])
    reader.train(reader.job(Inputs(tokens, reader.lexicon, glove), spans, evaluate), fingerprint, session, notes)
    return reader, left_out


def start(settings: Settings, tokens: Tokens, session: Session, parent: Path | None = None) -> Reader:
    """The reader before its first step. A run with a checkpoint does not need the run that it started from."""
    if parent:
        origin = session.folder if session.has_checkpoint else parent
        return Reader.open(origin, settings.glove, with_weights=not session.has_checkpoint).continued(settings, tokens)
    glove = load_glove(settings.glove)
    lexicon = Lexicon.learn(tokens, glove)
    reader = Reader(build(settings, lexicon), settings, lexicon, glove=glove)
    reader.run.vector_sample = vectors.sample(glove)
    if settings.old_rules and settings.squad and settings.keep == "best":  # its dev set chose the checkpoint
        reader.seen = Seen(is_complete=False)
    return reader
