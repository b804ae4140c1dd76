"""The shape of the project: who may import whom, and the names and flags that users may rely on."""

import ast
import re
import subprocess
import sys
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


def is_entry(module):
    """A model's `load`, a `__main__` and the forwarder of a released path import the workshop only when called."""
    forwards = "def __getattr__" in MODULES[module].read_text("utf-8") and inside(module, "models")
    return forwards or module in ("models.ateam", "models.fabir") or module.endswith(".__main__")


def reached(*modules):
    """All that these modules import, directly or through others, with the packages on the way."""
    found = list(modules)
    for module in found:
        names = {module.rpartition(".")[0]} | (set() if is_entry(module) else imports(module))
        found += [name for name in names if name in MODULES and name not in found]
    return found


def loaded_by(code):
    """Our modules that a fresh Python holds after it has run this code."""
    script = f"import sys\n{code}\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()) & MODULES.keys()


TEXTBOOK = [module for module in MODULES if inside(module, "models") and not inside(module, "models.workshop")]


def test_the_textbook_never_reaches_the_workshop():
    assert "models.fabir.recipe" in TEXTBOOK and "nn.tensor" in reached(*TEXTBOOK)
    assert not [module for module in reached(*TEXTBOOK) if inside(module, "models.workshop")]
    assert not [module for module in loaded_by(f"import {', '.join(TEXTBOOK)}") if inside(module, "models.workshop")]


@pytest.mark.parametrize("model", ["models.ateam", "models.fabir"])
def test_a_papers_model_stands_on_the_engine_and_its_own_blocks(model):
    assert [module for module in reached(f"{model}.model") if not inside(module, "nn", model)] == ["models"]


@pytest.mark.parametrize(("model", "other"), [("ateam", "fabir"), ("fabir", "ateam")])
def test_one_model_imports_nothing_of_the_other(model, other):
    own = [module for module in MODULES if inside(module, f"models.{model}", f"models.workshop.{model}")]
    assert not [module for module in reached(*own) if inside(module, f"models.{other}", f"models.workshop.{other}")]


def test_the_shared_parts_know_no_model():
    shared = [f"models.workshop.{path.stem}" for path in (ROOT / "models/workshop").glob("[a-z]*.py")]
    shared = [*(module for module in shared if module != "models.workshop.pack"), "models.training.plain"]
    assert not [module for module in reached(*shared) if inside(module, "models.ateam", "models.fabir")]
    assert not importers("lessons")


def test_mpi_is_known_to_one_file_and_its_one_caller():
    assert importers("mpi4py") == {"models.training.mpi"}
    assert importers("models.training.mpi") == {"models.workshop.commands"}


@pytest.mark.parametrize("name", ["train_team", "train_fabir"])
def test_an_example_is_one_page_and_needs_at_most_15_files_of_the_textbook(name):
    text = MODULES[f"lessons.examples.{name}"].read_text("utf-8")
    assert len(text.splitlines()) <= 80 and max(map(len, text.splitlines())) <= 88
    loaded = loaded_by("\n".join(["import lessons.examples", *re.findall(r"(?m)^(?:from|import) .*", text)]))
    files = [module for module in loaded if not inside(module, "nn", "data") and MODULES[module].stem != "__init__"]
    assert "models.training.plain" in files and len(files) <= 15
    assert not [module for module in loaded if inside(module, "models.workshop")]


def test_only_the_backend_names_cupy():
    assert importers("cupy") == {"nn.backend"}


def test_the_public_names():
    names = """
        Adam AdamW BatchNorm2d Conv2d Dropout Embedding Flatten GELU GRU LayerNorm Linear MaxPool2d Module Muon
        Parameter ReLU SGD Sequential Tensor attention avg_pool2d binary_cross_entropy_with_logits clip
        clip_grad_norm_ concatenate conv2d cos cross_entropy dropout embedding exp gelu gradcheck gru layer_norm
        linear load log log_softmax manual_seed max_pool2d mse_loss no_grad record relu save sigmoid sin softmax sqrt
        stack tanh use where xp
    """
    assert sorted(nn.__all__) == names.split()
    assert callable(nn.abs)  # not in __all__, so that `from nn import *` keeps the built-in
    assert sorted(lessons.__all__) == ["Exercise", "check", "check_engine", "show", "solution"]


# Add a new flag here. Never take one away: it is public. A switch, marked ±, also has a form with --no-.
COMMON = "device json"
TRAINING = f"{COMMON} out resume max-steps epochs batch-size seed lr decay preset dropout glove optimizer keep"
TRAINING += " word-dropout"
TEAM_DATA = "sst vqa csv babi babi-data features ±hide-pictures ±only-pictured"
TEAM_DATA += " text-column label-column image-column split-column sheet ±header"
TEAM = f"""{TRAINING} {TEAM_DATA} task units hidden embed activation output max-words max-answers anneal ±dense-adam
    extra units-from"""
FLAGS = {
    "models.ateam": {
        "train": f"{TEAM} from",
        "eval": f"{COMMON} {TEAM_DATA} split predictions report",
        "ask": f"{COMMON} image weights",
        "features": f"{COMMON} out encoder weights",
        "sweep": f"{TEAM} table1 seeds apart",
        "analyse": f"{COMMON} {TEAM_DATA} out split",
    },
    "models.fabir": {
        "train": f"""{TRAINING} squad model ±conv-attention ±column-attention ±reduction kernel-height kernel-width
            ±identity-start ±rescale-attention-twice warmup clip from ±windows cooldown""",
        "eval": f"{COMMON} squad glove predictions report",
        "ask": f"{COMMON} passage glove plot",
        "score": COMMON,
    },
    "models.claims": {
        "teams": f"{COMMON} sst vqa budget out",
        "recipe": f"{COMMON} sst vqa budget out",
        "readers": f"{COMMON} squad glove budget out",
        "speed": f"{COMMON} squad glove budget",
    },
    "lessons": {
        "copy": "only solutions no-solutions private colab",
        "engine": "take",
        "grade": "checks out timeout lessons gradebook feedback roster jobs memory",
        "site": "",
        "build": "force",
    },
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
