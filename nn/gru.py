"""The gated recurrent unit, as McCann and Roth write it, plus biases:

    z = σ(W_z [h, x])          ĥ = tanh(W [r ∘ h, x])
    r = σ(W_r [h, x])          h ← (1 − z) ∘ h + z ∘ ĥ

torch.nn.GRU is another function: it applies r after the product with W, and it swaps
z with 1 − z.

Read `step_forward` and `step_backward` first. Each is cut at its matrix products into
element-wise parts, which a GPU runs as one kernel each. `gru` loops over the steps.
Three things make it fast, and none changes a result:
  split   W [h, x] = W_h h + W_x x. The x half is computed for all steps at once.
  stack   Several independent GRUs, the units, read the same input in one loop.
  pack    Only the n sequences that are still running take part in a step (packing.py).

In a step, each array is (units, n, H). States are rows, so W h is written h @ Wᵀ.
"""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from nn import init
from nn.backend import Array, Grads, fused, total, xp
from nn.checks import expect_shape, takes_tensors
from nn.module import Module
from nn.packing import pack, unpack
from nn.tensor import Tensor, record


class Step(NamedTuple):
    h: Array  # the state before the step
    z: Array
    r: Array
    rh: Array
    h_hat: Array
    change: Array
    h_new: Array


def step_forward(h: Array, Wx: Array, W_T: Array) -> Step:
    """Wx holds W_x x + b, and W_T holds W_hᵀ, for z, r and ĥ in that order."""
    z, r, rh = gates(h @ W_T[0], Wx[0], h @ W_T[1], Wx[1], h)
    h_hat, change, h_new = new_state(rh @ W_T[2], Wx[2], z, h)
    return Step(h, z, r, rh, h_hat, change, h_new)


@fused
def gates(Wz_h: Array, Wz_x: Array, Wr_h: Array, Wr_x: Array, h: Array) -> tuple:
    z = 1 / (1 + xp.exp(-(Wz_h + Wz_x)))  # z = σ(W_z [h, x])
    r = 1 / (1 + xp.exp(-(Wr_h + Wr_x)))  # r = σ(W_r [h, x])
    return z, r, r * h


@fused
def new_state(W_rh: Array, W_x: Array, z: Array, h: Array) -> tuple:
    h_hat = xp.tanh(W_rh + W_x)  # ĥ = tanh(W [r ∘ h, x])
    change = z * (h_hat - h)
    h_new = h + change  # h ← (1 − z) ∘ h + z ∘ ĥ = h + z ∘ (ĥ − h)
    return h_hat, change, h_new


def step_backward(dh_new: Array, step: Step, W: Array, dh: Array) -> tuple:
    """Add this step's share to dh, the gradient of the state before it.

    Returns da_z, da_r and da_h: the gradients of the inputs of σ, σ and tanh.
    """
    _, z, r, rh, h_hat, change, _ = step
    da_z, da_h, directly = through_new_state(dh_new, z, h_hat, change)
    da_r, via_rh = through_reset(da_h @ W[2], r, rh)
    add_paths(dh, directly, via_rh, da_z @ W[0], da_r @ W[1])
    return da_z, da_r, da_h


@fused
def through_new_state(dh_new: Array, z: Array, h_hat: Array, change: Array) -> tuple:
    dh_hat = dh_new * z  # ∂h_new/∂ĥ = z
    directly = dh_new - dh_hat  # ∂h_new/∂h = 1 − z
    da_z = directly * change  # ∂h_new/∂z = ĥ − h, and σ' = (1 − z) z
    da_h = dh_hat * (1 - h_hat * h_hat)  # tanh' = 1 − ĥ²
    return da_z, da_h, directly


@fused
def through_reset(drh: Array, r: Array, rh: Array) -> tuple:
    via_rh = drh * r  # ∂(r ∘ h)/∂h = r
    da_r = (drh - via_rh) * rh  # ∂(r ∘ h)/∂r = h, and σ' = (1 − r) r
    return da_r, via_rh


@fused
def add_paths(
    dh: Array, directly: Array, via_rh: Array, via_z: Array, via_r: Array
) -> None:
    dh += directly + via_rh + via_z + via_r  # h reaches h_new along four paths


