"""The recorded graph, and the backward pass: the chain rule, one node at a time."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from nn.backend import Array, widened
from nn.rows import RowGradient, dense

# One gradient for each input of an op, or None where none is needed.
Grads: TypeAlias = Sequence[Array | None]
Backward: TypeAlias = Callable[[Array], Grads]

_clock = itertools.count()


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

    def __init__(
        self, edges: Sequence[Edge | None] = (), backward: Backward | None = None
    ) -> None:
        self.edges = edges  # None for an input that needs no gradient
        self.backward = backward
        self.name = getattr(backward, "__qualname__", "leaf").partition(".<locals>")[0]
        self.born = next(_clock)
        self.version = 0  # how many times the tensor was given a new value
        self.keeps_grad = not edges
        self.grad: Array | None = None


def gradients(root: Node, upstream: Array) -> dict[Node, Array]:
    """Given ∂L/∂root, find ∂L/∂x for every leaf x. A graph can be used only once."""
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
        dy = dense(dy)
        dxs = backward(dy)
        if not isinstance(dxs, (tuple, list)) or len(dxs) != len(node.edges):
            raise TypeError(
                f"the backward of {node.name} must return a tuple of"
                f" {len(node.edges)} gradient(s)"
            )
        for edge, dx in zip(node.edges, dxs):
            if edge is None or dx is None:
                continue
            if not isinstance(dx, RowGradient):
                dx = _fit(dx, edge, dy, node.name)
            if edge.node in grads:
                dx = grads[edge.node] + dx  # paths add
            grads[edge.node] = dx
    return kept


def _newest_first(root: Node) -> list[Node]:
    """List every node under the root, with each op before its inputs."""
    found, unvisited = {root}, [root]
    while unvisited:
        node = unvisited.pop()
        if node.edges and node.backward is None:
            raise RuntimeError(
                "this graph was already used by backward(): run the forward pass again"
            )
        for edge in filter(None, node.edges):
            if edge.version != edge.node.version:
                raise RuntimeError(
                    f"an assignment or an optimiser step changed an input of"
                    f" {node.name}: run the forward pass again"
                )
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
    if dx.dtype not in (edge.dtype, dy.dtype):
        raise TypeError(
            f"the backward of {op} gave a {dx.dtype} gradient for a {edge.dtype} input"
        )
    if dx.shape != edge.shape:
        aligned = (1,) * (dx.ndim - len(edge.shape)) + edge.shape
        fits = all(size in (1, wide) for size, wide in zip(aligned, dx.shape))
        if len(aligned) != dx.ndim or not fits:
            raise ValueError(
                f"the backward of {op} gave a gradient of shape {dx.shape}"
                f" for an input of {edge.shape}"
            )
        copied = tuple(axis for axis, size in enumerate(aligned) if size == 1)
        dx = widened(dx).sum(copied).reshape(edge.shape)  # never a sum in float16
    return dx.astype(edge.dtype, copy=False)
