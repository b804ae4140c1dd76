"""The tables of times: beside PyTorch, among the readers, and for ten times the work."""

from tests.benchmarks import workloads
from tests.benchmarks.timing import measure, sides

WORKLOADS = {
    "ateam": [workloads.Team()],
    "fabir": [workloads.Fabir()],
    "gpt": [workloads.Gpt(), workloads.Gpt(batch=12, context=256, width=192, heads=6, layers=4)],
    "ops": workloads.OPS,
}
BLOCK_SECONDS = {"ateam": 0.4, "fabir": 0.7, "gpt": 0.5, "ops": 0.05}
SGEMM = {"cpu": 1536, "cuda": 8192}  # the side of its matrices


def compare(name, modules, device, rounds, say, threads=None):
    """If there are several cases, the times at the top are those of all together."""
    sgemm = workloads.Sgemm(SGEMM[device])
    with sides(modules, device, threads or (1 if name == "gpt" else None)) as both:
        libraries = [side.library for side in both]
        measured = [measure(both, [work] * 2, rounds, BLOCK_SECONDS[name]) for work in WORKLOADS[name]]
        rate = sgemm.flops / min(min(figures.blocks) for figures in measure(both, [sgemm] * 2, min(rounds, 2), 0.2))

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


def readers(device, rounds, say, threads=None):
    """FABIR, its ablations and BiDAF take turns, on the batch of the `fabir` benchmark."""
    names, times = list(workloads.Reader.READERS), []
    with sides(["ours"] * len(names), device, threads) as each:
        say(f"\n{each[0].library}; {workloads.Fabir()}")
        for answering in (False, True):
            work = [workloads.Reader(name=name, answering=answering) for name in names]
            times.append([figures.seconds for figures in measure(each, work, rounds, 0.3)])
    cases = []
    for name, training, answering in zip(names, *times):
        weights = sum(p.size for p in workloads.Reader(name=name).model().parameters())
        say(f"  {name:28}{weights:10,} weights {1e3 * training:7.0f} ms to train {1e3 * answering:6.0f} ms to answer")
        cases.append({"work": name, "weights": weights, "seconds_per_step": training, "seconds_to_answer": answering})
    return {"cases": cases}


def growth(device, rounds, say, threads=None):
    """Our side alone. The time at the top is that of the five larger jobs together."""
    measured, cases = {}, []
    for grown, pair in workloads.GROWTH.items():
        for workload in pair:
            if workload not in measured:
                with sides(["ours"], device, threads) as ours:
                    [measured[workload]] = measure(ours, [workload], rounds, 0.3)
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
