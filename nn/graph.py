"""The recorded graph, and the backward pass: the chain rule, applied to one node at a time."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeAlias

from nn.backend import Array
from nn.rows import RowGradient

Grads: TypeAlias = Sequence[Array | None]  # one gradient for each input of an op; None where none is needed
Backward: TypeAlias = Callable[[Array], Grads]

recording = ContextVar("recording", default=True)
_clock = itertools.count()


@contextmanager
def no_grad() -> Iterator[None]:
    """Record nothing inside this block, or inside the function that `@no_grad()` decorates."""
    token = recording.set(False)
    try:
        yield
    finally:
        recording.reset(token)


class Edge(NamedTuple):
    """An input, as the op saw it."""

    node: "Node"
    shape: tuple[int, ...]
    dtype: Any
    version: int


class Node:
    """How one tensor was made. A leaf, such as a weight, has no edges.

    A node holds no value. So a value that no derivative needs is freed as soon as the forward pass has used it.
    """

    def __init__(self, edges: Sequence[Edge | None] = (), backward: Backward | None = None) -> None:
        self.edges = edges  # None for an input that needs no gradient
        self.backward = backward
        self.name = getattr(backward, "__qualname__", "leaf").partition(".<locals>")[0]
        self.born = next(_clock)
        self.version = 0  # how many optimiser steps have changed the tensor
        self.keeps_grad = not edges
        self.grad: Array | None = None


def gradients(root: Node, upstream: Array) -> dict[Node, Array]:
    """Given ∂L/∂root, find ∂L/∂x for every leaf x under it. This uses the graph up."""
    grads = {root: upstream}
    kept = {}
    for node in _newest_first(root):
        backward, node.backward = node.backward, None  # lets go of what the forward pass saved
        if node not in grads:
            continue
        dy = grads.pop(node)  # complete, because every user of this node is newer and has had its turn
        if node.keeps_grad:
            kept[node] = dy
        if backward is None:
            continue
        dy = dy.dense() if isinstance(dy, RowGradient) else dy
        dxs = backward(dy)
        if not isinstance(dxs, tuple | list) or len(dxs) != len(node.edges):
            raise TypeError(f"the backward of {node.name} must return a tuple of {len(node.edges)} gradient(s)")
        for edge, dx in zip(node.edges, dxs):
            if edge is not None and dx is not None:
                dx = dx if isinstance(dx, RowGradient) else _fit(dx, edge, dy, node.name)
                grads[edge.node] = grads[edge.node] + dx if edge.node in grads else dx  # paths add
    return kept


def _newest_first(root: Node) -> list[Node]:
    """Every node under the root. An op is recorded after its inputs, so this puts users before what they use."""
    found, unvisited = {root}, [root]
    while unvisited:
        node = unvisited.pop()
        if node.edges and node.backward is None:
            raise RuntimeError("this graph was already used by backward(): run the forward pass again")
        for edge in filter(None, node.edges):
            if edge.version != edge.node.version:
                raise RuntimeError(f"an optimiser step changed an input of {node.name}: run the forward pass again")
            if edge.node not in found:
                found.add(edge.node)
                unvisited.append(edge.node)
    return sorted(found, key=lambda node: -node.born)


def _fit(dx: Array, edge: Edge, dy: Array, op: str) -> Array:
    """Check one gradient, and undo broadcasting: a value that was copied gets the sum of its copies' gradients."""
    if dx.dtype not in (edge.dtype, dy.dtype):
        raise TypeError(f"the backward of {op} gave a {dx.dtype} gradient for a {edge.dtype} input")
    if dx.shape != edge.shape:
        aligned = (1,) * (dx.ndim - len(edge.shape)) + edge.shape
        if len(aligned) != dx.ndim or any(size not in (1, wide) for size, wide in zip(aligned, dx.shape)):
            raise ValueError(f"the backward of {op} gave a gradient of shape {dx.shape} for an input of {edge.shape}")
        dx = dx.sum(tuple(axis for axis, size in enumerate(aligned) if size == 1)).reshape(edge.shape)
    return dx.astype(edge.dtype, copy=False)
