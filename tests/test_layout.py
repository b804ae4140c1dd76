"""The shape of the project: who may import whom, and the names and flags that users may rely on."""

import ast
import re
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import lessons
import nn
from tests.models.commands import commands_of

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {"nn": set(), "data": set(), "models": {"nn", "data"}, "lessons": {"nn", "data", "models"}}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in MAY_IMPORT
    for path in (ROOT / package).rglob("*.py")
}


@cache
def imports(module):
    """Wherever they stand: inside a function, or under TYPE_CHECKING, too."""
    found = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            found |= {name if name in MODULES else node.module for name in names}
    return found


def inside(module, *packages):
    return any(f"{module}.".startswith(f"{package}.") for package in packages)


def importers(*packages):
    """The modules outside these packages that import from them."""
    outside = (module for module in MODULES if not inside(module, *packages))
    return {module for module in outside if any(inside(name, *packages) for name in imports(module))}


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_run_one_way(package):
    barred = {*MAY_IMPORT, "tests", "torch", "pickle"} - MAY_IMPORT[package] - {package}
    assert not [module for module in importers(*barred) if inside(module, package)]


def test_there_is_no_cycle():
    TopologicalSorter({module: imports(module) for module in MODULES}).prepare()  # its error names the cycle


def test_only_the_commands_and_their_loaders_import_the_extras():
    allowed = {"ateam.ask", "ateam.tasks", "ateam.team", "fabir.plots", "fabir.reader"}
    assert importers("models.extras") == {f"models.{name}" for name in allowed}


@pytest.mark.parametrize("model", ["models.ateam", "models.fabir"])
def test_a_papers_model_stands_on_the_engine_and_its_own_blocks(model):
    reached = [f"{model}.model"]
    for module in reached:
        reached += [name for name in imports(module) if name in MODULES and name not in reached]
    assert "nn.tensor" in reached and not [module for module in reached if not inside(module, "nn", model)]


def test_the_shared_parts_know_no_model_and_the_models_not_each_other():
    assert not [m for m in importers("models.ateam") if inside(m, "models.training", "models.vision", "models.fabir")]
    assert not [m for m in importers("models.fabir") if inside(m, "models.training", "models.vision", "models.ateam")]
    assert not importers("models.claims") and not importers("lessons")


def test_only_the_backend_names_cupy():
    assert importers("cupy") == {"nn.backend"}


def test_the_public_names():
    names = """
        Adam Conv2d Dropout Embedding GRU LayerNorm Linear Module Muon Tensor attention clip_grad_norm_ concatenate
        conv2d cross_entropy dropout embedding exp gradcheck gru layer_norm linear log log_softmax manual_seed no_grad
        record relu sigmoid softmax stack tanh use xp
    """
    assert sorted(nn.__all__) == names.split()
    assert sorted(lessons.__all__) == ["Exercise", "check", "show"]


# Add a new flag here. Never take one away: it is public. A switch, marked ±, also has a form with --no-.
COMMON = "device json"
TRAINING = f"{COMMON} out resume max-steps epochs batch-size seed lr decay preset dropout glove"
TEAM_DATA = "sst vqa csv babi babi-data features ±hide-pictures ±only-pictured"
TEAM = f"""{TRAINING} {TEAM_DATA} task units hidden embed activation output max-words max-answers anneal ±dense-adam
    extra units-from"""
FLAGS = {
    "models.ateam": {
        "train": TEAM,
        "eval": f"{COMMON} {TEAM_DATA} split predictions",
        "ask": f"{COMMON} image weights",
        "features": f"{COMMON} out encoder weights",
        "sweep": f"{TEAM} table1 seeds apart",
        "analyse": f"{COMMON} {TEAM_DATA} out split",
    },
    "models.fabir": {
        "train": f"""{TRAINING} squad model ±conv-attention ±column-attention ±reduction kernel-height kernel-width
            ±identity-start ±rescale-attention-twice warmup clip""",
        "eval": f"{COMMON} squad glove predictions",
        "ask": f"{COMMON} passage glove plot",
        "score": COMMON,
    },
    "models.claims": {
        "teams": f"{COMMON} sst vqa budget out",
        "recipe": f"{COMMON} sst vqa budget out",
        "readers": f"{COMMON} squad glove budget out",
        "speed": f"{COMMON} squad glove budget",
    },
    "lessons": {"copy": "solutions", "grade": "checks out timeout", "build": "force"},
}


def test_every_program_is_listed():
    assert {module.removesuffix(".__main__") for module in MODULES if module.endswith(".__main__")} == FLAGS.keys()


@pytest.mark.parametrize("program", FLAGS)
def test_the_public_commands_and_flags(program):
    parsers = commands_of(program)
    assert parsers.keys() == FLAGS[program].keys()
    for command, parser in parsers.items():
        listed = re.sub(r"±(\S+)", r"\1 no-\1", FLAGS[program][command]).split()
        assert parser._option_string_actions.keys() == {"-h", "--help", *(f"--{name}" for name in listed)}, command
        assert parser.format_help()  # a stray % in a flag's help would raise
