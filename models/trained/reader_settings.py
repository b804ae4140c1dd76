"""The settings of a FABIR run. The defaults are a short run with Adam."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field
from pydantic.dataclasses import dataclass

from data.errors import InputError
from models.fabir.config import Config
from models.fabir.recipe import FAST
from models.trained.settings import STRICT, Amount, Chance, Count, Epochs, ModelSettings, flag, setting

PRESETS: dict[str, dict] = {
    "fast": FAST | {"keep": "last"},
    "paper": {
        "epochs": 54,
        "batch_size": 75,
        "lr": 0.5 * 100**-0.5 * 4000**-0.5,
        "warmup": 4000,
        "decay": "inverse-sqrt",
        "clip": 0.0,
        "dropout": 1.0,
        "identity_start": False,
    },
}
_ABLATIONS = ("conv_attention", "column_attention", "reduction")
_FABIR_ONLY = (*_ABLATIONS, "kernel_height", "kernel_width", "rescale_attention_twice")


def _odd(size: int) -> int:
    if size % 2 == 0:
        raise ValueError("it needs an odd number, so that the kernel has a centre")
    return size


Odd = Annotated[int, Field(ge=1, lt=100), AfterValidator(_odd)]


@dataclass(frozen=True, kw_only=True, config=STRICT)
class Settings(ModelSettings):
    MODEL, PRESETS = "fabir", PRESETS
    FINE_TUNING = {"lr": 2e-4, "batch_size": 16, "keep": "last"}
    INHERITED = ("model", "glove", *_ABLATIONS, "kernel_height", "kernel_width")

    squad: Sequence[str] | None = setting(None, "SQuAD 1.1's train file and dev file", "FILE", path="data", nargs="*")
    glove: str | None = setting(None, "frozen word vectors", "FILE", path="data", nargs="?")

    preset: Literal["default", "fast", "paper"] = setting("default", "fast is the best; paper is the published recipe")
    model: Literal["fabir", "bidaf"] = setting("fabir", "bidaf is the recurrent reader to compare it with")
    conv_attention: bool = setting(True, "convolve the attention scores")
    column_attention: bool = setting(True, "normalise cross-attention over the passage, not the question")
    reduction: bool = setting(True, "use the reduction layer, not a plain map and a fourth processing layer")
    kernel_height: Odd = setting(1, "the attention kernel's size along the queries; above 1 is slow")
    kernel_width: Odd = setting(5, "the attention kernel's size along the keys")
    identity_start: bool = setting(True, "start as plain attention that matches equal words")
    rescale_attention_twice: bool = setting(False, "divide by the keep rate again, as the authors' code does")

    epochs: Epochs = setting(2, "passes over the data", may_change=True)
    batch_size: Count = setting(32, "examples in a step", "N")
    windows: bool = setting(False, "train at first on a part of each passage, with more examples in a step")
    optimizer: Literal["adam", "muon"] = setting("adam", "muon moves the large matrices, and Adam the rest")
    lr: Amount = setting(1.2e-3, "the highest learning rate")
    warmup: Count | None = setting(None, "steps to reach it (default: a fifth of the run, at most 400)")
    decay: Literal["linear", "inverse-sqrt"] = setting("linear", "to 0 over --cooldown, or as 1/sqrt(step)")
    cooldown: Annotated[float, Field(ge=0.01, le=1.001)] = setting(0.4, "the part of the run in which the rate falls")
    clip: Amount = setting(5.0, "the largest norm of the gradient; 0 for no limit")
    dropout: Annotated[float, Field(ge=0, lt=4)] = setting(0.0, "a multiple of the published rates: 1 gives them")
    word_dropout: Chance = setting(0.0, "after the first epoch, the chance that a rare word becomes unknown", "P")

    @classmethod
    def new(cls, chosen: Mapping[str, Any]) -> Self:
        """With the fast preset, BiDAF learns best at a higher rate than FABIR."""
        is_fast_bidaf = chosen.get("model") == "bidaf" and chosen.get("preset") == "fast"
        return super().new({"lr": 0.006, **chosen} if is_fast_bidaf else chosen)

    def check(self, flags: dict[str, Any]) -> None:
        """Refuse a flag that was given and would do nothing."""
        if self.windows and self.epochs > 100_000:  # the schedule counts the steps of every epoch before it starts
            raise InputError(f"--epochs {self.epochs:g}: with windows, the limit is 100,000")
        for name, value in flags.items():
            if self.model == "bidaf" and (name in _FABIR_ONLY or (name, value) == ("preset", "paper")):
                typed = flag(name if value else f"no_{name}") if isinstance(value, bool) else f"{flag(name)} {value}"
                raise InputError(f"{typed} is for FABIR only, and this run has --model bidaf; leave it out")

    def largest_array(self, vocabulary: Mapping[str, Any]) -> int:
        return vocabulary.get("glove_width") or 0  # no other size comes from a number that could be edited

    def config(self) -> Config:
        return Config(
            dropout=self.dropout,
            identity_start=self.identity_start,
            kernel=(self.kernel_height, self.kernel_width),
            rescale_attention_twice=self.rescale_attention_twice,
            conv_attention=self.conv_attention,
            column_attention=self.column_attention,
            reduction=self.reduction,
        )
