"""The benchmarks run, and time the work that they claim to. Nothing here judges a speed."""

import importlib.util
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.benchmarks import ours, workloads
from tests.models.compare import assert_same_gradients, gradients, keep_everything, shaken

TORCH = importlib.util.find_spec("torch") is not None
SMALL = [
    workloads.Team(batch=3, units=2),
    workloads.Fabir(batch=4, n=32),
    workloads.Gpt(batch=2, context=10, width=8, heads=2, layers=2),
    workloads.Gru(2, 3, 4),
    workloads.Attention(2, 3, 4),
    workloads.Convolution(2, 3, 4),
]


def benchmark(*arguments):
    command = [sys.executable, "-m", "tests.benchmarks", *arguments, "--json", "--rounds", "1"]
    return json.loads(subprocess.run(command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE, check=True).stdout)


@pytest.mark.slow
def test_the_command():
    result = benchmark("ateam")
    assert result["seconds_per_step"] > 0 and result["sgemm_share"] > 0
    weights_and_moments = 3 * 4 * 10_000 * 300  # of the word table alone
    assert weights_and_moments < result["peak_bytes"] < 10 * weights_and_moments
    if TORCH:
        assert result["ratio"] == pytest.approx(result["torch_seconds_per_step"] / result["seconds_per_step"])
        assert weights_and_moments < result["torch_peak_bytes"] < 10 * weights_and_moments
    else:
        assert result["torch_seconds_per_step"] is None


@pytest.mark.slow
def test_the_default_without_pytorch():
    result = benchmark("--no-torch")
    for name in ("ateam", "fabir", "gpt", "ops"):
        assert result[name]["seconds_per_step"] > 0 and result[name]["torch_seconds_per_step"] is None


@pytest.mark.slow
def test_growth():
    cases = benchmark("growth")["cases"]
    assert len(cases) == 5
    for case in cases:
        assert 1 < case["memory_ratio"] < (100 if "passage" in case["grown"] else 11)


@pytest.mark.slow
def test_readers():
    cases = {case["work"]: case for case in benchmark("readers")["cases"]}
    assert cases["FABIR"]["weights"] - cases["No convolutional attention"]["weights"] == 640
    assert len(cases) == 5 and all(0 < case["seconds_to_answer"] < case["seconds_per_step"] for case in cases.values())


def test_the_gpts_twin_has_the_same_gradients():
    workload = SMALL[2]
    model, (ids, starts) = shaken(workload.model()), workload.inputs
    twin = pytest.importorskip("tests.twins.gpt").GptTwin(model.state_dict(), workload.heads)
    workload.loss(model).backward()
    twin.loss(twin.tensor(ids[starts[:, None] + np.arange(workload.context + 1)])).backward()
    assert_same_gradients(gradients(model), twin.gradients())


def test_the_commands_start_on_a_bare_machine():
    absent = ["pooch", "openpyxl", "IPython", "nbformat", "matplotlib", "pydantic", "pytest", "torch"]
    program = f"import sys; sys.modules.update(dict.fromkeys({absent})); import tests.benchmarks.__main__"
    subprocess.run([sys.executable, "-c", program], cwd=Path(__file__).parents[2], check=True)


def test_the_stated_workloads():
    for batch in workloads.Team().inputs[0]:
        assert batch.images.shape == (64, 2048) and 4 <= batch.lengths.min() < batch.lengths.max() <= 20
    fabir = workloads.Fabir()
    batch = fabir.inputs.batch
    assert batch.passage.shape == (32, 140) and batch.question.shape == (32, 11)
    assert np.concatenate(batch.spellings.characters).shape == (1500, 12)
    assert sum(p.size for p in fabir.model().parameters()) == 1_385_198


@pytest.mark.parametrize(("workload", "rates"), [(SMALL[0], {0.5}), (SMALL[1], {0.1, 0.19, 0.2, 0.25})], ids=str)
def test_our_step_is_float32_and_has_dropout_on(workload, rates, monkeypatch):
    met = keep_everything(monkeypatch)
    assert workload.ours()().dtype == np.float32
    assert met.keys() == rates


@pytest.mark.parametrize("workload", SMALL, ids=str)
def test_every_form_runs_and_its_memory_is_seen(workload):
    for library in (ours, pytest.importorskip("tests.benchmarks.peers")):
        for set_up in library.forms(workload).values():
            assert library.peak_bytes(set_up()) > 0
