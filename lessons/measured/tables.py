"""The tables of docs/results.md, as Markdown. The scores come first, since a narrow screen shows only a few columns."""

from collections.abc import Sequence
from statistics import mean

from lessons.measured import claims
from lessons.measured.runs import MODELS, in_words, scores, trained

_SQUAD = {"f1": "F1", "exact_match": "Exact match"}


def team_claims() -> str:
    return _verdicts(claims.TEAM)


def fabir_claims() -> str:
    return _verdicts(claims.FABIR)


def _verdicts(chosen: Sequence[claims.Claim | claims.Alike | claims.Attention | claims.Faster]) -> str:
    """A claim whose models have not been trained is left out."""
    return _markdown(["The claim", "Verdict", "Measured", "Published"], [row for c in chosen if (row := c.row())])


def table_1() -> str:
    rows = []
    for name in trained("table_1"):
        published = [f"{MODELS[name]['published'][task]:.2f}" for task in ("vqa", "sst")]
        rows.append([in_words(name), _mean(name, "vqa"), _mean(name, "sst"), *published, _minutes(name)])
    return _markdown(["Team", "VQA", "SST", "Published VQA", "Published SST", "Minutes"], rows)


def picture_runs() -> str:
    kinds = ["yes/no", "colour", "number", "other"]
    rows = []
    for name in trained("pictures"):
        by_kind = [f"{mean(run['by_kind'][kind] for run in MODELS[name]['runs']):.1f}" for kind in kinds]
        rows.append([name, _mean(name, "vqa"), *by_kind, _minutes(name)])
    return _markdown(["Run", "VQA", *map(str.capitalize, kinds), "Minutes"], rows)


def past_runs() -> str:
    return _models("past", sst="SST")


def reader_runs() -> str:
    return _models("readers", **_SQUAD)


def fabir_lengths() -> str:
    return _models("lengths", **_SQUAD)


def team_lengths() -> str:
    return _models("team_lengths", vqa="VQA", sst="SST")


def built_in_runs() -> str:
    return _models("built_in", sentiment="`sentiment`", shapes="`shapes`", shapes_hidden="Pictures hidden", f1="F1")


def _models(group: str, **headings: str) -> str:
    """One row for each model, with a column for each of these scores."""
    rows = [[name, *(_mean(name, score) for score in headings), _minutes(name)] for name in trained(group)]
    return _markdown(["Run", *headings.values(), "Minutes"], rows)


def _minutes(name: str) -> str:
    """Those of the run on the newest CPU."""
    run = max(MODELS[name]["runs"], key=lambda run: run["cpu"])
    return f"{run['minutes']} ({run['cpu']})"


def _mean(name: str, score: str) -> str:
    values = scores(name, score)
    spread = f" ({min(values):.1f} to {max(values):.1f})" if len(set(values)) > 1 else ""
    return f"{mean(values):.2f}{spread}" if values else ""


def _markdown(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
