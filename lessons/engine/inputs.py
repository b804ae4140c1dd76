"""Random inputs for the pieces. Shapes are small and numbers are short, so that a student can follow them on paper."""

import numpy as np
from numpy.random import Generator

from nn.backend import Array


def numbers(rng: Generator, *shape: int | np.integer) -> Array:
    """They have one decimal place, and none is 0."""
    return np.asarray(rng.choice([-1, 1], shape) * rng.integers(1, 20, shape) / 10)


def sizes(rng: Generator, axes: int | np.integer, least: int = 1) -> tuple[int, ...]:
    return tuple(rng.integers(least, 4, axes).tolist())


def one(rng: Generator, axes: int = 1, scale: float = 1, first: float | None = None) -> tuple:
    """One array with that many axes. The last has at least two elements, and may start with the value `first`."""
    x = scale * numbers(rng, *sizes(rng, axes - 1), *sizes(rng, 1, least=2))
    if first is not None:
        x[..., 0] = first
    return (x,)


def program(rng: Generator, texts: list[str]) -> tuple:
    return str(rng.choice(texts)), numbers(rng, 2), numbers(rng, 2), numbers(rng, 2)


def random_program(rng: Generator) -> tuple:
    names, lines = ["a", "b"], []
    for name in "cdefgh"[: rng.integers(2, 7)]:
        lines.append(f"{name} = {rng.choice(names)} {rng.choice(['+', '*'])} {rng.choice(names)}")
        names.append(name)
    return program(rng, ["; ".join([*lines, f"y = {names[-1]} * a + b"])])


def _broadcast_from(rng: Generator, shape: tuple[int, ...], added: bool, stretched: bool) -> tuple[int, ...]:
    """A shape that broadcasts to this one."""
    kept = shape[rng.integers(1, len(shape) + 1) :] if added else shape
    return tuple(1 if stretched and rng.random() < 0.5 else size for size in kept)


def broadcast_gradient(rng: Generator, added: bool = False, stretched: bool = False) -> tuple:
    shape = sizes(rng, rng.integers(1, 4), least=1 if stretched else 2)
    return numbers(rng, *shape), _broadcast_from(rng, shape, added, stretched)


def pair(rng: Generator, broadcast: bool = False) -> tuple:
    shape = sizes(rng, rng.integers(1, 4))
    shapes = [_broadcast_from(rng, shape, broadcast and rng.random() < 0.4, broadcast) for _ in "ab"]
    return tuple(numbers(rng, *each) for each in shapes)


def matrices(rng: Generator, axes: int = 2, broadcast: bool = False) -> tuple:
    (n, k, m), batch = sizes(rng, 3), sizes(rng, axes - 2, least=2)
    a, b = (_broadcast_from(rng, batch, broadcast and rng.random() < 0.4, broadcast) for _ in "ab")
    return numbers(rng, *a, n, k), numbers(rng, *b, k, m)


def logits(rng: Generator, most_rows: int = 1, scale: float = 1) -> tuple:
    batch, classes = rng.integers(1, most_rows + 1), rng.integers(2, 4)
    return scale * numbers(rng, batch, classes), rng.integers(0, classes, batch)


def linear(rng: Generator) -> tuple:
    inputs, outputs = sizes(rng, 2)
    return numbers(rng, *sizes(rng, rng.integers(1, 3)), inputs), numbers(rng, outputs, inputs), numbers(rng, outputs)


def adam(rng: Generator, parameters: int = 1, steps: int = 1, eps: float = 1e-8, missing: bool = False) -> tuple:
    shapes = [sizes(rng, number + 1) for number in range(parameters)]
    gradients = [[numbers(rng, *shape) for shape in shapes] for _ in range(steps)]
    if missing:
        gradients[rng.integers(steps - 1)][rng.integers(parameters)] = None
    return [numbers(rng, *shape) for shape in shapes], gradients, 0.1, (0.8, 0.9), eps


def ids(rng: Generator, repeated: bool = False, axes: int = 1) -> tuple:
    chosen = rng.integers(0, 2, (*sizes(rng, axes - 1), 3)) if repeated else rng.permutation(3)[:2]
    return chosen, numbers(rng, 3, *sizes(rng, 1))


def layer_norm(rng: Generator, axes: int = 1, eps: float = 1e-5) -> tuple:
    width = rng.integers(3, 5)
    x = numbers(rng, *sizes(rng, axes - 1), width)
    x[..., 0] = 2  # larger than the others, so that no row has the variance 0
    return x, numbers(rng, width), numbers(rng, width), eps


def gru(rng: Generator) -> tuple:
    batch, time, width, hidden = sizes(rng, 4)
    return numbers(rng, batch, time, width), *numbers(rng, 3, hidden, hidden + width)


def gru_step(rng: Generator) -> tuple:
    x, *weights = gru(rng)
    return x[:, 0], numbers(rng, len(x), len(weights[0])), *weights


def attention(rng: Generator, axes: int = 2, masked: bool = False, scale: float = 1) -> tuple:
    batch, (queries, D, width), [keys] = sizes(rng, axes - 2), sizes(rng, 3), sizes(rng, 1, least=2)
    mask = rng.random((queries, keys)[rng.integers(2) :]) < 0.5
    mask[..., rng.integers(keys)] = True
    q, k, v = numbers(rng, *batch, queries, D), numbers(rng, *batch, keys, D), numbers(rng, *batch, keys, width)
    return scale * q, k, v, mask if masked else None


def conv2d(rng: Generator, channels: bool = False, strided: bool = False, padded: bool = False) -> tuple:
    (N, C, filters), kernel = sizes(rng, 3) if channels else (1, 1, 1), sizes(rng, 2)
    picture = [size + rng.integers(0, 4) for size in kernel]
    options = int(rng.integers(2, 4)) if strided else 1, int(rng.integers(1, 3)) if padded else 0
    return numbers(rng, N, C, *picture), numbers(rng, filters, C, *kernel), numbers(rng, filters), *options
