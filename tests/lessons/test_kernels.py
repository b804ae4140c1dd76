"""Lesson 19's simulator finds each kind of mistake, and the lesson's kernels also run under CuPy."""

import runpy

import matplotlib.pyplot as plt
import numpy as np
import pytest

import nn
from lessons import checks
from lessons.examples.simulator import KernelError, jit, simulate
from lessons.publish.links import by_number
from nn.backend import to_device, to_host


def reverse(x):
    t, shared = jit.threadIdx.x, jit.shared_memory(np.float32, 4)
    shared[t] = x[t]
    jit.syncthreads()
    x[t] = shared[3 - t]


def past_the_end(x):
    x[jit.threadIdx.x + 1] = 0


def before_the_start(x):
    x[jit.threadIdx.x - 1] = 0


def a_slice(x):
    x[:2] = 0


def a_fraction(x):
    x[jit.threadIdx.x / 2] = 0


def whole_array(x):
    sum(x)


def shared_with_two_axes(x):
    jit.shared_memory(np.float32, (2, 2))


def one_call_for_two_arrays(x):
    first, second = (jit.shared_memory(np.float32, 4) for _ in range(2))


def right_only_in_this_order(x):
    t, shared = jit.threadIdx.x, jit.shared_memory(np.float32, 4)
    shared[t] = x[t]
    x[t] = shared[0]


def never_written(x):
    shared = jit.shared_memory(np.float32, 4)
    jit.syncthreads()
    x[jit.threadIdx.x] = shared[0]


def overwrites_too_soon(x):
    t = jit.threadIdx.x
    for _ in range(2):
        shared = jit.shared_memory(np.float32, 4)  # on a GPU, this is one array in every round
        shared[t] = x[t]
        jit.syncthreads()
        x[t] = shared[3 - t]


def barrier_for_some(x):
    if jit.threadIdx.x < 2:
        jit.syncthreads()


def waits_for_ever(x):
    while True:
        jit.syncthreads()


def adds_for_ever(x):
    while True:
        x[jit.threadIdx.x] += 1


def test_the_simulator_runs_a_kernel_and_lists_its_visits_to_global_memory():
    x = np.arange(4.0)
    visits = simulate(reverse, (1,), (4,), x)
    assert x.tolist() == [3, 2, 1, 0]
    assert sorted(visit.action for visit in visits) == ["reads"] * 4 + ["writes"] * 4


@pytest.mark.parametrize(
    ("kernel", "blocks", "message"),
    [
        (past_the_end, 1, r"thread \(3, 0\) of block \(0, 0\) writes x\[4\], which is out of range"),
        (before_the_start, 1, r"writes x\[-1\], which is out of range"),
        (a_slice, 1, "one integer for each axis"),
        (a_fraction, 1, "one integer for each axis"),
        (whole_array, 1, "one element of x at a time"),
        (shared_with_two_axes, 1, "with one axis"),
        (one_call_for_two_arrays, 1, "on its own line"),
        (right_only_in_this_order, 1, r"reads shared_1\[0\], which thread \(0, 0\) of block \(0, 0\) writes"),
        (never_written, 1, "has no value yet"),
        (overwrites_too_soon, 1, "with no barrier between"),
        (barrier_for_some, 1, "others have finished"),
        (waits_for_ever, 1, "Does a loop never end"),
        (adds_for_ever, 1, "Does a loop never end"),
        (reverse, 2, r"of block \(1, 0\) reads x\[0\], which thread \(0, 0\) of block \(0, 0\) writes"),
    ],
)
def test_the_simulator_reports_a_mistake(kernel, blocks, message):
    with pytest.raises(KernelError, match=message):
        simulate(kernel, (blocks,), (4,), np.arange(4.0))


@pytest.mark.gpu
def test_the_lesson_and_its_solutions_run_under_cupy(gpu, capsys, monkeypatch):
    """The solutions get the inputs of their checks, and must give what the right answer gives in the simulator."""
    monkeypatch.setattr("lessons.draw.show", lambda alt: plt.close())
    lesson = runpy.run_path(str(by_number()[19]))
    printed = capsys.readouterr().out
    assert "All three ran on the GPU" in printed and "On the device 'cuda', it is right: True" in printed

    def on_the_gpu(kernel, blocks, threads, *arrays):
        visits = simulate(kernel, blocks, threads, *map(np.copy, arrays))  # the check also counts these
        copies = [to_device(array, np.float32) for array in arrays]
        lesson["launch"](kernel, blocks, threads, *copies)
        for array, copy in zip(arrays, copies):
            array[...] = to_host(copy)
        return visits

    nn.use(gpu)  # the lesson has gone back to the CPU
    rng = np.random.default_rng(0)
    for exercise in checks.load(checks.files()["19_gpu"]):
        for inputs in [exercise.inputs(rng), *exercise.edge_cases(rng)]:
            wanted = exercise.use(exercise.right, *inputs)
            with monkeypatch.context() as patch:
                patch.setitem(exercise.use.__globals__, "simulate", on_the_gpu)
                got = exercise.use(lesson[exercise.name], *inputs)
            np.testing.assert_allclose(got, wanted, atol=1e-4, err_msg=exercise.name)
