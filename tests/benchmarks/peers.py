"""PyTorch's side of each workload, in the fastest eager form that we know. Where there are several, the run chooses."""

import os
from dataclasses import replace
from functools import partial
from itertools import accumulate, cycle

import numpy as np
import torch
import torch.nn.functional as F

from nn.memory import keep_what_is_freed
from tests.benchmarks import workloads
from tests.benchmarks.workloads import RATE
from tests.twins.ateam import TeamPeer
from tests.twins.fabir import FabirTwin, linear_loss
from tests.twins.gpt import GptTwin

_device = "cpu"
FABIR_FORMS = {
    "plain": {},
    "folded": {"folded": (100, 200)},
    "folded at width 100": {"folded": (100,)},
    "folded at width 100; one product for q, k, v": {"folded": (100,), "joined": True},
    "folded, but banded at width 200": {"folded": (100, 200), "banded": (200,)},
    "banded; one product for q, k, v": {"folded": (100, 200), "banded": (100, 200), "joined": True},
}


def use(device, most_threads):
    """None if this build of PyTorch cannot use the device."""
    global _device
    if device == "cuda" and not torch.cuda.is_available():
        return None
    _device = device
    keep_what_is_freed()
    if most_threads:
        torch.set_num_threads(most_threads)
    torch.backends.cudnn.allow_tf32 = False  # float32 on both sides
    return f"PyTorch {torch.__version__}, {torch.get_num_threads()} threads"


def forms(workload):
    """For each way to do the work, a function that sets it up and returns its step."""
    match workload:
        case workloads.Team():
            return _also_in_processes({"": team}, workload)
        case workloads.Fabir():
            return _also_in_processes({name: partial(fabir, **form) for name, form in FABIR_FORMS.items()}, workload)
        case workloads.Gpt():
            return {"": partial(gpt, workload)}
        case workloads.Gru():
            return {"": partial(gru, workload)}
        case workloads.Attention():
            return {"": partial(op, F.scaled_dot_product_attention, workload.inputs)}
        case workloads.Convolution():
            convolve = partial(op, partial(F.conv2d, padding=1), workload.inputs)
            return {"channels first": convolve, "channels last": partial(convolve, torch.channels_last)}
        case workloads.Sgemm():
            return {"": partial(sgemm, workload)}


def _also_in_processes(set_ups, workload):
    """We give each core a process, and PyTorch could too. It is timed for one of them, and pays for no exchange."""
    cores, found = torch.get_num_threads(), {name: partial(set_up, workload) for name, set_up in set_ups.items()}
    if _device == "cpu" and 1 < cores <= workload.batch // 8:
        shard = replace(workload, batch=workload.batch // cores)
        for name, set_up in set_ups.items():
            found[f"{name}; one of {cores} processes".removeprefix("; ")] = partial(_on_one_thread, set_up, shard)
    return found


def _on_one_thread(set_up, workload):
    cores, step = torch.get_num_threads(), set_up(workload)

    def alone():
        torch.set_num_threads(1)
        step()
        torch.set_num_threads(cores)

    return alone


def wait():
    if _device == "cuda":
        torch.cuda.synchronize()


def peak_bytes(work):
    if _device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        work()
        return torch.cuda.max_memory_allocated()
    os.environ["KINETO_LOG_LEVEL"] = "6"  # or the profiler announces every start and stop
    with torch.autograd.profiler.profile(profile_memory=True, use_kineto=True) as profile:
        work()
    changes = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    return max(accumulate(event.nbytes() for event in sorted(changes, key=lambda event: event.start_ns())))


def team(workload):
    twin = TeamPeer(workload.model().state_dict(), workload.DROPOUT, device=_device)
    batches, answers = cycle([twin.prepare(batch) for batch in workload.inputs[0]]), twin.tensor(workload.inputs[1])
    dense = [x for name, x in twin.weights.items() if name != "L.weight"]
    optimizers = torch.optim.Adam(dense, RATE, fused=True), torch.optim.SparseAdam([twin.weights["L.weight"]], RATE)

    def step():
        for optimizer in optimizers:
            optimizer.zero_grad()
        F.cross_entropy(twin(*next(batches))[0], answers).backward()
        for optimizer in optimizers:
            optimizer.step()

    return step


def fabir(workload, **form):
    """Beside GloVe, the word table has only 52 rows, so its gradient is dense on both sides."""
    twin = FabirTwin(workload.model().state_dict(), dropout=True, device=_device, **form)
    batch = twin.prepare(workload.inputs.batch)
    starts, ends = twin.tensor(workload.inputs.starts), twin.tensor(workload.inputs.ends)
    weights = list(twin.weights.values())
    optimizer = torch.optim.Adam(weights, RATE, (0.9, 0.98), fused=True)

    def step():
        optimizer.zero_grad()
        linear_loss(twin(batch), starts, ends, batch.p_mask).backward()
        torch.nn.utils.clip_grad_norm_(weights, workload.CLIP, foreach=True)
        optimizer.step()

    return step


def gpt(workload):
    twin = GptTwin(workload.model().state_dict(), workload.heads, _device)
    (ids, starts), weights = workload.inputs, list(twin.weights.values())
    optimizer = torch.optim.AdamW(weights, RATE, (0.9, 0.99), weight_decay=0.1, fused=True)

    def step():
        optimizer.zero_grad()
        twin.loss(twin.tensor(ids[starts[:, None] + np.arange(workload.context + 1)])).backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
        optimizer.step()

    return step


def gru(workload):
    layer = torch.nn.GRU(workload.width, workload.width, device=_device)
    time_first = [workload.inputs[i].swapaxes(0, 1).copy() for i in (0, -1)]
    return op(lambda x: layer(x)[0], time_first, weights=list(layer.parameters()))


def op(function, arrays, layout=torch.contiguous_format, weights=()):
    tensors = (torch.tensor(x, device=_device) for x in arrays)
    *inputs, upstream = (x.contiguous(memory_format=layout) if x.ndim == 4 else x for x in tensors)
    leaves = [*(x.requires_grad_() for x in inputs), *weights]
    return lambda: torch.autograd.grad(function(*inputs), leaves, upstream)


def sgemm(workload):
    a, b = torch.tensor(workload.inputs, device=_device)
    product = torch.empty_like(a)
    return lambda: torch.mm(a, b, out=product)
