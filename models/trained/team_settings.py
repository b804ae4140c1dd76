"""The settings of an Attention Team run."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field
from pydantic.dataclasses import dataclass

from data.errors import InputError
from models.ateam.recipe import FAST
from models.extras.teams import TEAMS
from models.trained.settings import STRICT, Amount, Chance, Count, Epochs, ModelSettings, flag, setting

_STEADY = {"activation": "tanh", "decay": "linear", "anneal": 1.0}
PRESETS: dict[str, dict] = {
    "fast": FAST | {"embed": 100, "hidden": 160, "activation": "tanh", "keep": "last"},
    "paper": {"activation": "tanh", "output": "vocabulary", "dense_adam": True, "decay": "halve"},
    # With the defaults, training ends before the model has learnt to use the pictures.
    "pictures": _STEADY | {"lr": 0.004, "dropout": 0.3, "epochs": 12},
    "tuned": _STEADY | {"embed": 100, "lr": 0.006, "dropout": 0.25, "epochs": 5},
}
TASKS = ("sst", "vqa", "csv", "babi")  # the settings that name a task
COLUMNS = ("text_column", "label_column", "image_column", "split_column")
TABLE = (*COLUMNS, "sheet", "header")  # those that say how to read a table
DATA = (*TASKS, *TABLE, "babi_data", "features", "hide_pictures", "only_pictured", "allow_missing_pictures")
EXTRAS = [name for name in TEAMS if name]


def _known_extra(name: str) -> str:
    if name not in EXTRAS and not re.fullmatch(r"\w[\w.]*:\w+", name):
        raise ValueError(f"name your own class as my_team:MyTeam, or choose one of {', '.join(EXTRAS)}")
    return name


Extra = Annotated[str, AfterValidator(_known_extra)]
Babi = Annotated[int, Field(ge=1, le=20)]
Preset = Literal["default", "fast", "paper", "pictures", "tuned"]


@dataclass(frozen=True, kw_only=True, config=STRICT)
class Settings(ModelSettings):
    MODEL, PRESETS = "ateam", PRESETS
    FINE_TUNING = {"lr": 5e-4, "decay": "linear", "dropout": 0.25, "anneal": 1.0, "keep": "last"}
    INHERITED = ("units", "hidden", "embed", "activation", "extra", "extra_logits")

    sst: str | None = setting(None, "the sentiment treebank", "ZIP_OR_DIR", path="data", nargs="?")
    vqa: str | None = setting(None, "VQA's questions and annotations", "DIR", path="data", nargs="?")
    csv: Sequence[str] = setting((), "a table: CSV, TSV, Excel, JSON or Parquet", "FILE", path="data", nargs="repeated")
    text_column: str | None = setting(None, "the table's column of texts or questions", "NAME", may_change=True)
    label_column: str | None = setting(None, "its column of labels or answers", "NAME", may_change=True)
    image_column: str | None = setting(None, "its column of the pictures' names", "NAME", may_change=True)
    split_column: str | None = setting(None, "its column of train, validation or test", "NAME", may_change=True)
    sheet: str | None = setting(None, "the sheet, if a workbook has several tables", "NAME", may_change=True)
    header: bool = setting(True, "whether the table has a header; without one, its columns are 1, 2 and so on")
    babi: Sequence[Babi] = setting((), "bAbI tasks, by number", "N", nargs="+")
    babi_data: str | None = setting(None, "bAbI's archive or folder; else it is downloaded", "FILE", path="data")
    features: str | None = setting(None, "the pictures, from the features command", "FILE", path="data")
    hide_pictures: bool = setting(False, "use the zero vector for every picture")
    only_pictured: bool = setting(False, "leave out the questions whose picture is not in --features")
    allow_missing_pictures: bool = setting(False, "give those questions the zero vector")
    task: str | None = setting(None, "train on this one of the tasks alone, such as shapes", "NAME")

    preset: Preset = setting("default", "fast is the best; paper sets all that the paper states")
    units: Count = setting(2, "GRUs in the team; 1 is the baseline, with no leader", "N")
    hidden: Count = setting(100, "the width of a unit's state", "H")
    embed: Count = setting(300, "the width of a word vector", "D")
    activation: Literal["relu", "tanh"] = setting("relu", "f in o = f(W m + b)")
    output: Literal["answers", "vocabulary"] = setting("answers", "choose among the answers seen, or all words too")
    max_words: Count | None = setting(None, "keep only the N commonest words", "N")
    max_answers: Count | None = setting(None, "keep only the N commonest answers", "N")
    glove: str | None = setting(None, "start the word vectors from GloVe", "FILE", path="start", nargs="?")
    extra: Extra | None = setting(None, f"your own subclass, as my_team:MyTeam, or one of {', '.join(EXTRAS)}", "TEAM")
    units_from: Sequence[str] = setting((), "for --extra pretrained: one-unit runs", "RUN", path="start", nargs="+")
    freeze: bool = setting(False, "with --from: keep that team as it is, and train only how it sees a picture")

    epochs: Epochs = setting(8, "passes over the data", may_change=True)
    batch_size: Count | None = setting(None, "default: from 8 to 256, by the size of the data", "N")
    optimizer: Literal["adam", "muon"] = setting("adam", "muon moves the hidden matrices, and Adam the rest")
    lr: Amount = setting(1e-3, "the highest learning rate")
    decay: Literal["halve", "linear"] = setting("halve", "of the learning rate; with a table the default is linear")
    dropout: Chance = setting(0.5, "the dropout rate in the first epoch", "P")
    anneal: Annotated[float, Field(ge=0, le=1.000001)] = setting(0.7, "each epoch multiplies the dropout rate by this")
    word_dropout: Chance = setting(0.0, "the chance that a rare word becomes unknown", "P")
    dense_adam: bool = setting(False, "update every word vector at every step, not only those used")

    extra_logits: Sequence[float] = ()  # no flag: what the user's class computed when the run began; see own_team.py

    @classmethod
    def new(cls, chosen: Mapping[str, Any]) -> Self:
        """On a table, the defaults need no scores during training. So no rows must be set aside to give them."""
        preset = chosen.get("preset", "pictures" if chosen.get("features") else "default")
        defaults = {"keep": "last", "decay": "linear"} if chosen.get("csv") else {}
        return cls(**{**defaults, **PRESETS.get(preset, {}), "preset": preset, **chosen})

    def for_fine_tuning(self, chosen: Mapping[str, Any]) -> Self:
        """A plain team that has never seen a picture may be given the gate."""
        gains_gate = chosen.get("extra") == "gate" and not (self.extra or self.features or self.is_built_in())
        return ModelSettings.for_fine_tuning(replace(self, extra="gate") if gains_gate else self, chosen)

    def check(self) -> None:
        """Refuse settings that cannot work. The limits are far above the paper's largest, of 12 million weights."""
        N, H, D, extra = self.units, self.hidden, self.embed, self.extra
        if N > 1000 or D > 20_000 or 3 * N * H * (D + H) > 5e8:
            limits = "the limits are 1,000 units, an embedding of 20,000, and 500 million weights in the units"
            raise InputError(f"--units {N} --hidden {H} --embed {D} is too large: {limits}")
        if sum(map(bool, (self.start_from, self.glove, self.units_from))) > 1:
            raise InputError("--from, --glove and --units-from each give the first word vectors: keep only one of them")
        if not self.csv and (names := [name for name in TABLE if self.is_set(name)]):
            raise InputError(f"{flag(names[0] if self.header else 'no_header')} is about a table: add --csv FILE")
        if N == 1 and extra in set(EXTRAS) - {"convolution", "cnn"}:
            raise InputError(f"--extra {extra} needs several units and their leader: give --units 2 or more")
        if extra == "sliced-embedding" and D < N:
            raise InputError(f"--extra {extra}: --embed {D} cannot be cut into {N} slices")
        if extra == "pretrained" and len(self.units_from) != N and not self.start_from:
            raise InputError(f"--extra {extra}: --units {N} needs --units-from with {N} runs, one for each unit")
        if extra != "pretrained" and self.units_from:
            raise InputError("--units-from needs --extra pretrained")
        if self.freeze and not (self.start_from and self.features and not self.hide_pictures):
            raise InputError("--freeze trains only the weights that read a picture: it needs --from and --features")
        if extra == "cnn" and not self.is_built_in():
            raise InputError("--extra cnn reads only the built-in shapes: leave out the data flags, or use --features")
        if extra == "cnn" and (self.hide_pictures or self.task == "sentiment"):
            raise InputError("--extra cnn learns from the pictures, and this run would see none")

    def is_set(self, name: str) -> bool:
        return getattr(self, name) != getattr(Settings, name)

    def is_built_in(self) -> bool:
        return not any(getattr(self, name) for name in TASKS)

    def uses_scores(self) -> bool:
        """Whether scores steer the training: they choose the checkpoint, or lower the rate."""
        return self.keep == "best" or self.decay == "halve"

    def chose_on_held_out_rows(self) -> bool:
        """Only an old run has let a table's held-out rows choose its checkpoint."""
        return bool(self.old_rules and self.csv) and self.keep == "best"

    def largest_array(self, vocabulary: Mapping[str, Any]) -> int:
        N, H, D = self.units, self.hidden, self.embed
        words, answers, pixels = (len(vocabulary.get(name) or ()) for name in ("words", "answers", "image_mean"))
        return max(N * H, H * H, D * H, answers * H, words * D, pixels)
