"""A small autodiff engine. Read graph.py and tensor.py first."""

from types import ModuleType
from typing import TYPE_CHECKING

from nn import checks, tensor
from nn.adam import Adam, AdamW
from nn.anomaly import detect_anomaly
from nn.attention import attention
from nn.backend import manual_seed, use, xp
from nn.batch_norm import BatchNorm2d
from nn.clipping import clip_grad_norm_
from nn.conv import Conv2d, conv2d
from nn.dropout import Dropout, dropout
from nn.elementwise import ReLU, clip, cos, exp, log, relu, sigmoid, sin, sqrt, tanh
from nn.elementwise import abs as abs
from nn.embedding import Embedding, embedding
from nn.gelu import GELU, gelu
from nn.gradcheck import gradcheck
from nn.gru import GRU, gru
from nn.join import concatenate, stack, where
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

# nn.abs is left out so that `from nn import *` keeps Python's abs.
__all__ = [
    name
    for name, value in vars().items()
    if name[0] != "_" and name not in ("ModuleType", "TYPE_CHECKING", "abs")
    if not isinstance(value, ModuleType)
]

tensor.__class__ = checks.TensorFile

if not TYPE_CHECKING:  # a type checker would accept every name
    __getattr__ = checks.explaining(checks.TENSOR_AND_NN, "nn")
