"""The shape of the project: who may import whom, and the names and flags that users may rely on."""

import argparse
import ast
import re
from importlib import import_module
from pathlib import Path

import pytest

import nn

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {"nn": set(), "data": set(), "models": {"nn", "data"}, "lessons": {"nn", "data", "models"}}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_run_one_way(package):
    barred = {*MAY_IMPORT, "tests", "torch", "pickle"} - MAY_IMPORT[package] - {package}
    assert not [
        (path.name, name) for path in (ROOT / package).rglob("*.py") for name in imports(path) if name in barred
    ]


def test_only_the_backend_names_cupy():
    assert [p.name for top in MAY_IMPORT for p in (ROOT / top).rglob("*.py") if "cupy" in imports(p)] == ["backend.py"]


def test_the_public_names():
    names = """
        Adam Conv2d Dropout Embedding GRU LayerNorm Linear Module Tensor attention clip_grad_norm_ concatenate conv2d
        cross_entropy dropout embedding exp gradcheck gru layer_norm linear log log_softmax manual_seed no_grad record
        relu sigmoid softmax stack tanh use xp
    """
    assert sorted(nn.__all__) == names.split()


TRAINING = "out resume max-steps epochs batch-size seed lr preset dropout"
TEAM_DATA = "sst vqa csv babi babi-data features hide-pictures only-pictured"
FLAGS = {
    "ateam train": f"""{TRAINING} {TEAM_DATA} units hidden embed activation output max-words max-answers anneal
        dense-adam extra units-from task""",
    "ateam eval": f"{TEAM_DATA} split predictions",
    "ateam ask": "image weights",
    "ateam features": "out encoder weights",
    "ateam sweep": f"{TEAM_DATA} out table1 units hidden embed seeds epochs apart",
    "ateam analyse": "out split",
    "fabir train": f"""{TRAINING} squad glove no-conv-attention no-column-attention no-reduction kernel-height
        kernel-width identity-start rescale-attention-twice warmup decay clip model""",
    "fabir eval": "squad glove predictions",
    "fabir ask": "passage glove plot",
    "fabir score": "",
}


@pytest.mark.parametrize("command", FLAGS)
def test_no_public_flag_is_lost(command):
    model, name = command.split()
    actions = import_module(f"models.{model}.__main__").make_parser()._actions
    [commands] = [action.choices for action in actions if isinstance(action, argparse._SubParsersAction)]
    offered = set(re.findall(r"--([\w-]+)", commands[name].format_help()))
    assert {"json", "device", *FLAGS[command].split()} <= offered


def test_every_link_in_the_docs_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, name, anchor))
    assert not broken
