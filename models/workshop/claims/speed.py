"""How long FABIR, its ablations and BiDAF take. They take turns, so a change in the machine affects all of them."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import nn
from data.examples import Reading
from models.fabir.inputs import Inputs, Tokens, training_spans
from models.trained.reader import build
from models.training.step import take_step
from models.workshop.claims.tables import ABLATIONS
from models.workshop.fabir.settings import Settings
from models.workshop.fabir.train import start
from nn.backend import to_host

_READERS = {"FABIR": {}, **ABLATIONS, "BiDAF": {"model": "bidaf"}}
_TURNS = 20


def measure(settings: Settings, train: list[Reading], dev: list[Reading], budget: float) -> dict[str, dict[str, Any]]:
    """Each turn is a step and a small share of the dev set. Their times are scaled up to an epoch and to all of it."""
    tokens = Tokens(train)
    fabir = start(settings, tokens, Path())
    inputs, (spans, _) = Inputs(tokens, fabir.lexicon, fabir.glove), training_spans(tokens)
    readers = {
        name: replace(fabir, model=build(replace(settings, **change), fabir.lexicon))
        for name, change in _READERS.items()
    }
    jobs = {name: reader.job(inputs, spans, dict) for name, reader in readers.items()}
    batches = jobs["FABIR"].batches(0)
    turns = min(len(batches), len(dev), max(1, round(_TURNS * budget)))
    by_length = sorted(dev, key=lambda reading: len(reading.passage))  # as evaluation batches them
    firsts = [round((turn + 0.5) * len(dev) / turns) - 16 for turn in range(turns)]
    shares = [readers["FABIR"].prepare(by_length[max(0, first) : first + 32]) for first in firsts]

    training, answering = dict.fromkeys(readers, 0.0), dict.fromkeys(readers, 0.0)
    for name in readers:  # the first step also claims the memory
        take_step(jobs[name], batches[0], 0, [])
    for batch, share in zip(batches, shares):
        for name, reader in readers.items():
            reader.model.train()
            training[name] += _seconds(partial(take_step, jobs[name], batch, 0, []))
            reader.model.eval()
            answering[name] += _seconds(partial(reader.answer, share))
    answered = sum(len(share.tokens.readings) for share in shares)
    return {
        name: {
            "parameters": sum(p.size for p in reader.model.parameters()),
            "minutes for an epoch": training[name] / turns * len(batches) / 60,
            "seconds for the dev set": answering[name] / answered * len(dev),
        }
        for name, reader in readers.items()
    }


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    to_host(nn.xp.zeros(1))  # waits for a GPU to finish
    return time.perf_counter() - start
