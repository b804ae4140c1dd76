"""The position encoding's layout, and the four properties that the authors' talk lists."""

import math

import numpy as np
import pytest

from models.fabir.position import position_encoding


@pytest.fixture(params=[100, 200])
def E(request):
    return position_encoding(400, request.param)


def test_sines_then_cosines_from_position_500(E):
    half = E.shape[1] // 2
    for i, k in ((0, 0), (7, 1), (399, 20), (3, half - 1)):
        angle = (i + 500) * 10000 ** (-k / (half - 1))
        assert (E[i, k], E[i, half + k]) == pytest.approx((math.sin(angle), math.cos(angle)))
    assert E[0, half - 1] == pytest.approx(math.sin(0.05))
    np.testing.assert_array_equal(position_encoding(11, 2 * half), E[:11])


def test_commutativity(E):
    """Any vectors have p_i · p_j = p_j · p_i. Here both are Σ_k cos((i − j) f_k), which is even in i − j."""
    f = np.geomspace(1, 1e-4, E.shape[1] // 2)
    for i, j in ((0, 1), (5, 90), (399, 17)):
        assert [E[i] @ E[j], E[j] @ E[i]] == pytest.approx([np.cos((i - j) * f).sum()] * 2)


def test_symmetry(E):
    for i in (1, 50, 199):
        k = np.arange(1, i + 1)
        np.testing.assert_allclose(E[i + k] @ E[i], E[i - k] @ E[i], atol=1e-9)


def test_one_rotation_leads_from_each_position_to_the_next(E):
    f = np.geomspace(1, 1e-4, E.shape[1] // 2)
    cos, sin = np.diag(np.cos(f)), np.diag(np.sin(f))
    R = np.block([[cos, sin], [-sin, cos]])
    np.testing.assert_allclose(E[:-1] @ R.T, E[1:], atol=1e-10)


def test_a_position_is_most_like_itself(E):
    dots, half = E @ E.T, E.shape[1] / 2
    np.testing.assert_allclose(dots.diagonal(), half)
    assert dots[~np.eye(len(E), dtype=bool)].max() < half - 1
