"""Choosing a device, and what a training step may ask of a GPU."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

import nn
from nn.backend import chunks, fused
from nn.testing import assert_close


def broken_cupy(driver, cause):
    def count():
        raise RuntimeError(f"{cause}\nmany more lines")

    runtime = SimpleNamespace(driverGetVersion=lambda: driver, getDeviceCount=count)
    return SimpleNamespace(cuda=SimpleNamespace(runtime=runtime, Device=None))


@pytest.mark.parametrize(
    ("cupy", "cause", "has_gpu"),
    [
        (None, "cupy", False),
        (broken_cupy(0, "cudaErrorInsufficientDriver"), "InsufficientDriver", False),  # what no driver at all gives
        (broken_cupy(11020, "cudaErrorInsufficientDriver"), "InsufficientDriver", True),
    ],
)
def test_cuda_names_the_cause_and_so_does_auto_if_there_is_a_gpu(
    cupy, cause, has_gpu, _visible_gpu, monkeypatch, capsys
):
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    with pytest.raises(RuntimeError, match=rf"^no usable GPU \(.*{cause}.*\): .*pip install cupy-cuda12x.*\Z"):
        nn.use("cuda")
    assert nn.use("auto") == "cpu" and isinstance(nn.Tensor(1).data, np.ndarray)
    assert [cause in line for line in capsys.readouterr().err.splitlines()] == [True] * has_gpu


def test_use_switches_both_ways(gpu):
    assert nn.use("cpu") == "cpu" and isinstance(nn.Tensor(1).data, np.ndarray)
    assert nn.use("auto", index=99) == "cuda" and not isinstance(nn.Tensor(1).data, np.ndarray)
    with pytest.raises(ValueError, match="not 'gpu'"):
        nn.use("gpu")


@pytest.mark.parametrize(("count", "bytes_each"), [(0, 8), (5, 0), (5, 10**9), (1000, 3000)])
def test_chunks_cover_the_batch_once(count, bytes_each, device):
    pieces = chunks(count, bytes_each)
    assert [i for piece in pieces for i in range(count)[piece]] == list(range(count))
    assert device == "cpu" or len(pieces) <= 1


class Model(nn.Module):
    def __init__(self, dropout):
        nn.manual_seed(0)
        self.words, self.drop, self.gru = nn.Embedding(9, 4, sparse=True), nn.Dropout(dropout), nn.GRU(4, 3, units=2)
        self.conv, self.norm, self.out = nn.Conv2d(1, 1, 3, padding=1), nn.LayerNorm(6), nn.Linear(6, 3)
        self.optimiser = nn.Adam(self.parameters(), lr=0.01, eps=1e-3)

    def step(self, time=4):
        ids, lengths = np.arange(2 * time).reshape(2, time) % 9, np.array([2, time])
        h = self.gru(self.drop(self.words(ids)), lengths)
        h = nn.attention(h, self.conv(h[:, None])[:, 0], h, np.arange(time) < lengths[:, None, None])
        loss = nn.cross_entropy(self.out(self.norm(h.mean(1))), [0, 2])
        self.zero_grad()
        loss.backward()
        nn.clip_grad_norm_(self.parameters(), 1)
        self.optimiser.step()
        return loss


def test_a_step_reads_nothing_back_and_compiles_nothing_for_a_new_length_or_rate(calls, monkeypatch):
    import cupy

    model = Model(dropout=0.1)
    model.step(10)
    monkeypatch.setattr(cupy.cuda.compiler, "_compile_module_with_cache", lambda *a, **k: pytest.fail("it compiled"))
    model.optimiser.lr = 0.123
    with calls() as counted:
        model.step(13)
    assert counted["waits"] == 0


def test_a_wait_is_counted(calls):
    with calls() as counted:
        nn.Tensor(1).item()
    assert counted["waits"] > 0


def test_a_fused_function_is_one_kernel_and_keeps_float32(calls):
    @fused
    def function(a, b, factor):
        b += a
        return nn.xp.tanh(a) * factor, a - b

    a, b = nn.xp.ones(3, np.float32), nn.xp.ones(3, np.float32)
    with calls() as counted:
        scaled, difference = function(a, b, 0.5)
    assert counted["calls"] == 1 and scaled.dtype == np.float32
    assert_close(nn.xp.stack([scaled, difference, b])[:, 0], [np.tanh(1) / 2, -1, 2])


@pytest.mark.parametrize("route", [("cuda", "cuda"), ("cuda", "cpu"), ("cpu", "cuda")])
def test_training_matches_the_cpus_and_a_checkpoint_opens_on_the_other_device(route, gpu):
    def losses(first, second):
        nn.use(first)
        model = Model(0)
        before, weights, moments = model.step().item(), model.state_dict(), model.optimiser.state_dict()
        nn.use(second)
        model = Model(0)
        model.load_state_dict(weights)
        model.optimiser.load_state_dict(moments)
        return [before, model.step().item(), model.step().item()]

    assert_close(losses(*route), losses("cpu", "cpu"), 1e-4)
