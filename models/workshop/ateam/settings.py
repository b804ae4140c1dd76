"""The settings of an Attention Team run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from data.errors import InputError
from data.files import from_system
from data.table.columns import OWN_NAMES, Layout
from models.ateam.recipe import FAST
from models.extras.teams import TEAMS
from models.workshop.settings import (
    COUNT,
    FILE,
    FILE_OR_DOWNLOAD,
    OPTIONAL_PATH,
    ModelSettings,
    absolute,
    flag,
    keep_setting,
    number,
    rules_setting,
    setting,
    start_from_setting,
)

PRESETS: dict[str, dict] = {
    "fast": FAST | {"embed": 100, "hidden": 160, "activation": "tanh", "keep": "last"},
    "paper": {"activation": "tanh", "output": "vocabulary", "dense_adam": True},
    # With the defaults, training ends before the model has learnt to use the pictures.
    "pictures": {"activation": "tanh", "lr": 0.004, "decay": "linear", "dropout": 0.3, "anneal": 1.0, "epochs": 12},
    "tuned": {
        "embed": 100,
        "activation": "tanh",
        "lr": 0.006,
        "decay": "linear",
        "dropout": 0.25,
        "anneal": 1.0,
        "epochs": 5,
    },
}
TASKS = ("sst", "vqa", "csv", "babi")  # the flags that name a task
TABLE = (*(f"{role}_column" for role in OWN_NAMES), "sheet", "header")  # the flags that say how to read --csv
DATA = (*TASKS, *TABLE, "babi_data", "features", "hide_pictures", "only_pictured")
EXTRAS = [name for name in TEAMS if name]


@dataclass(frozen=True)
class Settings(ModelSettings):
    MODEL, PRESETS = "ateam", PRESETS
    FINE_TUNING = {"lr": 5e-4, "decay": "linear", "dropout": 0.25, "anneal": 1.0, "keep": "last"}
    INHERITED = ("units", "hidden", "embed", "activation", "extra")

    sst: str | None = setting(
        None, "the sentiment treebank; without a path it is downloaded", metavar="ZIP_OR_DIR", **FILE_OR_DOWNLOAD
    )
    vqa: str | None = setting(
        None, "VQA's questions and annotations; without a path they are downloaded", metavar="DIR", **FILE_OR_DOWNLOAD
    )
    csv: Sequence[str] = setting(
        (),
        "a table: CSV, TSV, Excel, JSON lines or Parquet; repeat it for more",
        action="append",
        metavar="FILE",
        **FILE,
    )
    text_column: str | None = setting(None, "the table's column of texts or questions", metavar="NAME")
    label_column: str | None = setting(None, "its column of labels or answers", metavar="NAME")
    image_column: str | None = setting(None, "its column of the pictures' names", metavar="NAME")
    split_column: str | None = setting(None, "its column that says train, validation or test", metavar="NAME")
    sheet: str | None = setting(None, "the sheet, if a workbook has several tables", metavar="NAME")
    header: bool = setting(True, "whether the table has a header; without one, its columns are 1, 2 and so on")
    babi: Sequence[int] = setting((), "bAbI tasks, by number", type=number(int, 1, 21), nargs="+", metavar="N")
    babi_data: str | None = setting(
        None, "bAbI's archive or folder; without it, it is downloaded", metavar="FILE", **FILE
    )
    features: str | None = setting(None, "the pictures, from the features command", metavar="FILE", **FILE)
    hide_pictures: bool = setting(False, "use the zero vector for every picture")
    only_pictured: bool = setting(False, "leave out the questions whose picture is not in --features")
    task: str | None = setting(None, "train on this one of the tasks alone, such as shapes", metavar="NAME")

    preset: str = setting(
        "default",
        "fast is the best on SST and VQA; tuned is the best with Adam; paper sets all that the paper states;"
        " with --features, pictures takes the place of the default",
        choices=["default", *PRESETS],
    )
    start_from: str | None = start_from_setting()
    units: int = setting(2, "GRUs in the team; 1 is the baseline, with no leader", type=COUNT, metavar="N")
    hidden: int = setting(100, "the width of a unit's state", type=COUNT, metavar="H")
    embed: int = setting(300, "the width of a word vector", type=COUNT, metavar="D")
    activation: str = setting("relu", "f in o = f(W m + b)", choices=["relu", "tanh"])
    output: str = setting(
        "answers", "choose among the answers seen, or among all words too", choices=["answers", "vocabulary"]
    )
    max_words: int | None = setting(None, "keep only the N commonest words", type=COUNT, metavar="N")
    max_answers: int | None = setting(None, "keep only the N commonest answers", type=COUNT, metavar="N")
    glove: str | None = setting(
        None, "start the word vectors from GloVe; without a path it is downloaded", metavar="FILE", **OPTIONAL_PATH
    )
    extra: str | None = setting(None, "one piece of the paper's future work; see docs/models.md", choices=EXTRAS)
    units_from: Sequence[str] = setting(
        (), "for --extra pretrained: a one-unit run for each unit", type=absolute, nargs="+", metavar="RUN"
    )

    epochs: float = setting(8, "passes over the data", type=number(float, 1e-6), may_change=True)
    batch_size: int | None = setting(None, "default: from 8 to 256, by the size of the data", type=COUNT, metavar="N")
    optimizer: str = setting("adam", "muon moves the hidden matrices, and Adam the rest", choices=["adam", "muon"])
    lr: float = setting(1e-3, "the highest learning rate", type=number(float, 0))
    decay: str = setting(
        "halve",
        "halve the rate after an epoch without progress, or lower it linearly to 0 over the last 70%%",
        choices=["halve", "linear"],
    )
    dropout: float = setting(0.5, "the dropout rate in the first epoch", type=number(float, 0, 1), metavar="P")
    anneal: float = setting(0.7, "each epoch multiplies the dropout rate by this", type=number(float, 0, 1.000001))
    word_dropout: float = setting(0.0, "the chance that a rare word becomes unknown", type=number(float, 0, 1))
    dense_adam: bool = setting(False, "update every word vector at every step, not only those used")
    keep: str = keep_setting()
    seed: int = setting(0, "fixes the initial weights, the batches and dropout", type=number(int, 0, 2**32))
    rules: int = rules_setting()

    @staticmethod
    def default_preset(flags: Mapping[str, Any]) -> str:
        return "pictures" if flags.get("features") else "default"

    def check(self) -> None:
        """Refuse a team that cannot be built. The limits are far above the paper's largest, of 12 million weights."""
        N, H, D = self.units, self.hidden, self.embed
        if N > 1000 or D > 20_000 or 3 * N * H * (D + H) > 5e8:
            limits = "the limits are 1,000 units, an embedding of 20,000, and 500 million weights in the units"
            raise InputError(f"--units {N} --hidden {H} --embed {D} is too large: {limits}")
        if self.start_from and (self.glove or self.units_from):
            raise InputError("--from gives the first weights: leave out --glove and --units-from")
        if not self.csv and (names := [name for name in TABLE if getattr(self, name) != getattr(Settings, name)]):
            raise InputError(f"{flag(names[0] if self.header else 'no_header')} is about a table: add --csv FILE")
        extra, units = self.extra, self.units
        if units == 1 and extra not in (None, "convolution", "cnn"):
            raise InputError(f"--extra {extra} needs several units and their leader: give --units 2 or more")
        if extra == "sliced-embedding" and self.embed < units:
            raise InputError(f"--extra {extra}: --embed {self.embed} cannot be cut into {units} slices")
        if extra == "pretrained" and len(self.units_from) != units and not self.start_from:
            raise InputError(
                f"--extra {extra}: --units {units} needs --units-from with {units} runs, one for each unit"
            )
        if extra == "pretrained" and self.glove:
            raise InputError("--extra pretrained takes its word vectors from --units-from: leave out --glove")
        if extra != "pretrained" and self.units_from:
            raise InputError("--units-from needs --extra pretrained")
        if extra == "cnn" and not self.is_built_in():
            raise InputError("--extra cnn reads only the built-in shapes: leave out the data flags, or use --features")
        if extra == "cnn" and (self.hide_pictures or self.task == "sentiment"):
            raise InputError("--extra cnn learns from the pictures, and this run would see none")

    def layout(self) -> Layout:
        named = {role: from_system(name) for role in OWN_NAMES if (name := getattr(self, f"{role}_column"))}
        return Layout(named, sheet=self.sheet and from_system(self.sheet), header=self.header, rules=self.rules)

    def is_built_in(self) -> bool:
        return not any(getattr(self, name) for name in TASKS)

    def without_tasks(self) -> "Settings":
        return replace(self, task=None, **{name: getattr(Settings, name) for name in TASKS})

    def largest_array(self, vocabulary: Mapping[str, Any]) -> int:
        N, H, D = self.units, self.hidden, self.embed
        words, answers, pixels = (len(vocabulary.get(name) or ()) for name in ("words", "answers", "image_mean"))
        return max(N * H, H * H, D * H, answers * H, words * D, pixels)

    def unread(self) -> set[str]:
        return {"features"} if self.hide_pictures and not self.only_pictured else set()
