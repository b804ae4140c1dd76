"""The plain convolutional attention against its equations, and the fused one against the plain."""

import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nn
from models.fabir import conv_attention
from models.fabir.attention import Attention
from models.fabir.config import Config
from models.fabir.conv_attention import attention_weights, fused, plain
from nn.backend import seeded, to_device, to_host


@st.composite
def calls(draw, heights=(1,)):
    """The arrays q, k, v and perhaps K; the masks, which may have holes or be empty; and the softmax's direction."""
    batch, a, b, H, d_h, width = (draw(st.integers(1, most)) for most in (3, 6, 6, 4, 3, 3))
    shapes = [(batch, a, H, d_h), (batch, b, H, d_h), (batch, b, H, width)]
    if taps := draw(st.sampled_from([5, 3, 1, 9, None])):
        shapes.append((H, H, draw(st.sampled_from(heights)), taps))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    masks = tuple(rng.random((batch, size)) < draw(st.sampled_from([0.7, 1, 0.3])) for size in (a, b))
    return [rng.standard_normal(shape) for shape in shapes], masks, draw(st.booleans())


def tensors(arrays):
    """q, k, v and K, which may be None."""
    return [*(nn.Tensor(x, requires_grad=True) for x in arrays), None][:4]


def value_and_gradients(function, arrays, *options):
    inputs = tensors(arrays)
    y = function(*inputs, *options)
    y.backward(to_device(np.random.default_rng(0).standard_normal(y.shape), y.dtype))
    return [y.numpy(), *(to_host(x.grad) for x in inputs[: len(arrays)])]


def by_the_equations(q, k, K, masks, by_columns):
    a, b, d_h = q.shape[1], k.shape[1], q.shape[3]
    M = masks[0][:, None, :, None] & masks[1][:, None, None, :]
    C = S = M * np.einsum("nihd,njhd->nhij", q, k)
    if K is not None:
        C = np.zeros_like(S)
        for i, j, u, t in np.ndindex(a, b, *K.shape[2:]):
            row, column = i + u - K.shape[2] // 2, j + t - K.shape[3] // 2
            if 0 <= row < a and 0 <= column < b:
                C[:, :, i, j] += S[:, :, row, column] @ K[:, :, u, t].T
    e = M * np.exp(C / math.sqrt(d_h))
    return e / np.maximum(e.sum(2 if by_columns else 3, keepdims=True), 1e-300)


@given(calls(heights=(1, 3, 5)))
def test_plain_follows_the_equations(call):
    arrays, masks, by_columns = call
    q, k, v, K = tensors(arrays)
    A = by_the_equations(q.data, k.data, None if K is None else K.data, masks, by_columns)
    np.testing.assert_allclose(attention_weights(q, k, K, masks, by_columns).data, A, atol=1e-12)
    Y = np.einsum("nhij,njhw->nihw", A, v.data)
    np.testing.assert_allclose(plain(q, k, v, K, masks, by_columns).data, Y, atol=1e-12)


@given(call=calls(heights=(1, 3, 5)), chunk=st.sampled_from([1, 2, 3]))
def test_fused_equals_plain(device, call, chunk):
    with pytest.MonkeyPatch.context() as patch:  # inputs this small would always fit one chunk
        patch.setattr(conv_attention, "chunks", lambda count, _: [slice(i, i + chunk) for i in range(0, count, chunk)])
        for found, expected in zip(value_and_gradients(fused, *call), value_and_gradients(plain, *call), strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-11, strict=True)


