"""A small autodiff engine. Read graph.py and tensor.py first."""

from typing import TYPE_CHECKING

from nn import spellings, tensor
from nn.adam import Adam, AdamW
from nn.attention import attention
from nn.backend import manual_seed, use, xp
from nn.batch_norm import BatchNorm2d
from nn.clipping import clip_grad_norm_
from nn.conv import Conv2d, conv2d
from nn.dropout import Dropout, dropout
from nn.elementwise import (
    GELU,
    ReLU,
    clip,
    cos,
    exp,
    gelu,
    log,
    relu,
    sigmoid,
    sin,
    sqrt,
    tanh,
    where,
)
from nn.elementwise import abs as abs
from nn.embedding import Embedding, embedding
from nn.gradcheck import gradcheck
from nn.gru import GRU, gru
from nn.join import concatenate, stack
from nn.linear import Linear, linear
from nn.losses import binary_cross_entropy_with_logits, mse_loss
from nn.module import Module
from nn.muon import Muon
from nn.norm import LayerNorm, layer_norm
from nn.pool import MaxPool2d, avg_pool2d, max_pool2d
from nn.recording import no_grad
from nn.sequential import Flatten, Sequential
from nn.sgd import SGD
from nn.softmax import cross_entropy, log_softmax, softmax
from nn.storage import load, save
from nn.tensor import Parameter, Tensor, record

# nn.abs is public too. It is left out so that `from nn import *` keeps Python's abs.
__all__ = [
    "GELU",
    "GRU",
    "SGD",
    "Adam",
    "AdamW",
    "BatchNorm2d",
    "Conv2d",
    "Dropout",
    "Embedding",
    "Flatten",
    "LayerNorm",
    "Linear",
    "MaxPool2d",
    "Module",
    "Muon",
    "Parameter",
    "ReLU",
    "Sequential",
    "Tensor",
    "attention",
    "avg_pool2d",
    "binary_cross_entropy_with_logits",
    "clip",
    "clip_grad_norm_",
    "concatenate",
    "conv2d",
    "cos",
    "cross_entropy",
    "dropout",
    "embedding",
    "exp",
    "gelu",
    "gradcheck",
    "gru",
    "layer_norm",
    "linear",
    "load",
    "log",
    "log_softmax",
    "manual_seed",
    "max_pool2d",
    "mse_loss",
    "no_grad",
    "record",
    "relu",
    "save",
    "sigmoid",
    "sin",
    "softmax",
    "sqrt",
    "stack",
    "tanh",
    "use",
    "where",
    "xp",
]

tensor.__class__ = spellings.TensorFile

if not TYPE_CHECKING:  # a type checker would accept every name

    def __getattr__(name):
        spellings.refuse(spellings.NN, "nn", name)
        raise AttributeError(f"module 'nn' has no attribute {name!r}")
