"""Every op of the engine, described for the tester. A name is the op's own, then after a space which use of it."""

import math
import operator
import statistics

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import nn
from nn.testing import Case, shapes, size
from tests.nn import textbook
from tests.nn.tester import Op
from tests.nn.textbook import each, reduction


def axes(ndim):
    return st.integers(-ndim, ndim - 1)


@st.composite
def broadcasting_to(draw, shape):
    return tuple(1 if draw(st.booleans()) else n for n in shape[draw(st.integers(0, len(shape))) :])


@st.composite
def masks(draw, shape):
    """None, or a mask that broadcasts to the shape. Many have a row with nothing to keep."""
    if draw(st.integers(0, 3)) == 3:
        return None
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    return np.asarray(rng.random(draw(broadcasting_to(shape))) < draw(st.sampled_from([0.6, 0.3, 0.9])))


def whole_numbers(shape, highest, lowest=0):
    return arrays.arrays(np.int64, shape, elements=st.integers(lowest, highest), fill=st.nothing())


one_input = st.builds(Case, shapes() | st.just((2, 0)))
two_inputs = arrays.mutually_broadcastable_shapes(num_shapes=2, max_dims=3, max_side=3).map(
    lambda found: Case(*found.input_shapes)
)


@st.composite
def with_a_constant(draw):
    """The other operand is a number, a NumPy scalar, a list or an array, and never float32."""
    shape = draw(shapes())
    values = draw(whole_numbers(draw(broadcasting_to(shape)), 3, lowest=1))
    return Case(shape, c=draw(st.sampled_from([values, np.asarray(values / 2), values.tolist(), 2, np.float64(1.5)])))


@st.composite
def products(draw):
    found = draw(arrays.mutually_broadcastable_shapes(signature=np.matmul.signature, max_dims=2, max_side=3))
    return Case(*found.input_shapes)


@st.composite
def reductions(draw):
    shape = draw(shapes())
    several = arrays.valid_tuple_axes(len(shape), min_size=1) if shape else st.nothing()
    axis = draw(axes(len(shape)) | several | st.none()) if shape else None
    return Case(shape, axis=axis, keepdims=draw(st.booleans()))


@st.composite
def reshapes(draw):
    shape = draw(shapes())
    return Case(shape, to=draw(st.sampled_from([shape[::-1], (-1,), (1, -1, *shape[:1]), math.prod(shape)])))


@st.composite
def swaps(draw):
    shape = draw(shapes(1, 4))
    return Case(shape, first=draw(axes(len(shape))), second=draw(axes(len(shape))))


@st.composite
def permutations(draw):
    shape = draw(shapes(1, 4))
    order = draw(st.permutations(range(len(shape))))
    return Case(shape, order=[axis - len(shape) * draw(st.booleans()) for axis in order])


@st.composite
def flattenings(draw):
    shape = draw(shapes(1, 4))
    return Case(shape, start=draw(axes(len(shape))))


@st.composite
def choices(draw):
    found = draw(arrays.mutually_broadcastable_shapes(num_shapes=3, max_dims=3, max_side=3)).input_shapes
    return Case(*found[:2], mask=draw(arrays.arrays(bool, found[2], fill=st.nothing())))


@st.composite
def poolings(draw):
    kernel = draw(st.tuples(size, size) | size)
    height, width = (int(n) + draw(st.sampled_from([3, 0, 1, 4])) for n in np.broadcast_to(kernel, 2))
    return Case((*draw(shapes(1, 2)), height, width), kernel_size=kernel, stride=draw(st.none() | size | shapes(2, 2)))


@st.composite
def batch_norms(draw):
    channels = draw(size)
    shape = (draw(size) + 1, channels, draw(size), draw(size))
    return Case(shape, (channels,), (channels,), eps=draw(st.sampled_from([1e-3, np.float64(0.5)])))


@st.composite
def slices(draw):
    shape = draw(shapes())
    return Case(shape, index=draw(arrays.basic_indices(shape, allow_newaxis=True)))


