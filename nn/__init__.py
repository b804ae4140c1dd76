"""A small autodiff engine. Read graph.py and tensor.py first; every other file holds one idea."""

from nn.adam import Adam, clip_grad_norm_
from nn.attention import attention
from nn.backend import manual_seed, use, xp
from nn.checks import takes_tensors as _takes_tensors
from nn.conv import Conv2d, conv2d
from nn.dropout import Dropout, dropout
from nn.elementwise import exp, log, relu, sigmoid, tanh
from nn.embedding import Embedding, embedding
from nn.gradcheck import gradcheck
from nn.graph import no_grad
from nn.gru import GRU, gru
from nn.join import concatenate, stack
from nn.linear import Linear, linear
from nn.module import Module
from nn.muon import Muon
from nn.norm import LayerNorm, layer_norm
from nn.softmax import cross_entropy, log_softmax, softmax
from nn.tensor import Tensor, record

__all__ = [
    "GRU",
    "Adam",
    "Conv2d",
    "Dropout",
    "Embedding",
    "LayerNorm",
    "Linear",
    "Module",
    "Muon",
    "Tensor",
    "attention",
    "clip_grad_norm_",
    "concatenate",
    "conv2d",
    "cross_entropy",
    "dropout",
    "embedding",
    "exp",
    "gradcheck",
    "gru",
    "layer_norm",
    "linear",
    "log",
    "log_softmax",
    "manual_seed",
    "no_grad",
    "record",
    "relu",
    "sigmoid",
    "softmax",
    "stack",
    "tanh",
    "use",
    "xp",
]

# An op is a function that returns a Tensor. Each gets its check for arrays here, so that it shows only its mathematics.
for _name in __all__:
    if getattr(globals()[_name], "__annotations__", {}).get("return") is Tensor:
        globals()[_name] = _takes_tensors(globals()[_name])
