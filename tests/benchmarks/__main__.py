"""Time whole float32 training steps, and single ops, in turns with PyTorch.

A time is the median over the rounds, each a block of steps. Memory is the most that the arrays took at once: weights,
optimiser and step. "Of sgemm" is the arithmetic of the equations each second, as a share of the best rate that
either library reached on one large matrix product.

`readers` times FABIR, its ablations and BiDAF. `growth` times ten times the work. `features` times each command, and
downloads Inception-v3, ResNet-50 and distilgpt2. `launches` counts what a step asks of a GPU, under
tests/cuda-on-cpu/run. `gpu` needs a GPU: it tests and times the GPU path.
"""

import argparse
import importlib.util
import json
import os
import platform
import sys
from pathlib import Path

import nn
from tests.benchmarks import gpu, launches
from tests.benchmarks.speed import WORKLOADS, compare, growth, readers

OURS_ALONE = {"readers": readers, "growth": growth}


def count(text):
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    names = [*WORKLOADS, *OURS_ALONE, "features", "launches", "gpu"]
    parser.add_argument("name", nargs="?", choices=names, help=f"default: {', '.join(WORKLOADS)}")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="cpu", help="default: cpu")
    parser.add_argument("--rounds", type=count, default=5, help="turns for each library (default: 5)")
    parser.add_argument("--threads", type=count, help="default: one for gpt, and one for each core otherwise")
    parser.add_argument("--no-torch", action="store_true", help="time only our side")
    parser.add_argument("--out", type=Path, default=Path("gpu.md"), help="where `gpu` writes (default: gpu.md)")
    arguments = parser.parse_args()

    def say(line):
        print(line, file=sys.stderr if arguments.json else sys.stdout, flush=True)

    if arguments.name != "launches":
        result = run_on_a_device(arguments, say)
    elif importlib.util.find_spec("cuda_on_cpu"):
        result = launches.report({name: WORKLOADS[name][0] for name in gpu.MODELS}, say)
    else:
        sys.exit("launches needs the simulated GPU: tests/cuda-on-cpu/run -m tests.benchmarks launches")
    if arguments.json:
        print(json.dumps(result))
    if not result.get("passed", True):
        sys.exit(f"a check failed: see {arguments.out}")


def run_on_a_device(arguments, say):
    try:
        device = nn.use("cuda" if arguments.name == "gpu" else arguments.device)
    except RuntimeError as reason:
        sys.exit(f"{'gpu' if arguments.name == 'gpu' else '--device cuda'}: {reason}")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    say(f"Device: {device}. {platform.system()} on {platform.machine()}, {cores} cores.")
    modules = ["ours"] + ["peers"] * bool(importlib.util.find_spec("torch") and not arguments.no_torch)
    options = device, arguments.rounds, say, arguments.threads
    if arguments.name == "gpu":
        result = gpu.report(modules, arguments.rounds, arguments.out, say)
    elif arguments.name == "features":
        from tests.benchmarks import features  # here, because `gpu` must start without its libraries

        result = features.report(say)
    elif arguments.name in OURS_ALONE:
        result = OURS_ALONE[arguments.name](*options)
    elif arguments.name:
        result = compare(arguments.name, modules, *options)
    else:
        result = {name: compare(name, modules, *options) for name in WORKLOADS}
    return {"device": device, "cores": cores, **result}


if __name__ == "__main__":
    main()
