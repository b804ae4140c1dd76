"""What the three models' steps ask of a GPU. Without one, run these with tests/cuda-on-cpu/run."""

import re
from dataclasses import replace

import numpy as np
import pytest

from tests.benchmarks import gpu as gpu_command
from tests.benchmarks import launches, speed, workloads

MOST_CALLS = {"ateam": 400, "fabir": 1400, "gpt": 400}
SMALL = {
    "ateam": workloads.Team(batch=3, longest=5, units=2),
    "fabir": workloads.Fabir(batch=1, n=160),
    "gpt": workloads.Gpt(batch=2, context=10, width=8, heads=2, layers=1),
}
LONGER = {"ateam": {"longest": 23}, "fabir": {"n": 150}, "gpt": {"context": 56}}


@pytest.mark.parametrize("name", MOST_CALLS)
def test_a_step_makes_few_calls_never_waits_and_compiles_once(name, calls, monkeypatch):
    import cupy

    workload = speed.WORKLOADS[name][0]
    counted = launches.count(replace(workload))
    assert 100 < counted["calls"] <= MOST_CALLS[name] and counted["waits"] == 0

    monkeypatch.setattr(workloads, "RATE", 3e-6)
    monkeypatch.setattr(cupy.cuda.compiler, "_compile_module_with_cache", lambda *a, **k: pytest.fail("it compiled"))
    assert launches.count(replace(workload, **LONGER[name]))["waits"] == 0


@pytest.mark.parametrize("name", SMALL)
def test_the_gradient_is_the_cpus(name, gpu):
    assert 0 < gpu_command.difference_from_the_cpu(SMALL[name]) < 1e-4


@pytest.mark.parametrize("name", SMALL)
def test_every_fused_function_of_a_step_is_one_plain_kernel(name, gpu, monkeypatch):
    """After any error in tracing a function, CuPy silently turns to a second fusion, which can be very slow."""
    import cupy

    used, call = set(), cupy._core.fusion.Fusion.__call__
    monkeypatch.setattr(cupy._core.fusion.Fusion, "__call__", lambda self, *a: used.add(self) or call(self, *a))
    assert SMALL[name].ours()().dtype == np.float32
    assert len(used) > 5 and not [kernel.name for kernel in used if kernel.new_fusion is not None]


@pytest.mark.slow
def test_the_gpu_command_writes_each_result_and_goes_on_after_a_failure(gpu, tmp_path, monkeypatch):
    monkeypatch.setattr(speed, "WORKLOADS", {"ateam": [workloads.Team(batch=0)], "gpt": [replace(SMALL["gpt"])]})
    monkeypatch.setattr(speed, "SGEMM", {"cuda": 64})
    monkeypatch.setattr(gpu_command, "MODELS", ["ateam", "gpt"])
    monkeypatch.setattr(gpu_command, "OP_TESTS", ["tests/nn/test_devices.py", "-k", "switches"])
    result = gpu_command.report(["ours"], 1, tmp_path / "gpu.md", print)
    assert not result["passed"] and 0 < result["gpt"]["difference"] < 1e-4
    assert re.search(r"(?s)ateam \| failed.*gpt: .* [\d.]+ ms.*op tests: 1 passed", (tmp_path / "gpu.md").read_text())
