"""A small padded batch, and models to read it."""

import numpy as np

import nn
from data.batches import pad
from models.fabir.config import Config
from models.fabir.embedding import Spellings
from models.fabir.model import Batch, Fabir
from models.fabir.spans import span_loss

WORDS, CHARACTERS, GLOVE = 7, 11, 6

_rng = np.random.default_rng(0)
SPELLINGS = [_rng.integers(1, CHARACTERS, size) for size in (1, 1, 2, 3, 4, 5, 6, 6, 9, 12)]
ROWS = np.array([0, 2, 1, 0, 3, 0, 1, 6, 0, 2])
VECTORS = _rng.standard_normal((len(ROWS), GLOVE)) * (ROWS == 0)[:, None]
PASSAGES = [_rng.integers(len(ROWS), size=n) for n in (13, 7, 2)]
QUESTIONS = [_rng.integers(len(ROWS), size=m) for m in (3, 6, 1)]
STARTS, ENDS = np.array([4, 6, 0]), np.array([9, 6, 1])  # a long answer, the last real token, and a whole passage


def batch(examples=(0, 1, 2), glove=True, cut=5):
    """`cut` is where the spellings are split into two groups."""
    passage, passage_mask = pad([PASSAGES[i] for i in examples])
    question, question_mask = pad([QUESTIONS[i] for i in examples])
    groups = [pad(SPELLINGS[:cut])[0], pad(SPELLINGS[cut:])[0]]
    spellings = Spellings(ROWS, VECTORS, groups) if glove else Spellings(np.maximum(ROWS, 1), None, groups)
    return Batch(spellings, passage, question, passage_mask, question_mask)


def model(glove=True, **config):
    nn.manual_seed(0)
    return Fabir(WORDS, CHARACTERS, GLOVE if glove else None, Config(**config))


def loss(model, batch):
    return span_loss(model(batch), STARTS, ENDS, batch.passage_mask)
