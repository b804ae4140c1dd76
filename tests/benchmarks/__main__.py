"""Time whole float32 training steps, and single ops, in turns with PyTorch.

A time is the median over the rounds, each a block of steps. Memory is the most that the arrays took at once: weights,
optimiser and step. "Of sgemm" is the arithmetic of the equations each second, as a share of the best rate that
either library reached on one large matrix product.
"""

import argparse
import importlib.util
import json
import os
import platform
import sys

import nn
from models.workshop.settings import COUNT
from tests.benchmarks import workloads
from tests.benchmarks.timing import measure, sides

WORKLOADS = {"ateam": [workloads.Team()], "fabir": [workloads.Fabir()], "ops": workloads.OPS}
BLOCK_SECONDS = {"ateam": 0.4, "fabir": 0.7, "ops": 0.05}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("name", nargs="?", choices=[*WORKLOADS, "growth"], help="default: all but growth")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="cpu", help="default: cpu")
    parser.add_argument("--rounds", type=COUNT, default=5, help="turns for each library (default: 5)")
    parser.add_argument("--no-torch", action="store_true", help="time only our side")
    arguments = parser.parse_args()
    try:
        device = nn.use(arguments.device)
    except RuntimeError as reason:
        sys.exit(f"--device {arguments.device}: {reason}")

    def say(line):
        print(line, file=sys.stderr if arguments.json else sys.stdout, flush=True)

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    say(f"Device: {device}. {platform.system()} on {platform.machine()}, {cores} cores.")
    modules = ["ours"] + ["peers"] * bool(importlib.util.find_spec("torch") and not arguments.no_torch)
    if arguments.name == "growth":
        result = growth(device, arguments.rounds, say)
    elif arguments.name:
        result = compare(arguments.name, modules, device, arguments.rounds, say)
    else:
        result = {name: compare(name, modules, device, arguments.rounds, say) for name in WORKLOADS}
    if arguments.json:
        print(json.dumps({"device": device, "cores": cores, **result}))


def compare(name, modules, device, rounds, say):
    """For `ops`, the times at the top are those of all its cases together."""
    sgemm = workloads.Sgemm(1536 if device == "cpu" else 8192)
    with sides(modules, device) as both:
        libraries = [side.library for side in both]
        measured = [measure(both, workload, rounds, BLOCK_SECONDS[name]) for workload in WORKLOADS[name]]
        rate = sgemm.flops / min(min(figures.blocks) for figures in measure(both, sgemm, min(rounds, 2), 0.2))

    absent = "" if len(libraries) == 2 else f", with no PyTorch on {device} beside it"
    say(f"\n{'; '.join(libraries)}{absent}; sgemm reaches {rate / 1e9:.0f} GFLOP/s")
    cases = []
    for workload, figures in zip(WORKLOADS[name], measured):
        ours, peer = (*figures, None)[:2]
        say(f"{workload}" + (f": {peer.seconds / ours.seconds:.2f} times PyTorch's speed" if peer else ""))
        case = {"work": str(workload), "flops": workload.flops, "ratio": peer and peer.seconds / ours.seconds}
        for label, prefix, side in (("ours", "", ours), ("PyTorch", "torch_", peer)):
            share = side and workload.flops / side.seconds / rate
            case |= {
                f"{prefix}seconds_per_step": side and side.seconds,
                f"{prefix}seconds_by_round": side and side.blocks,
                f"{prefix}peak_bytes": side and side.peak_bytes,
                f"{prefix}sgemm_share": share,
            }
            if side:
                say(f"  {label:8}{_describe(side)} {share:5.0%} of sgemm  {side.form}".rstrip())
        cases.append(case | {"torch_form": peer and peer.form or None})

    about = {"libraries": libraries, "sgemm_flops_per_second": rate}
    if len(cases) == 1:
        return cases[0] | about
    keys = "seconds_per_step", "torch_seconds_per_step"
    return {key: cases[0][key] and sum(case[key] for case in cases) for key in keys} | about | {"cases": cases}


def growth(device, rounds, say):
    """Our side alone. The time at the top is that of the five larger jobs together."""
    measured, cases = {}, []
    for grown, pair in workloads.GROWTH.items():
        for workload in pair:
            if workload not in measured:
                with sides(["ours"], device) as ours:
                    [measured[workload]] = measure(ours, workload, rounds, 0.3)
        small, large = (measured[workload] for workload in pair)
        time, memory = large.seconds / small.seconds, large.peak_bytes / small.peak_bytes
        say(f"\n{grown} × 10 takes {time:.1f} times the time and {memory:.1f} times the memory")
        case = {"grown": grown, "time_ratio": time, "memory_ratio": memory}
        for size, workload, side in zip(("small", "large"), pair, (small, large)):
            say(f"  {workload!s:40}{_describe(side)}")
            case[size] = {"work": str(workload), "seconds_per_step": side.seconds, "peak_bytes": side.peak_bytes}
        cases.append(case)
    total = sum(case["large"]["seconds_per_step"] for case in cases)
    return {"seconds_per_step": total, "torch_seconds_per_step": None, "cases": cases}


def _describe(figures):
    spread = f"({1e3 * min(figures.blocks):.2f} to {1e3 * max(figures.blocks):.2f})"
    return f"{1e3 * figures.seconds:9.2f} ms {spread:22}{figures.peak_bytes / 1e6:8.1f} MB"


if __name__ == "__main__":
    main()