@st.composite
def picks(draw):
    """Integer arrays or lists, with repeats and negatives, among slices and single integers."""
    shape, picked = draw(shapes(1)), draw(shapes(1, 2))
    index = []
    for n in shape[: draw(st.integers(1, len(shape)))]:
        ids = whole_numbers(picked, n - 1, lowest=-n)
        index.append(draw(ids | ids.map(np.ndarray.tolist) | st.just(slice(None)) | st.integers(-n, n - 1)))
    return Case(shape, index=tuple(index) if len(index) > 1 else index[0])


@st.composite
def selections(draw):
    shape = draw(shapes(1))
    return Case(shape, index=draw(arrays.arrays(bool, shape[: draw(st.integers(1, len(shape)))], fill=st.nothing())))


@st.composite
def concatenations(draw):
    shape = draw(shapes(1))
    axis = draw(axes(len(shape)))
    before, after = shape[: axis % len(shape)], shape[axis % len(shape) + 1 :]
    return Case(*[(*before, n, *after) for n in draw(st.lists(size | st.just(0), min_size=1, max_size=3))], axis=axis)


@st.composite
def stacks(draw):
    shape = draw(shapes())
    return Case(*[shape] * draw(size), axis=draw(axes(len(shape) + 1)))


@st.composite
def softmaxes(draw, masked):
    shape = draw(shapes(1))
    return Case(shape, axis=draw(axes(len(shape))), **({"mask": draw(masks(shape))} if masked else {}))


@st.composite
def classifications(draw):
    batch, classes = draw(size), draw(size)
    return Case((batch, classes), targets=draw(whole_numbers(batch, classes - 1)))


@st.composite
def padded_classifications(draw):
    batch, classes, ignored = draw(size) + 1, draw(size) + 1, draw(st.sampled_from([0, -100, -1]))
    targets = draw(whole_numbers(batch, classes - 1, lowest=1))
    targets[draw(st.lists(st.integers(0, batch - 1), min_size=1, max_size=batch - 1))] = ignored
    return Case((batch, classes), targets=targets, ignore_index=ignored)


@st.composite
def linears(draw):
    shape, outputs = draw(shapes(1)), draw(size)
    return Case(shape, (outputs, shape[-1]), *draw(st.sampled_from([[(outputs,)], []])))


@st.composite
def layer_norms(draw):
    shape = draw(shapes(1))
    return Case(shape, shape[-1:], shape[-1:], eps=draw(st.sampled_from([1e-3, np.float64(0.5)])))


@st.composite
def lookups(draw):
    count = draw(size)
    ids = draw(whole_numbers(draw(shapes() | st.just((0,))), count - 1))
    return Case((count, draw(size)), ids=ids, sparse=draw(st.booleans()))


@st.composite
def attentions(draw, square=False):
    batches = draw(arrays.mutually_broadcastable_shapes(num_shapes=3, max_dims=2, max_side=3)).input_shapes
    queries, keys, d, width = (draw(size) for _ in range(4))
    keys = queries if square else keys
    mask = draw(masks((*np.broadcast_shapes(*batches[:2]), queries, keys)))
    return Case((*batches[0], queries, d), (*batches[1], keys, d), (*batches[2], keys, width), mask=mask)


@st.composite
def convolutions(draw):
    def number_or_pair(*values):
        number = st.sampled_from(values)
        return draw(st.tuples(number, number) | number)

    options = {"stride": number_or_pair(1, 2, 3), "padding": number_or_pair(0, 1, 2), "dilation": number_or_pair(1, 2)}
    kernel, channels, filters = np.array([draw(size), draw(size)]), draw(size), draw(size)
    smallest = np.maximum((kernel - 1) * options["dilation"] + 1 - 2 * np.array(options["padding"]), 1)
    height, width = (int(n) + draw(st.sampled_from([3, 0, 1, 4])) for n in smallest)
    bias = draw(st.sampled_from([[(filters,)], []]))
    return Case((draw(size), channels, height, width), (filters, channels, *kernel.tolist()), *bias, **options)