@given(call=calls(), block=st.sampled_from([1, 2, 4, 6]), cache_bytes=st.sampled_from([1, 2**21]))
def test_the_banded_form_equals_plain(call, block, cache_bytes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(nn.backend, "_CACHE_BYTES", cache_bytes)
        patch.setattr(conv_attention, "BANDED", range(100))
        patch.setattr("models.fabir.banded._BLOCK", block)
        for found, expected in zip(value_and_gradients(fused, *call), value_and_gradients(plain, *call), strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-11, strict=True)


def test_a_passage_of_ordinary_length_takes_the_banded_form_and_has_the_same_dropout(monkeypatch):
    rng = np.random.default_rng(0)
    arrays = [rng.standard_normal(shape) for shape in [(2, 45, 4, 3)] * 3 + [(4, 4, 1, 5)]]
    masks = (np.arange(45) < np.array([[45], [38]]),) * 2
    with seeded(0), monkeypatch.context() as patch:
        patch.delattr(conv_attention, "_fold")
        by_band = value_and_gradients(fused, arrays, masks, False, 0.3)
    with seeded(0), monkeypatch.context() as patch:
        patch.setattr(conv_attention, "BANDED", ())
        by_fold = value_and_gradients(fused, arrays, masks, False, 0.3)
    for found, expected in zip(by_band, by_fold, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-11)


def sample(kernel=True):
    rng = np.random.default_rng(0)
    shapes = [(2, 4, 2, 2), (2, 3, 2, 2), (2, 3, 2, 3)] + [(2, 2, 1, 3)] * kernel
    masks = np.arange(4) < np.array([[4], [2]]), np.arange(3) < np.array([[2], [3]])
    return [rng.standard_normal(shape) for shape in shapes], masks


@pytest.mark.parametrize("by_columns", [False, True])
@pytest.mark.parametrize("kernel", [True, False])
def test_fused_gradient_with_dropout_on(kernel, by_columns, monkeypatch):
    monkeypatch.setattr(conv_attention, "chunks", lambda count, _: [slice(i, i + 1) for i in range(count)])
    arrays, masks = sample(kernel)
    inputs = tensors(arrays)
    report = nn.gradcheck(lambda *_: fused(*inputs, masks, by_columns, 0.4), *inputs[: len(arrays)])
    assert report.badness <= 1


@pytest.mark.parametrize("function", [plain, fused])
def test_dropout_falls_on_single_weights(function):
    """With the identity for its values, attention returns its weights."""
    rng, masks = np.random.default_rng(0), (np.ones((8, 20), bool),) * 2
    q, k, K = (nn.Tensor(rng.standard_normal(shape)) for shape in ((8, 20, 4, 3), (8, 20, 4, 3), (4, 4, 1, 5)))
    v = nn.Tensor(np.broadcast_to(np.eye(20)[:, None], (8, 20, 4, 20)))
    with seeded(0):
        factors = function(q, k, v, K, masks, False, 0.25).data / function(q, k, v, K, masks).data
    np.testing.assert_allclose(factors[factors != 0], 1 / 0.75)
    assert (factors == 0).mean() == pytest.approx(0.25, abs=0.015)
    for axis in range(4):  # no mask is shared among examples, queries, heads or keys
        assert (np.diff(factors == 0, axis=axis)).mean() == pytest.approx(2 * 0.25 * 0.75, abs=0.03)


def test_a_tall_kernel_needs_no_more_memory_for_its_scores():
    """At the limit of 4,000 tokens the scores take 256 MB. Windows of them for a 5 × 5 kernel would take 6.4 GB."""
    n, rng = 1000, np.random.default_rng(0)
    q, k, v = (nn.Tensor(x) for x in rng.standard_normal((3, 1, n, 4, 25), np.float32))
    block = Attention(100, Config(kernel=(5, 5)))
    tracemalloc.start()
    block.function(q, k, v, block.K, (np.ones((1, n), bool),) * 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * (4 * n * n * 4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("by_columns", [False, True])
def test_huge_scores_do_not_overflow_in_float32(by_columns):
    arrays, masks = sample()
    arrays = [(x * scale).astype(np.float32) for x, scale in zip(arrays, (100, 100, 1, 1))]
    found, expected = (value_and_gradients(function, arrays, masks, by_columns) for function in (fused, plain))
    np.testing.assert_allclose(found[0], expected[0], atol=1e-4)
    assert all(x.dtype == np.float32 and np.isfinite(x).all() for x in found)
