"""The shape of models/: who may import whom, and the flags that users may rely on."""

import re
import subprocess
import sys

import pytest

from tests.models.commands import commands_of
from tests.test_layout import MODULES, ROOT, importers, imports, inside

ORDER = [["training"], ["ateam", "fabir"], ["extras", "vision"], ["trained"], ["shipped"], ["workshop"]]
LEVELS = {f"models.{folder}": level for level, folders in enumerate(ORDER) for folder in folders}
ENTRIES = {"models.ateam", "models.fabir", "models.ateam.__main__", "models.fabir.__main__"}  # `load`, and the programs


def folder_of(module):
    return ".".join(module.split(".")[:2])


def loaded_by(code):
    """Our modules that a fresh Python holds after it has run this code."""
    script = f"import sys\n{code}\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()) & MODULES.keys()


def test_a_folder_imports_only_those_above_it():
    ours = [module for module in MODULES if module.startswith("models.")]
    assert {folder_of(module) for module in ours} == LEVELS.keys()
    upward = [
        (module, name)
        for module in set(ours) - ENTRIES
        for name in imports(module)
        if name.startswith("models.") and folder_of(name) != folder_of(module)
        if LEVELS[folder_of(name)] >= LEVELS[folder_of(module)]
    ]
    assert not upward


def test_a_papers_model_loads_only_the_engine_and_its_own_blocks():
    loaded = loaded_by("import models.ateam.model, models.fabir.model")
    assert [module for module in loaded if not inside(module, "nn", "models.ateam", "models.fabir")] == ["models"]


def test_mpi_is_known_to_one_file_and_its_one_caller():
    assert importers("mpi4py") == {"models.training.mpi"}
    assert importers("models.training.mpi") == {"models.workshop.commands"}


@pytest.mark.parametrize("name", ["train_team", "train_fabir"])
def test_an_example_is_one_page_and_needs_at_most_15_files_of_the_textbook(name):
    text = MODULES[f"lessons.examples.{name}"].read_text("utf-8")
    assert len(text.splitlines()) <= 80 and max(map(len, text.splitlines())) <= 88
    loaded = loaded_by("\n".join(re.findall(r"(?m)^(?:from|import) .*", text)))
    files = [module for module in loaded if not inside(module, "nn", "data") and MODULES[module].stem != "__init__"]
    assert "models.training.plain" in files and len(files) <= 15
    assert not [module for module in loaded if inside(module, "models.trained", "models.workshop")]


# Add a new flag here. Never take one away: it is public. A switch, marked ±, also has a form with --no-.
COMMON = "device json"
TRAINING = f"{COMMON} out resume max-steps epochs batch-size seed lr decay preset dropout glove optimizer keep"
TRAINING += " word-dropout"
TEAM_DATA = "sst vqa csv babi babi-data features ±hide-pictures ±only-pictured ±allow-missing-pictures extra"
TEAM_DATA += " text-column label-column image-column split-column sheet ±header"
TEAM = f"{TRAINING} {TEAM_DATA} task units hidden embed activation output max-words max-answers anneal ±dense-adam"
TEAM += " units-from ±freeze"
FLAGS = {
    "models.ateam": {
        "train": f"{TEAM} from",
        "eval": f"{COMMON} {TEAM_DATA} split predictions report",
        "ask": f"{COMMON} image weights extra",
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
}


@pytest.mark.parametrize("program", FLAGS)
def test_the_public_commands_and_flags(program):
    parsers = commands_of(program)
    assert parsers.keys() == FLAGS[program].keys()
    for command, parser in parsers.items():
        listed = re.sub(r"±(\S+)", r"\1 no-\1", FLAGS[program][command]).split()
        assert parser._option_string_actions.keys() >= {f"--{name}" for name in listed}, command
        assert parser.format_help()  # a stray % in a flag's help would raise