@st.composite
def same_size_convolutions(draw):
    channels, dilation = draw(size), draw(st.sampled_from([1, 2, (1, 2)]))
    x, weight = ((draw(size), channels, draw(size), draw(size)) for _ in range(2))
    return Case(x, weight, stride=1, padding="same", dilation=dilation)


@st.composite
def recurrences(draw):
    batch, time, D, units, H = (draw(size) for _ in range(5))
    lengths = draw(st.none() | whole_numbers(batch, time) | whole_numbers(batch, time, lowest=1))
    x = (batch, time, D)
    if draw(st.booleans()):  # the sequences one after another
        x, batch = ((time, D), 1) if lengths is None else ((int(lengths.sum()), D), batch)
    h0 = draw(st.sampled_from([[(batch, units * H)], []]))
    return Case(x, (3, units, H, D), (3, units, H, H), (3, units, H), *h0, lengths=lengths)


def as_gru_op(gru):
    """The tester passes the tensors first."""
    return lambda x, w_x, w_h, bias, h0=None, lengths=None: gru(x, w_x, w_h, bias, lengths, h0)


def batch_norm(x, weight, bias, eps):
    layer = nn.BatchNorm2d(len(weight), eps)
    vars(layer).update(weight=weight, bias=bias)  # they may be constants here
    return layer(x)


def _dropout(x, p):
    """Which elements go is chance, so the op is asked that, under the same seed."""
    kept = nn.dropout(nn.Tensor(np.ones(x.shape)), p).numpy() != 0
    return x * kept / (1 - p) if p < 1 else x * 0


def _torch():
    import torch

    return torch


def _functional(name):
    return lambda *args, **options: getattr(_torch().nn.functional, name)(*args, **options)


def _torch_reduction(name):
    return lambda x, axis, keepdims: getattr(x, name)(tuple(range(x.ndim)) if axis is None else axis, keepdims)


def _torch_softmax(x, axis, mask):
    keep = _torch().tensor(True if mask is None else mask)
    return x.masked_fill(~keep, -1e30).softmax(axis) * keep


def _torch_attention(q, k, v, mask):
    batch = np.broadcast_shapes(q.shape[:-2], k.shape[:-2], v.shape[:-2])
    q, k, v = (x.expand(*batch, -1, -1) for x in (q, k, v))
    keep = _torch().tensor(True if mask is None else mask).expand(*q.shape[:-1], k.shape[-2])
    return _functional("scaled_dot_product_attention")(q, k, v, keep)


def _causal(attention):
    """The attention under a mask that also hides the later keys."""

    def attend(q, k, v, mask):
        earlier = np.tril(np.ones((q.shape[-2], k.shape[-2]), bool))
        return attention(q, k, v, earlier if mask is None else earlier & mask)

    return attend


def _arithmetic(name, positive=()):
    """Between two tensors, and with a constant on either side."""
    apply = getattr(operator, name)
    slow, constants = each(apply), with_a_constant()
    return {
        f"Tensor.__{name}__": Op(apply, slow, two_inputs, apply, positive),
        f"Tensor.__{name}__ constant": Op(
            lambda x, c: apply(x, c), lambda x, c: slow(x, c), constants, positive=(0,) if positive else ()
        ),
        f"Tensor.__r{name}__": Op(
            lambda x, c: apply(c, x), lambda x, c: slow(c, x), constants, positive=(0,) if positive else ()
        ),
    }


def _elementwise(name, function, positive=()):
    return {name: Op(getattr(nn, name), each(function), one_input, lambda x: getattr(x, name)(), positive)}


def _moving(function, cases, peer=True, **more):
    """NumPy's own method is the definition of an op that only moves values."""
    return Op(function, function, cases, function if peer else None, **more)