@takes_tensors
def gru(
    x: Tensor,
    w_x: Tensor,
    w_h: Tensor,
    bias: Tensor,
    lengths: Any = None,
    h0: Tensor | None = None,
) -> Tensor:
    """Return one Tensor, the state after every step. It is zero on padding.

    x is (batch, time, D), padded at the end, or (tokens, D), with no padding.
    The result has units·H in place of D. h0 is (batch, units·H), or zeros if None.
    w_x is (3, units, H, D), w_h (3, units, H, H) and bias (3, units, H), for z, r, ĥ.
    """
    units, H, D = _sizes(x, w_x, w_h, bias)
    order, places, steps = pack(x.shape[:-1], lengths)
    batch, tokens = len(order), len(places)
    if h0 is None:
        h0 = record(xp.zeros((batch, units * H), x.dtype), (), None)
    expect_shape(h0, (batch, units * H), "h0")
    W_x, W_h = w_x.data.reshape(3 * units * H, D), w_h.data
    W_hT = xp.ascontiguousarray(W_h.swapaxes(2, 3))

    X = x.data.reshape(-1, D)[places]  # (tokens, D), in the order of the loop
    Wx = (X @ W_x.T).reshape(tokens, 3, units, H)
    Wx += bias.data
    Wx = Wx.transpose(1, 2, 0, 3)  # (3, units, tokens, H)
    h = h0.data.reshape(batch, units, H)[order].swapaxes(0, 1)  # (units, batch, H)
    saved = []
    with np.errstate(over="ignore"):  # in σ, exp may reach ∞, and 1 / ∞ is right
        for t in steps:
            running = xp.ascontiguousarray(h[:, : t.stop - t.start])  # (units, n, H)
            saved.append(step_forward(running, Wx[:, :, t], W_hT))
            h = saved[-1].h_new

    def backward(dstates: Array) -> Grads:
        # The gradients of h0 and of each step's new states: (units, batch + tokens, H)
        dH = xp.zeros((units, batch + tokens, H), dstates.dtype)
        dH[:, batch:] = dstates.reshape(-1, units, H)[places].swapaxes(0, 1)
        blocks = xp.split(dH, [batch + t.start for t in steps], axis=1)
        h = xp.concatenate([step.h for step in saved], 1)  # (units, tokens, H)
        rh = xp.concatenate([step.rh for step in saved], 1)
        das = []
        for dh_new, dh in pairwise(reversed(blocks)):  # pop() frees a step's memory
            n = dh_new.shape[1]
            das.append(step_backward(dh_new, saved.pop(), W_h, dh[:, :n]))

        # All steps share the weights, so dW = Σ_t da_t input_tᵀ, in one product.
        da = xp.empty((tokens, 3, units, H), dstates.dtype)
        for gate, by_step in enumerate(zip(*reversed(das))):
            xp.concatenate(by_step, 1, out=da[:, gate].swapaxes(0, 1))
        dA = da.reshape(tokens, 3 * units * H)
        dx = unpack(dA @ W_x, places, x.shape) if x.requires_grad else None
        dw_x = (dA.T @ X).reshape(w_x.shape) if w_x.requires_grad else None
        da_T, dw_h = da.transpose(1, 2, 3, 0), None  # (3, units, H, tokens)
        if w_h.requires_grad:  # the input of W_h is h for z and r, and r ∘ h for ĥ
            dw_h = xp.stack([da_T[0] @ h, da_T[1] @ h, da_T[2] @ rh])
        dh0 = unpack(blocks[0].swapaxes(0, 1), order, h0.shape)
        dbias = total(dA, 0).reshape(bias.shape) if bias.requires_grad else None
        return dx, dw_x, dw_h, dbias, dh0

    states = xp.concatenate([step.h_new for step in saved], 1).swapaxes(0, 1)
    states = unpack(states, places, (*x.shape[:-1], units * H))
    result = record(states, (x, w_x, w_h, bias, h0), backward)
    result._is_pair_in_pytorch = True
    return result


def _sizes(x: Tensor, w_x: Tensor, w_h: Tensor, bias: Tensor) -> tuple[int, int, int]:
    """Check the shapes, and return units, H and D."""
    if x.ndim not in (2, 3) or w_x.shape[:1] + w_x.shape[3:] != (3, x.shape[-1]):
        wanted = "x (batch, time, D) and w_x (3, units, H, D)"
        raise ValueError(f"gru takes {wanted}, not {x.shape} and {w_x.shape}")
    _, units, H, D = w_x.shape
    expect_shape(w_h, (3, units, H, H), "w_h")
    expect_shape(bias, (3, units, H), "bias")
    return units, H, D


class GRU(Module):
    """`units` independent GRUs that read one input. Their states are side by side."""

    def __init__(self, input_size: int, hidden_size: int, *, units: int = 1) -> None:
        D, H = input_size, hidden_size
        self.w_x = init.glorot_uniform((3, units, H, D), D, H)
        self.w_h = init.uniform((3, units, H, H), 1 / math.sqrt(H))
        self.bias = init.parameter(np.zeros((3, units, H)))

    @takes_tensors
    def forward(
        self, x: Tensor, lengths: Any = None, h0: Tensor | None = None
    ) -> Tensor:
        return gru(x, self.w_x, self.w_h, self.bias, lengths, h0)
