"""Which runs make up each table: its settings, and what each row changes."""

from typing import Any, NamedTuple

from models.workshop.ateam.settings import Settings as Team
from models.workshop.fabir.settings import Settings as Reader


class Table(NamedTuple):
    settings: Any
    rows: dict[str, dict[str, Any]]


def _three_seeds(name: str, **changes: Any) -> dict[str, dict[str, Any]]:
    return {f"{name}, seed {seed}": changes | {"seed": seed} for seed in range(3)}


ABLATIONS: dict[str, dict[str, Any]] = {
    "no convolutional attention": {"conv_attention": False},
    "no column-wise attention": {"column_attention": False},
    "no reduction layer": {"reduction": False},
}

TABLES = {
    "teams": Table(
        Team(activation="tanh", lr=0.005, decay="linear", dropout=0.1, epochs=0.6),
        {
            "H 100, N 1": {"units": 1},
            **_three_seeds("H 100, N 2"),
            "H 100, N 5": {"units": 5},
            "H 100, N 10": {"units": 10},
            "H 10, N 1": {"hidden": 10, "units": 1},
            "H 10, N 10": {"hidden": 10, "units": 10},
            "H 1000, N 1": {"hidden": 1000, "units": 1},
            "H 100, N 2, VQA alone": {"task": "vqa"},
            "H 100, N 2, SST alone": {"task": "sst"},
        },
    ),
    "recipe": Table(
        Team(embed=100, hidden=50, anneal=0.4, epochs=2),
        {
            **_three_seeds("annealed dropout"),
            "no dropout": {"dropout": 0.0},
            "constant dropout": {"anneal": 1.0},
            "tanh": {"activation": "tanh"},
            "rate 0.01": {"lr": 0.01},
            "rate 0.0001": {"lr": 0.0001},
            "five units": {"units": 5},
        },
    ),
    "readers": Table(
        Reader(batch_size=16, lr=6e-4, epochs=0.08),  # at the default rate, so short a warm-up can stall a run
        {
            **_three_seeds("FABIR"),
            **ABLATIONS,
            "BiDAF": {"model": "bidaf"},
            "BiDAF, shorter": {"model": "bidaf", "epochs": 0.046},  # as long as FABIR's run takes, on two threads
        },
    ),
}
