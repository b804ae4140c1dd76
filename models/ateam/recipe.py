"""How an Attention Team is trained: its first weights, its batches, its loss and its schedules."""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

import nn
from data.batches import shuffled
from data.vocabulary import Vocabulary
from models.ateam.inputs import Inputs, Lexicon
from models.ateam.model import AttentionTeam, Batch
from models.training.plain import Check, Job, Optimisers
from nn.backend import host_rng, to_device
from nn.flat import FlatAdam

# Arguments for `make_job`. The defaults follow the paper, and these reach its scores in minutes.
FAST: dict[str, Any] = {
    "epochs": 12,
    "optimizer": "muon",
    "lr": 0.004,
    "decay": "linear",
    "dropout": 0.3,
    "anneal": 1.0,
    "word_dropout": 0.2,
}


def start_output_bias(model: AttentionTeam, inputs: Inputs) -> None:
    """Set the output bias to the log frequency of each answer. Otherwise the GRUs saturate while they learn it."""
    assert model.output.bias is not None
    counts = np.bincount(inputs.answers[inputs.answers >= 0], minlength=model.output.bias.size) + 0.1
    model.output.bias.data = to_device(np.log(counts / counts.sum()), np.float32)


def start_from_glove(model: AttentionTeam, lexicon: Lexicon, words: list[str], vectors: np.ndarray) -> None:
    """Put these words' vectors in the first columns of L. Training then changes them like any other weight."""
    for L in (part.weight for part in model.modules() if isinstance(part, nn.Embedding)):
        start = L.numpy()
        start[Vocabulary(lexicon.words).ids(words), : vectors.shape[1]] = vectors
        L.data = to_device(start)


def rename_answers(rows: np.ndarray, given: np.ndarray, wanted: np.ndarray, known: np.ndarray) -> np.ndarray:
    """For fine-tuning: the first rows of a new output layer, from the `rows` of the trained one.

    For each example, `given` is the old answer that the team gives, and `wanted` is the right new answer. A new
    answer starts as the mean row of what its examples are given. So "good" starts near "positive".
    `known` has each new answer's old row, or −1. If the team mostly gives these answers already, they keep their rows.
    """
    new_rows = np.zeros((len(known), *rows.shape[1:]))
    for answer in np.unique(wanted[wanted >= 0]):
        new_rows[answer] = rows[given[wanted == answer]].mean(0)
    if np.isin(given, known).mean() > 0.5:
        new_rows[known >= 0] = rows[known[known >= 0]]
    return new_rows


def make_job(
    model: AttentionTeam,
    inputs: Inputs,
    evaluate: Callable[[], Check],
    *,
    epochs: float = 8,
    batch_size: int | None = None,
    optimizer: str = "adam",  # or "muon"
    lr: float = 1e-3,
    decay: str = "halve",  # or "linear"
    dropout: float = 0.5,
    anneal: float = 0.7,  # after each epoch, the dropout rate is multiplied by this
    word_dropout: float = 0.0,
    seed: int = 0,
) -> Job:
    usable = np.flatnonzero(inputs.answers >= 0)  # the questions whose answer the model can give
    batch_size = batch_size or default_batch_size(len(usable))
    per_epoch = math.ceil(len(usable) / batch_size)
    steps = math.ceil(epochs * per_epoch)

    def batches(epoch: int) -> list[np.ndarray]:
        # Each batch is sorted by length, so that each thread which shares it gets similar lengths.
        drawn = [usable[batch] for batch in shuffled(len(usable), batch_size, seed, epoch)]
        return [batch[np.argsort(inputs.lengths[batch], kind="stable")] for batch in drawn]

    def loss(batch: np.ndarray, step: int) -> nn.Tensor:
        logits, _ = model(drop_words(inputs.batch(batch), word_dropout))  # `forward`, in model.py
        return nn.cross_entropy(logits, inputs.answers[batch])  # in nn/softmax.py

    def rate(step: int, checks: list[Check]) -> float:
        if decay == "linear":  # up over the first 3% of the steps, and down over the last 70%
            return lr * min((step + 1) / (0.03 * steps), 1, (steps - step) / (0.7 * steps))
        return halved_rate(lr, [check["score"] for check in checks])

    def anneal_dropout(step: int) -> None:
        model.dropout.p = dropout * min(anneal, 1) ** (step // per_epoch)

    return Job(
        model,
        muon_and_adam(model) if optimizer == "muon" else FlatAdam(model.parameters()),
        batches=batches,
        loss=loss,
        rate=rate,
        evaluate=evaluate,
        seed=seed,
        steps=steps,
        check_every=per_epoch,
        smallest_share=32,
        work=lambda batch: inputs.lengths[batch] + 0.5,  # about its number of words, and never 0
        is_stateless=type(model) is AttentionTeam,  # a subclass may keep anything from step to step
        before_step=anneal_dropout,
    )


def drop_words(batch: Batch, p: float) -> Batch:
    """Word dropout: a word outside the 1,000 most common becomes the unknown word, id 0, with probability p."""
    if not p:
        return batch
    dropped = (batch.words > 1000) & (host_rng().random(len(batch.words)) < p)
    return batch._replace(words=np.where(dropped, 0, batch.words))


def recurrent_weights(model: AttentionTeam) -> dict[str, nn.Tensor]:
    """The weights of the units and the leader, by name, whatever kind of unit a subclass has."""
    own = ((name, p) for name, p in model.named_parameters() if name.split(".")[0] not in model.NOT_RECURRENT)
    return {name: p for name, p in own if not name.endswith((".L.weight", ".W_I.weight"))}  # a unit's own embedding


def muon_and_adam(model: AttentionTeam) -> Optimisers:
    """Muon moves W and the units' matrices. Adam moves the rest, with weight decay on the output layer (AdamW).

    The word vectors get a quarter of the rate. At the full rate, they overfit the reviews.
    """
    tables = [part.weight for part in model.modules() if isinstance(part, nn.Embedding)]
    # A stack of biases has the shape of a matrix, so a bias is known by its name: b, b_f or bias, for example.
    weights = [
        p
        for name, p in recurrent_weights(model).items()
        if not re.search(r"\b(b_?\w?|b_\w+|\w*bias\w*)(\.\d+)*$", name)
    ]
    matrices = [model.W.weight, *(p for p in weights if p.ndim > 1 and p not in {*tables})]
    others = [p for p in model.parameters() if p not in {*matrices, *tables, model.output.weight}]
    return Optimisers(
        factors={"words": 0.25},
        words=nn.Adam(tables),
        muon=nn.Muon(matrices, weight_decay=0.1, momentum=0.9),
        adamw=nn.AdamW([model.output.weight], weight_decay=0.1),
        adam=FlatAdam(others),
    )


def halved_rate(first: float, scores: list[float]) -> float:
    """The paper's schedule: halve the rate after each epoch whose validation accuracy is not the best so far."""
    return first / 2 ** sum(score <= max(scores[:i]) for i, score in enumerate(scores) if i)


def default_batch_size(examples: int) -> int:
    """The power of two nearest √examples / 2, so that a small table also gets enough steps."""
    return min(256, max(8, 2 ** round(math.log2(examples) / 2 - 1)))