OPS = {
    **_arithmetic("add"),
    **_arithmetic("sub"),
    **_arithmetic("mul"),
    **_arithmetic("truediv", positive=(1,)),
    **_arithmetic("pow", positive=(0,)),
    "Tensor.__pow__ negative base": Op(
        lambda x, n: x**n, lambda x, n: math.prod([x] * n, start=x * 0 + 1), st.builds(Case, shapes(), n=size)
    ),
    "Tensor.__mul__ by itself": Op(lambda x: x * x, np.square, one_input, lambda x: x * x),
    "Tensor.__neg__": Op(operator.neg, each(operator.neg), one_input, operator.neg),
    "Tensor.__matmul__": Op(operator.matmul, textbook.matmul, products(), operator.matmul),
    "Tensor.__rmatmul__": Op(
        lambda x, c: c @ x,
        lambda x, c: textbook.matmul(c, x),
        st.builds(Case, st.sampled_from([(3,), (3, 2), (2, 3, 1)]), c=whole_numbers(st.sampled_from([3, (2, 3)]), 5)),
    ),
    "Tensor.sum": Op(nn.Tensor.sum, reduction(math.fsum), reductions(), _torch_reduction("sum")),
    "Tensor.mean": Op(nn.Tensor.mean, reduction(statistics.fmean), reductions(), _torch_reduction("mean")),
    "Tensor.max": Op(nn.Tensor.max, reduction(max), reductions(), _torch_reduction("amax")),
    "Tensor.reshape": _moving(lambda x, to: x.reshape(to), reshapes()),
    "Tensor.swapaxes": _moving(lambda x, first, second: x.swapaxes(first, second), swaps()),
    "Tensor.transpose": Op(
        lambda x, first, second: x.transpose(first, second),
        lambda x, first, second: x.swapaxes(first, second),
        swaps(),
        lambda x, first, second: x.transpose(first, second),
    ),
    "Tensor.permute": Op(
        lambda x, order: x.permute(*order),
        lambda x, order: x.transpose(order),
        permutations(),
        lambda x, order: x.permute(order),
    ),
    "Tensor.flatten": Op(
        nn.Tensor.flatten,
        lambda x, start: x.reshape(*x.shape[:start], -1),
        flattenings(),
        lambda x, start: x.flatten(start),
    ),
    "Tensor.__abs__": Op(abs, each(abs), one_input, abs),
    "Tensor.T": Op(lambda x: x.T, np.transpose, one_input, lambda x: x.permute(tuple(range(x.ndim))[::-1])),
    # PyTorch has no negative steps, and orders the axes otherwise when integers and arrays are mixed.
    "Tensor.__getitem__ slices": _moving(lambda x, index: x[index], slices(), peer=False),
    "Tensor.__getitem__ integers": _moving(lambda x, index: x[index], picks(), peer=False),
    "Tensor.__getitem__ booleans": _moving(lambda x, index: x[index], selections(), may_wait=True),
    **_elementwise("exp", math.exp),
    **_elementwise("log", math.log, positive=(0,)),
    **_elementwise("tanh", math.tanh),
    **_elementwise("sigmoid", lambda x: 1 / (1 + math.exp(-x))),
    **_elementwise("relu", lambda x: max(x, 0)),
    **_elementwise("sqrt", math.sqrt, positive=(0,)),
    **_elementwise("abs", math.fabs),
    **_elementwise("sin", math.sin),
    **_elementwise("cos", math.cos),
    "gelu": Op(
        nn.gelu,
        each(lambda x: x / 2 * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))),
        one_input,
        lambda x: _functional("gelu")(x, approximate="tanh"),
    ),
    "gelu exact": Op(
        lambda x: nn.gelu(x, "none"),
        each(lambda x: x * statistics.NormalDist().cdf(x)),
        one_input,
        _functional("gelu"),
        may_wait=True,
    ),
    "clip": Op(
        nn.clip,
        lambda x, low, high: np.clip(x, low, high),
        st.builds(Case, shapes(), low=st.sampled_from([-0.5, None, 1]), high=st.just(np.float64(0.25)))
        | st.builds(Case, shapes(), low=st.just(0), high=st.none()),
        lambda x, low, high: x.clamp(low, high),
    ),
    "where": Op(
        lambda x, y, mask: nn.where(mask, x, y),
        lambda x, y, mask: mask * x + ~mask * y,
        choices(),
        lambda x, y, mask: _torch().where(_torch().tensor(mask), x, y),
    ),
    "where constant": Op(
        lambda x, c: nn.where(x > 0, c, nn.where(x < -1, x, c)),
        lambda x, c: each(lambda x, c: x if x < -1 else c)(x, c),
        with_a_constant(),
    ),
    "mse_loss": Op(
        nn.mse_loss,
        lambda x, t: statistics.fmean(np.ravel((x - t) ** 2)),
        shapes().map(lambda shape: Case(shape, shape)),
        _functional("mse_loss"),
    ),
    "binary_cross_entropy_with_logits": Op(
        nn.binary_cross_entropy_with_logits,
        textbook.binary_cross_entropy_with_logits,
        shapes().map(lambda shape: Case(shape, shape)),
        _functional("binary_cross_entropy_with_logits"),
    ),
    "max_pool2d": Op(nn.max_pool2d, textbook.pooling(np.max), poolings(), _functional("max_pool2d")),
    "avg_pool2d": Op(nn.avg_pool2d, textbook.pooling(np.mean), poolings(), _functional("avg_pool2d")),
    "batch_norm": Op(
        batch_norm,
        textbook.batch_norm,
        batch_norms(),
        lambda x, weight, bias, eps: _functional("batch_norm")(x, None, None, weight, bias, True, eps=eps),
    ),
    "concatenate": Op(
        lambda *xs, axis: nn.concatenate(xs, axis),
        lambda *xs, axis: np.concatenate(xs, axis),
        concatenations(),
        lambda *xs, axis: _torch().cat(xs, axis),
    ),
    "stack": Op(
        lambda *xs, axis: nn.stack(xs, axis),
        lambda *xs, axis: np.stack(xs, axis),
        stacks(),
        lambda *xs, axis: _torch().stack(xs, axis),
    ),
    "softmax": Op(nn.softmax, textbook.softmax, softmaxes(masked=True), _torch_softmax),
    "log_softmax": Op(
        nn.log_softmax,
        lambda x, axis: np.log(textbook.softmax(x, axis)),
        softmaxes(masked=False),
        lambda x, axis: x.log_softmax(axis),
    ),
    "cross_entropy": Op(
        nn.cross_entropy,
        textbook.cross_entropy,
        classifications(),
        lambda logits, targets: _functional("cross_entropy")(logits, _torch().tensor(targets)),
    ),
    "cross_entropy ignore_index": Op(
        nn.cross_entropy,
        lambda x, targets, ignore_index: textbook.cross_entropy(
            x[targets != ignore_index], targets[targets != ignore_index]
        ),
        padded_classifications(),
        lambda x, targets, **options: _functional("cross_entropy")(x, _torch().tensor(targets), **options),
    ),
    "linear": Op(nn.linear, textbook.linear, linears(), _functional("linear")),
    "layer_norm": Op(
        nn.layer_norm,
        textbook.layer_norm,
        layer_norms(),
        lambda x, weight, bias, eps: _functional("layer_norm")(x, weight.shape, weight, bias, eps),
    ),
    "embedding": Op(
        lambda weight, ids, sparse: nn.embedding(ids, weight, sparse=sparse),
        textbook.embedding,
        lookups(),
        lambda weight, ids, sparse: _functional("embedding")(_torch().tensor(ids), weight),
    ),
    "dropout": Op(nn.dropout, _dropout, st.builds(Case, shapes(), p=st.sampled_from([0.5, np.float64(0.2), 0, 1]))),
    "attention": Op(nn.attention, textbook.attention, attentions(), _torch_attention),
    "conv2d": Op(nn.conv2d, textbook.conv2d, convolutions(), _functional("conv2d")),
    "attention is_causal": Op(
        lambda q, k, v, mask: nn.attention(q, k, v, mask, is_causal=True),
        _causal(textbook.attention),
        attentions(square=True),
        _causal(_torch_attention),
    ),
    "conv2d same": Op(nn.conv2d, textbook.same_size_conv2d, same_size_convolutions(), _functional("conv2d")),
    "gru": Op(
        as_gru_op(nn.gru),
        textbook.gru,
        recurrences(),
        lambda *tensors, lengths: textbook.gru(*tensors, lengths=lengths, library=_torch()),
    ),
}
