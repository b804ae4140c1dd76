"""The recorded graph, and the backward pass: the chain rule, one node at a time."""

import itertools
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeAlias

from nn import anomaly
from nn.backend import Array, Grads, total
from nn.memory import keep_what_is_freed
from nn.rows import RowGradient, dense

Backward: TypeAlias = Callable[[Array], Grads]

_AGAIN = "run the forward pass again"
clock = itertools.count()
# During the backward pass, the time at which the op that is now running was recorded.
now = ContextVar("now", default=float("inf"))


class Edge(NamedTuple):
    """An input, as the op saw it."""

    node: "Node"
    shape: tuple[int, ...]
    dtype: Any
    version: int


class Node:
    """How one tensor was made. A leaf, such as a weight, has no edges.

    A node holds no value. So a value that no derivative needs is freed as soon as
    the forward pass has used it.
    """

    line = ""  # the user's line that called the op, under detect_anomaly

    def __init__(
        self, edges: Sequence[Edge | None] = (), backward: Backward | None = None
    ) -> None:
        self.edges = edges  # None for an input that needs no gradient
        self.backward = backward
        self.name = name_of_op(backward)
        self.born = next(clock)
        self.version = 0  # how many times the tensor was given a new value
        self.keeps_grad = not edges
        self.grad: Array | None = None


def name_of_op(backward: Backward | None) -> str:
    """An op is named after the function in which its backward was defined."""
    return getattr(backward, "__qualname__", "leaf").split(".<locals>.")[-2:][0]


def gradients(root: Node, upstream: Array) -> dict[Node, Array]:
    """Given ∂L/∂root, find ∂L/∂x for every leaf x. A graph can be used only once."""
    keep_what_is_freed()
    grads = {root: upstream}
    kept = {}
    for node in _newest_first(root):
        # Taking the function from the node frees what the forward pass saved.
        backward, node.backward = node.backward, None
        if node not in grads:
            continue
        # dy is complete: every op that used this node is newer, so it has already run.
        dy = grads.pop(node)
        if node.keeps_grad:
            kept[node] = dy
        if backward is None:
            continue
        for edge, dx in zip(node.edges, _run(node, backward, dense(dy))):
            if edge and dx is not None:  # the gradients along different paths add
                grads[edge.node] = grads[edge.node] + dx if edge.node in grads else dx
    return kept


def _run(node: Node, backward: Backward, dy: Array) -> Grads:
    """Run the backward pass of one op, and check what it returns."""
    token = now.set(node.born)
    try:
        dxs = backward(dy)
    finally:
        now.reset(token)
    op = f"the backward of {node.name}"
    if not isinstance(dxs, (tuple, list)) or len(dxs) != len(node.edges):
        raise TypeError(f"{op} must return a tuple of {len(node.edges)} gradient(s)")
    dxs = [edge and _fit(dx, edge, dy, op) for edge, dx in zip(node.edges, dxs)]
    if anomaly.blocks or node.line:
        line = node.line or "a line outside detect_anomaly"
        for dx in (dx for dx in dxs if dx is not None):
            anomaly.check(op, line, dense(dx), [dy])
    return dxs


def _newest_first(root: Node) -> list[Node]:
    """List every node under the root, with each op before its inputs."""
    found, unvisited = {root}, [root]
    while unvisited:
        node = unvisited.pop()
        if node.edges and node.backward is None:
            raise RuntimeError(f"this graph was already used by backward(): {_AGAIN}")
        for edge in filter(None, node.edges):
            if edge.version != edge.node.version:
                cause = "an assignment or an optimiser step changed an input"
                raise RuntimeError(f"{cause} of {node.name}: {_AGAIN}")
            if edge.node not in found:
                found.add(edge.node)
                unvisited.append(edge.node)
    # An op is recorded after its inputs. The leaves go last, whatever their `born`:
    # one that was loaded from a file has it from the clock of another process.
    return sorted(found, key=lambda node: -node.born if node.edges else 1)


def _fit(dx: Array, edge: Edge, dy: Array, op: str) -> Array:
    """Check one gradient, and undo broadcasting.

    A value that was copied gets the sum of the gradients of its copies.
    """
    if dx is None or isinstance(dx, RowGradient):
        return dx
    if dx.dtype not in (edge.dtype, dy.dtype):
        raise TypeError(f"{op} gave a {dx.dtype} gradient for a {edge.dtype} input")
    if dx.shape != edge.shape:
        aligned = (1,) * (dx.ndim - len(edge.shape)) + edge.shape
        fits = all(size in (1, wide) for size, wide in zip(aligned, dx.shape))
        if len(aligned) != dx.ndim or not fits:
            shapes = f"shape {dx.shape} for an input of {edge.shape}"
            raise ValueError(f"{op} gave a gradient of {shapes}")
        copied = tuple(i for i, size in enumerate(aligned) if size != dx.shape[i])
        dx = (total(dx, copied) if copied else dx).reshape(edge.shape)
    return dx.astype(edge.dtype, copy=False)
