"""How each part of an engine is tried: every function takes the engine and plain inputs, and returns plain results."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nn.backend import Array


class Misuse(Exception):
    """An op does not record itself in the way that the backward pass needs. The message says what to change."""


def _op(engine: Any, op: Callable, arrays: list[Array], dy: Array | None) -> tuple:
    """The output of the op or, if there is an upstream gradient, the gradient of each input."""
    inputs = [engine.Tensor(array) for array in arrays]
    y = op(*inputs)
    if not isinstance(y, engine.Tensor):
        raise Misuse(f"Return a Tensor, not {'None' if y is None else type(y).__name__}.")
    if dy is None:
        return (y.data,)
    _watch_graph(engine, y)
    y.backward(dy)
    if any(x.grad is None for x in inputs):
        raise Misuse("An input got no gradient. The graph does not record what you compute from `.data` alone.")
    return tuple(x.grad for x in inputs)


def _watch_graph(engine: Any, root: Any) -> None:
    unvisited, seen = [root], set()
    while unvisited:
        if (node := unvisited.pop()) not in seen:
            seen.add(node)
            _watch(engine, node)
            unvisited += node.inputs


def _watch(engine: Any, node: Any) -> None:
    """Check a Tensor's inputs now, and what its backward function returns later."""
    backward_fn = node.backward_fn
    if not isinstance(node.inputs, tuple | list):
        raise Misuse("The inputs must be a tuple. For one input, write `(x,)`, with the comma.")
    if not all(isinstance(x, engine.Tensor) for x in node.inputs):
        raise Misuse("Every input must be a Tensor. Leave ids and targets out, and put other arrays into Tensor(…).")
    if node.inputs and backward_fn in (None, engine.backward):
        raise Misuse("Give the result this op's own `backward_fn`. `backward` is the function of piece 2.")

    def checked(dy: Array) -> Any:
        gradients = backward_fn(dy)
        if not isinstance(gradients, tuple | list) or len(gradients) != len(node.inputs):
            raise Misuse("`backward_fn` must return a tuple with one gradient for each input, such as `(dx,)`.")
        if any(isinstance(gradient, engine.Tensor) for gradient in gradients):
            raise Misuse("A gradient is an array. In `backward_fn`, compute with `x.data`, not with the Tensor x.")
        return gradients

    node.backward_fn = checked


def backward(engine: Any, program: str, a: Array, b: Array, upstream: Array) -> tuple:
    """Run a program that computes y from the leaves a and b. Its `+` gives one and the same array to both inputs."""
    calls = []

    def add(x: Any, y: Any) -> Any:
        def backward_fn(dy: Array) -> tuple:
            calls.append(1)
            return dy, dy

        return engine.Tensor(x.data + y.data, (x, y), backward_fn)

    engine.add = add
    names = {"a": engine.Tensor(a), "b": engine.Tensor(b), "upstream": upstream}
    exec(program, names)
    engine.backward(names["y"], upstream)
    return names["a"].grad, names["b"].grad, len(calls)


def unbroadcast(engine: Any, dy: Array, shape: tuple) -> Array:
    return engine.unbroadcast(dy, shape)


def binary(name: str) -> Callable:
    return lambda engine, a, b, dy=None: _op(engine, getattr(engine, name), [a, b], dy)


def unary(name: str) -> Callable:
    return lambda engine, x, dy=None: _op(engine, getattr(engine, name), [x], dy)


def cross_entropy(engine: Any, logits: Array, targets: Array, dy: Array | None = None) -> tuple:
    return _op(engine, lambda x: engine.cross_entropy(x, targets), [logits], dy)


def linear_start(engine: Any, inputs: int, outputs: int) -> tuple:
    layer = engine.Linear(inputs, outputs)
    are_parameters = isinstance(layer.weight, engine.Parameter) and isinstance(layer.bias, engine.Parameter)
    return are_parameters, np.array(layer.weight.shape), layer.bias.data


def linear_weights(engine: Any, inputs: int, outputs: int) -> tuple:
    """With 20,000 weights, chance alone does not change the first decimal place."""
    first, second = (engine.Linear(inputs, outputs).weight.data for _ in range(2))
    std = np.sqrt(2 / (inputs + outputs))
    return round(first.mean() / std, 1), round(first.var() / std**2, 1), (first != second).any()


def linear(engine: Any, x: Array, weight: Array, bias: Array, dy: Array | None = None) -> tuple:
    def layer_with(x: Any, weight: Any, bias: Any) -> Any:
        layer = engine.Linear(*weight.shape[::-1])
        layer.weight, layer.bias = weight, bias
        return layer(x)

    return _op(engine, layer_with, [x, weight, bias], dy)


def adam(engine: Any, start: list[Array], gradients_by_step: list[list], lr: float, betas: tuple, eps: float) -> list:
    parameters = [engine.Parameter(values.copy()) for values in start]
    optimiser = engine.Adam(parameters, lr, betas, eps)
    for gradients in gradients_by_step:
        for parameter, gradient in zip(parameters, gradients):
            parameter.grad = gradient
        optimiser.step()
    return [parameter.data for parameter in parameters]


def embedding(engine: Any, ids: Array, weight: Array, dy: Array | None = None) -> tuple:
    return _op(engine, lambda table: engine.embedding(ids, table), [weight], dy)


def layer_norm(engine: Any, x: Array, weight: Array, bias: Array, eps: float, dy: Array | None = None) -> tuple:
    return _op(engine, lambda *inputs: engine.layer_norm(*inputs, eps), [x, weight, bias], dy)


def _gru(engine: Any, W_z: Any, W_r: Any, W: Any) -> Any:
    hidden, both = W.shape
    gru = engine.GRU(both - hidden, hidden)
    gru.W_z.weight, gru.W_r.weight, gru.W.weight = W_z, W_r, W
    return gru


def gru_step(engine: Any, x: Array, h: Array, W_z: Array, W_r: Array, W: Array, dy: Array | None = None) -> tuple:
    return _op(engine, lambda x, h, *weights: _gru(engine, *weights).step(h, x), [x, h, W_z, W_r, W], dy)


def gru(engine: Any, x: Array, W_z: Array, W_r: Array, W: Array, dy: Array | None = None) -> tuple:
    def second_call(x: Any, *weights: Any) -> Any:
        layer = _gru(engine, *weights)
        layer(x)  # a call must leave no state behind for the next
        return layer(x)

    return _op(engine, second_call, [x, W_z, W_r, W], dy)


def attention(engine: Any, q: Array, k: Array, v: Array, mask: Array | None, dy: Array | None = None) -> tuple:
    return _op(engine, lambda *inputs: engine.attention(*inputs, mask), [q, k, v], dy)


def conv2d(engine: Any, x: Array, weight: Array, bias: Array, stride: int, padding: int, dy: Any = None) -> tuple:
    return _op(engine, lambda *inputs: engine.conv2d(*inputs, stride, padding), [x, weight, bias], dy)
