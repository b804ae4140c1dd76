"""A table with one vector for each id."""

from typing import Any

from nn import init
from nn.backend import Array, Grads, to_device
from nn.checks import takes_tensors, whole_numbers
from nn.module import Module
from nn.rows import RowGradient, sum_rows
from nn.tensor import Tensor, record


@takes_tensors
def embedding(ids: Any, weight: Tensor, *, sparse: bool = False) -> Tensor:
    """y = weight[ids]

    With sparse=True the gradient is a RowGradient, and Adam moves only the rows used.
    """
    count, width = weight.shape
    ids = whole_numbers(ids, 0, count - 1, "ids")
    on_device = to_device(ids)

    def backward(dy: Array) -> Grads:
        # dweight[i] = the sum of dy over the places where i was looked up
        rows = dy.reshape(ids.size, width)
        if sparse:
            return (RowGradient.summing(ids.ravel(), rows, (count, width)),)
        return (sum_rows(on_device.ravel(), rows, count),)

    return record(weight.data[on_device], (weight,), backward)


class Embedding(Module):
    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        *,
        sparse: bool = False,
        std: float = 1.0,
    ) -> None:
        self.weight = init.normal((num_embeddings, embedding_dim), std)
        self.sparse = sparse

    def forward(self, ids: Any) -> Tensor:
        return embedding(ids, self.weight, sparse=self.sparse)
