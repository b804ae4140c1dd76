"""The shape of the project: which package may import which, and the names that users may rely on."""

import ast
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import lessons
import nn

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


def test_only_the_backend_names_cupy():
    assert importers("cupy") == {"nn.backend"}


def test_the_public_names():
    names = """
        Adam AdamW BatchNorm2d Conv2d Dropout Embedding Flatten GELU GRU LayerNorm Linear MaxPool2d Module Muon
        Parameter ReLU SGD Sequential Tensor attention avg_pool2d binary_cross_entropy_with_logits clip
        clip_grad_norm_ concatenate conv2d cos cross_entropy detect_anomaly dropout embedding exp gelu
        gradcheck gru layer_norm
        linear load log log_softmax manual_seed max_pool2d mse_loss no_grad record relu save sigmoid sin softmax sqrt
        stack tanh use where xp
    """
    assert sorted(nn.__all__) == names.split()
    assert callable(nn.abs)  # not in __all__, so that `from nn import *` keeps the built-in
    assert sorted(lessons.__all__) == ["Exercise", "check", "check_engine", "show", "solution"]
