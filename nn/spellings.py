"""The spellings of PyTorch and NumPy that nn does not take, and what to write."""

from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from types import ModuleType
from typing import Any, NoReturn, TypeVar, cast

Function = TypeVar("Function", bound=Callable)

_DEVICE = 'nn.use("cuda") or nn.use("cpu"), before you make the model and the Tensors'

KEYWORDS = {
    "dim": "axis=",
    "keepdim": "keepdims=",
    "start_dim": "start=",
    "min": "low=",
    "max": "high=",
    "attn_mask": "mask=, in which True means keep",
    "hx": "h0=",
    "gradient": "upstream=",
    "retain_graph": "one backward() on the sum of the losses",
    "reduction": "the mean, and multiply it by the count if you need a sum",
}

# In these tables several names may share a row. {} stands for the name that was used.
TENSOR = {
    "abs cos exp log relu sigmoid sin sqrt tanh": "nn.{}(t)",
    "clip clamp clamp_": "nn.clip(t, low, high)",
    "softmax log_softmax": "nn.{}(t, axis)",
    "view view_as": "t.reshape(...)",
    "unsqueeze": "an index with None, such as t[:, None]",
    "squeeze": "t.reshape(...), or an index such as t[:, 0]",
    "expand expand_as repeat": "broadcasting, as in t + np.zeros(shape)",
    "split chunk": "slices, or np.split(t, parts, axis)",
    "gather": "an index, such as t[np.arange(len(ids)), ids]",
    "masked_fill masked_fill_": "nn.where(mask, value, t)",
    "contiguous": "t itself",
    "clone copy": "t * 1, or t.detach() for a copy outside the graph",
    "dim": "t.ndim",
    "numel": "t.size",
    "t": "t.T",
    "mT": "t.transpose(-2, -1)",
    "tolist": "t.numpy().tolist()",
    "pow square": "t ** n",
    "matmul mm bmm dot": "a @ b",
    "min": "-(-t).max(axis)",
    "var std": "the variance ((t - t.mean()) ** 2).mean(), and nn.sqrt",
    "norm": "nn.sqrt((t * t).sum())",
    "values indices": "t.max(axis) for the values, and t.argmax(axis) for the indices",
    "add_ sub_ mul_ div_": "+=, -=, *= or /= inside `with nn.no_grad():`",
    "zero_ fill_ copy_": "t.data[...] = values",
    "requires_grad_": "t.requires_grad = True",
    "float double half astype": "nn.Tensor(values, dtype=...)",
    "long int bool": "a NumPy array for ids and masks, since a Tensor holds floats",
    "to cuda device": _DEVICE,
    "cpu": "t.numpy(), which copies from either device",
}

MODULE = {
    "to cuda cpu": _DEVICE,
    "register_buffer": "self.name = nn.Tensor(values), which is saved and not trained",
    "register_parameter": "self.name = nn.Parameter(values)",
    "add_module": "self.name = layer",
    "apply children named_modules": "a loop over model.modules()",
    "buffers named_buffers": "model.state_dict()",
}

OPTIMISER = {
    "param_groups add_param_group": ".lr, and one optimiser for each group",
}

NN = {
    "cat concat": "nn.concatenate",
    "clamp": "nn.clip",
    "from_numpy as_tensor": "nn.Tensor",
    "zeros ones randn rand arange": "NumPy, as in nn.Tensor(np.zeros(shape))",
    "matmul bmm": "a @ b",
    "sum mean max argmax flatten": "t.{}(...)",
    "ModuleList ParameterList": "a plain list",
    "ModuleDict ParameterDict": "a plain dict",
    "functional F optim utils": "nn itself, as in nn.relu and nn.Adam",
    "CrossEntropyLoss NLLLoss": "nn.cross_entropy(logits, targets)",
    "MSELoss": "nn.mse_loss(prediction, target)",
    "BCELoss BCEWithLogitsLoss": "nn.binary_cross_entropy_with_logits(logits, target)",
    "Tanh Sigmoid Softmax AvgPool2d": "the function, as in Sequential(layer, nn.tanh)",
    "scaled_dot_product_attention MultiheadAttention": "nn.attention(q, k, v)",
    "LSTM RNN": "nn.GRU, or write it as lesson 14 does",
    "inference_mode": "nn.no_grad()",
    "device": _DEVICE,
}

NUMPY = {
    "clip concatenate cos exp log sin sqrt stack tanh where": "nn.{}",
    "sum mean max reshape": "t.{}",
    "absolute": "nn.abs",
    "maximum minimum": "nn.relu, nn.clip or nn.where",
    "dot vdot inner tensordot einsum": "the @ operator",
    "outer": "a[:, None] * b",
    "square": "t ** 2",
    "negative": "-t",
    "norm": "nn.sqrt((t * t).sum())",
    "transpose moveaxis": "t.permute",
    "ravel squeeze expand_dims": "t.reshape",
    "hstack vstack append": "nn.concatenate",
}

ONE_RESULT = (
    "A GRU has one result, the state after every step, and so has t.max(axis):"
    " write states = gru(x), and h = states[:, -1]"
)
FROZEN_ARE_NOT_LISTED = (
    "parameters() leaves out frozen weights, so a loop over it cannot thaw them:"
    " use module.requires_grad_(True)"
)


def ours(table: Mapping[str, str], name: str) -> str:
    """Look up our spelling. It is empty if the table does not have the name."""
    for names, spelling in table.items():
        if name in names and name in names.split():
            return spelling.format(name)
    return ""


def refuse(table: Mapping[str, str], owner: str, name: str) -> None:
    """Raise AttributeError with our spelling, if the table has the name."""
    if spelling := ours(table, name):
        raise AttributeError(f"{owner} has no `{name}`: use {spelling}")


def refuse_keywords(function: Callable, keywords: Iterable[str]) -> None:
    """Raise TypeError with our spelling, if a keyword is one of PyTorch's."""
    for name in keywords:
        if name in KEYWORDS:
            owner = function.__qualname__
            raise TypeError(f"{owner} has no `{name}=`: use {KEYWORDS[name]}")


def explains_keywords(method: Function) -> Function:
    """Make a method answer `dim=` and PyTorch's other keywords with our spelling."""

    @wraps(method)
    def explaining(*args: Any, **kwargs: Any) -> Any:
        if kwargs:
            refuse_keywords(method, kwargs)
        return method(*args, **kwargs)

    return cast(Function, explaining)


class TensorFile(ModuleType):
    """The module nn/tensor.py. It explains the mistake in `nn.tensor(values)`."""

    def __call__(self, *values: Any, **keywords: Any) -> NoReturn:
        raise TypeError("nn.tensor is a file, not a function: use nn.Tensor(values)")


class Size(int):
    """A Tensor's number of elements. It explains the mistake in `t.size(0)`."""

    def __call__(self, *axis: Any, **keywords: Any) -> NoReturn:
        raise TypeError(
            "t.size is the number of elements: use t.shape or t.shape[axis]"
        )

    def __array_ufunc__(
        self, ufunc: Any, method: str, *args: Any, **kwargs: Any
    ) -> Any:
        # NumPy would treat a subclass of int as int64, and turn float32 into float64.
        plain = (int(x) if isinstance(x, Size) else x for x in args)
        return getattr(ufunc, method)(*plain, **kwargs)
