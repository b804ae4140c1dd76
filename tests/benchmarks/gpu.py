"""The check for a real GPU, in ten minutes: three models against the CPU, their speed, and the op tests.

It needs no network and no data. Each result is written as soon as it is known, and a failure does not stop the rest.
"""

import subprocess
import sys
import time
import traceback
from dataclasses import replace
from pathlib import Path

import numpy as np

import nn
from tests.benchmarks import speed
from tests.models.compare import gradients

SECONDS = 570
TOLERANCE = 1e-3  # of the gradient's length; float32 sums in another order differ by about 1e-6
MODELS = ["ateam", "fabir", "gpt"]
OP_TESTS = [
    "tests/nn/test_devices.py",
    "tests/nn/test_flat.py",
    "tests/nn/test_ops.py",
    "tests/models/fabir/test_conv_attention.py",
]
HEADER = """| Work | Gradient's difference from the CPU's | Ours | PyTorch | Our speed over PyTorch's |
|---|---:|---:|---:|---:|"""


def report(modules, rounds, out, say):
    """The op tests come last, because they have to wait for CuPy to compile hundreds of kernels."""
    deadline, lines, results = time.monotonic() + SECONDS, [], {}

    def write(line):
        lines.append(f"{line}\n")
        out.write_text("".join(lines), "utf-8")

    write(f"{nn.xp.cuda.runtime.getDeviceProperties(0)['name'].decode()}, CuPy {nn.xp.__version__}\n\n{HEADER}")
    passed = True
    for name in MODELS:
        try:
            if time.monotonic() > deadline:
                raise TimeoutError("no time was left")
            # A copy: once a workload holds its inputs, it cannot go to another process.
            difference = difference_from_the_cpu(replace(speed.WORKLOADS[name][0]))
            passed &= difference < TOLERANCE
            results[name] = speed.compare(name, modules, "cuda", rounds, say) | {"difference": difference}
        except Exception as error:
            traceback.print_exc()
            passed = False
            write(f"| {name} | failed with {type(error).__name__} | | | |")
            continue
        for case, checked in zip(results[name].get("cases", [results[name]]), [f"{difference:.0e}", "not compared"]):
            ours, theirs = case["seconds_per_step"], case["torch_seconds_per_step"]
            peer = f"{1e3 * theirs:.1f} ms | {theirs / ours:.2f}" if theirs else "not run | "
            write(f"| {case['work']} | {checked} | {1e3 * ours:.1f} ms | {peer} |")

    ops_passed, summary = run_op_tests(deadline - time.monotonic())
    write(f"\nThe op tests: {summary}")
    say(f"\n{''.join(lines)}\nWrote {out}")
    return results | {"passed": passed and ops_passed}


def difference_from_the_cpu(workload):
    """|GPU's gradient − CPU's gradient| / |CPU's gradient|, for the whole model, with dropout off."""
    found = []
    for device in ("cpu", "cuda"):
        nn.use(device)
        model = workload.model().eval()
        workload.loss(model).backward()
        found.append(np.concatenate([g.ravel() for g in gradients(model).values()]))
    return float(np.linalg.norm(found[1] - found[0]) / np.linalg.norm(found[0]))


def run_op_tests(seconds):
    """Whether they passed, and pytest's last line. They need pytest, pytest-xdist and Hypothesis."""
    command = [sys.executable, "-m", "pytest", "-q", "-o", "addopts=", "-m", "gpu and not slow", *OP_TESTS]
    try:
        done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        return False, "they did not finish in time. CuPy keeps the kernels that it compiled, so run this again"
    if done.returncode:
        print(done.stdout, done.stderr, file=sys.stderr)
    summary = (done.stdout or done.stderr).strip().rpartition("\n")[2]
    return done.returncode == 0 and "passed" in summary, summary
