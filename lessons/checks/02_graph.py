import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import nn
from lessons import Exercise


def divide_by_the_engine(a: float, b: float, dy: float) -> tuple:
    top, bottom = nn.Tensor(np.float64(a), requires_grad=True), nn.Tensor(np.float64(b), requires_grad=True)
    (top / bottom).backward(dy)
    return top.grad, bottom.grad


@dataclass(eq=False)
class Node:
    """Like the lesson's."""

    value: float
    born: int
    inputs: tuple = ()
    backward: Any = None


def a_graph_and_a_leaf(rng: np.random.Generator) -> tuple[list[Node], Node]:
    """Three leaves and six ops. The last but one uses a node twice, and the last joins two paths from x."""
    nodes = [Node(value, born) for born, value in enumerate(rng.uniform(0.5, 1.5, 3).tolist())]

    def op(value: float, inputs: tuple, *slopes: float) -> Node:
        nodes.append(Node(value, len(nodes), inputs, lambda dy: tuple(dy * slope for slope in slopes)))
        return nodes[-1]

    def times(a: Node, b: Node) -> Node:
        return op(a.value * b.value, (a, b), b.value, a.value)

    x, w, b = (nodes[i] for i in rng.permutation(3))
    p = times(w, x)
    s = op(p.value + b.value, (p, b), 1, 1)
    h = op(math.tanh(s.value), (s,), 1 - math.tanh(s.value) ** 2)
    q = times(h, w)
    times(times(q, q), x)
    return nodes, x


def forward_mode(
    nodes: list[Node],
    x: Node,
    other_leaves: float = 0,
    term: Callable = lambda local, slope: local * slope,
    combine: Callable = sum,
    pair: Callable = zip,
) -> dict[Node, float]:
    """The right answer, until one of the defaults is changed."""
    slopes: dict[Node, float] = {}
    for y in nodes:
        if y.inputs:
            slopes[y] = combine([term(local, slopes[v]) for v, local in pair(y.inputs, y.backward(1))])
        else:
            slopes[y] = 1 if y is x else other_leaves
    return slopes


def slopes_in_order(answer: Callable, nodes: list[Node], x: Node) -> Any:
    slopes = answer(list(nodes), x)
    if not isinstance(slopes, dict):
        raise TypeError(f"the result should be a dict from node to slope, not a {type(slopes).__name__}")
    return np.array([slopes.get(node, 0) for node in nodes], float)


EXERCISES = [
    Exercise(
        "divide_backward",
        inputs=lambda rng: tuple((rng.uniform(1.2, 3, 3) * rng.choice([-1, 1], 3)).tolist()),
        right=lambda a, b, dy: (dy / b, -dy * a / b**2),
        results=["da", "db"],
        slips={
            "da is right, but db has the wrong sign. The derivative of b⁻¹ is −b⁻².": (
                lambda a, b, dy: (dy / b, dy * a / b**2)
            ),
            "those are the local slopes alone. The chain rule multiplies each by dy.": (
                lambda a, b, dy: (1 / b, -a / b**2)
            ),
            "da is right, but db has lost the factor a, which stays when you differentiate a · b⁻¹ by b.": (
                lambda a, b, dy: (dy / b, -dy / b**2)
            ),
            "da is right, but db needs b squared: differentiating lowers the power from −1 to −2.": (
                lambda a, b, dy: (dy / b, -dy * a / b)
            ),
            "both are right, but swapped. Return them in the order of the inputs: da, db.": (
                lambda a, b, dy: (-dy * a / b**2, dy / b)
            ),
        },
        shortcut=divide_by_the_engine,
    ),
    Exercise(
        "forward_mode",
        inputs=a_graph_and_a_leaf,
        right=forward_mode,
        use=slopes_in_order,
        results=["the slope at nodes"],
        forbidden=["nn", "__main__.gradients"],
        slips={
            "every leaf starts at 1 in your answer. Nudging x moves no other leaf, so the others start at 0.": (
                partial(forward_mode, other_leaves=1)
            ),
            "every slope is 0 in your answer. x is a leaf too: see that it starts at 1, and is not then set to 0.": (
                lambda nodes, x: dict.fromkeys(nodes, 0)
            ),
            "only a node's last input counts in your answer. Each input brings a term, and the terms add.": (
                partial(forward_mode, combine=lambda terms: terms[-1])
            ),
            "only a node's first input counts in your answer. Each input brings a term, and the terms add.": (
                partial(forward_mode, combine=lambda terms: terms[0])
            ),
            "you add up the inputs' slopes as they are. Multiply each by the local slope on its arrow first.": (
                partial(forward_mode, term=lambda local, slope: slope)
            ),
            "you add up the local slopes alone. Multiply each by the slope that has reached that input.": (
                partial(forward_mode, term=lambda local, slope: local)
            ),
            "when one node is both inputs of an op, as in a * a, you count it once. It has two arrows, and both add.": (
                partial(forward_mode, pair=lambda inputs, slopes: dict(zip(inputs, slopes)).items())
            ),
        },
    ),
]
