"""Adam on one long vector that holds all the parameters.

FABIR has 172 parameters, and most are so small that a call's overhead is larger than
its work. Joined, they need one call of the same formula.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from operator import call

from nn.adam import Adam, update
from nn.backend import Array, chunks, xp
from nn.rows import RowGradient


def flatten(arrays: Sequence[Array]) -> tuple[Array, list[Array]]:
    """Copy arrays into one vector. Returns it, and a view of each array's part."""
    vector = xp.concatenate([x.ravel() for x in arrays])
    parts = xp.split(vector, list(accumulate(x.size for x in arrays)))
    return vector, [part.reshape(x.shape) for part, x in zip(parts, arrays)]


class FlatAdam(Adam):
    """Adam, with each weight and its two moments stored as views of long vectors.

    So a step changes `.data` in place. The saved state is the same as Adam's.
    """

    _vectors: Sequence[Array] = ()  # w, m and v
    _views: Sequence[Array] = ()  # their parts

    def step(self, map: Callable = map) -> None:
        moving = self._moving()
        # To share a vector, they need dense gradients, one dtype and one step count.
        kinds = {
            i: (self.parameters[i].dtype, self.m[i].dtype, self.t[i])
            for i in moving
            if not isinstance(self.parameters[i].grad, RowGradient)
        }
        together = [i for i in kinds if kinds[i] == next(iter(kinds.values()))]
        tasks = [partial(self._move, i) for i in sorted({*moving} - {*together})]
        if together:
            w, m, v = self._lay_out(together)
            g = xp.concatenate([self.parameters[i].grad.ravel() for i in together])
            numbers, *_ = [self._count_step(i) for i in together]  # all are equal
            # A piece of the four vectors stays in the cache.
            for c in chunks(len(w), 4 * w.itemsize):
                tasks.append(partial(update, w[c], g[c], m[c], v[c], *numbers))
        list(map(call, tasks))
        for i in together:
            self.parameters[i].data = self.parameters[i].data  # marks it as changed

    def _lay_out(self, places: list[int]) -> Sequence[Array]:
        """Make the vectors, at the first step and whenever an array was replaced."""
        w = [self.parameters[i].data for i in places]
        m, v = [self.m[i] for i in places], [self.v[i] for i in places]
        if list(map(id, w + m + v)) != list(map(id, self._views)):
            self._vectors, (w, m, v) = zip(*map(flatten, (w, m, v)))
            self._views = w + m + v
            for i, *views in zip(places, w, m, v):
                self.parameters[i].data, self.m[i], self.v[i] = views
        return self._vectors

    def __getstate__(self) -> dict:
        """Copied views do not share memory, so a copy must lay itself out again."""
        return vars(self) | {"_vectors": (), "_views": ()}
