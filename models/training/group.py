"""The processes that share one training. Each takes a shard of every batch, and their gradients are added up.

Every process then makes the same update, so the weights are never sent. Only rank 0 evaluates and writes.
"""

from collections.abc import Sequence

import numpy as np

import nn
from nn.backend import to_device, to_host
from nn.rows import RowGradient


class Group:
    """A group of one process. A larger group replaces `add_up` and `gather`."""

    rank, size = 0, 1

    def add_up(self, values: np.ndarray) -> np.ndarray:
        """The sum over the processes. Each of them waits here for all the others."""
        return values

    def gather(self, values: np.ndarray) -> np.ndarray:
        """Every process's vector, joined end to end."""
        return values

    def from_rank_0(self, content: bytes) -> bytes:
        return self.gather(np.frombuffer(content if self.rank == 0 else b"", np.uint8)).tobytes()

    def shard(self, batch: np.ndarray) -> tuple[np.ndarray, float]:
        """This process's examples, and their weight in the batch's mean. With none left, it repeats one at weight 0."""
        mine = batch[self.rank :: self.size]
        return (mine if len(mine) else batch[:1]), len(mine) / len(batch)

    def add_up_gradients(self, parameters: Sequence[nn.Tensor]) -> None:
        if self.size == 1:
            return
        dense = [p for p in parameters if p.grad is not None and not isinstance(p.grad, RowGradient)]
        total = to_device(self.add_up(to_host(nn.xp.concatenate([p.grad.ravel() for p in dense]))))  # one message
        for p in dense:
            p.grad, total = total[: p.size].reshape(p.shape), total[p.size :]
        for p in parameters:
            if isinstance(p.grad, RowGradient):  # each process used other rows
                rows = to_device(self.gather(to_host(p.grad.rows).ravel())).reshape(-1, p.shape[1])
                p.grad = RowGradient.summing(self.gather(p.grad.ids), rows, p.shape)


ALONE = Group()
