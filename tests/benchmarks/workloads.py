"""What is timed, and our side of it. PyTorch's side is in peers.py.

A workload makes its inputs from a fixed seed. `ours()` returns a function that takes one step, and `flops` counts
the products in the equations: two for each multiply-add, and twice as many backward as forward.
"""

import string
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import count
from types import SimpleNamespace

import numpy as np

import nn
from data.examples import Reading
from lessons.examples import gpt
from models.ateam import recipe as team_recipe
from models.ateam.model import AttentionTeam, Batch
from models.extras.bidaf import Bidaf
from models.fabir import model as fabir
from models.fabir import recipe as fabir_recipe
from models.fabir.config import Config
from models.fabir.inputs import Glove, Inputs, Lexicon, Tokens
from models.fabir.spans import span_loss
from models.training.step import take_step, workers_for

RATE = 1e-6  # as much work as any other, but the few batches are not learnt by heart, which would breed subnormals


def _stepper(job, batches):
    """The training loop's own step, on each of the batches in turn."""
    steps, workers = count(), workers_for(job)
    return lambda: take_step(job, batches[(step := next(steps)) % len(batches)], step, [], workers=workers)


def _cut_once(cut):
    """Cutting a batch out of the data is timed for neither library."""
    remembered = cache(lambda examples: cut(np.array(examples)))
    return lambda examples: remembered(tuple(examples.tolist()))


@dataclass(frozen=True)
class Team:
    batch: int = 64
    shortest: int = 4
    longest: int = 20
    units: int = 5
    D, H, WORDS, ANSWERS, IMAGE, DROPOUT = 300, 100, 10_000, 1_000, 2048, 0.5

    def __str__(self):
        return f"ateam: batch {self.batch}, {self.shortest} to {self.longest} words, N {self.units}"

    @cached_property
    def inputs(self):
        """Four batches, taken in turn, and the answers."""
        rng, batches = np.random.default_rng(0), []
        for _ in range(4):
            lengths = rng.integers(self.shortest, self.longest + 1, self.batch)
            images = 0.2 * rng.standard_normal((self.batch, self.IMAGE), np.float32)
            batches.append(Batch(rng.integers(self.WORDS, size=lengths.sum()), lengths, images))
        return batches, rng.integers(self.ANSWERS, size=self.batch)

    def model(self):
        nn.manual_seed(0)
        return AttentionTeam(self.WORDS, self.ANSWERS, self.D, self.H, self.units, image_width=self.IMAGE)

    def loss(self, model):
        batches, answers = self.inputs
        return nn.cross_entropy(model(batches[0])[0], answers)

    def ours(self):
        batches, answers = self.inputs
        words, lengths, images = map(np.concatenate, zip(*batches))
        questions = np.split(words, np.cumsum(lengths)[:-1])

        def cut(examples):
            return Batch(np.concatenate([questions[i] for i in examples]), lengths[examples], images[examples])

        inputs = SimpleNamespace(answers=np.tile(answers, len(batches)), lengths=lengths, batch=_cut_once(cut))
        model = self.model()
        team_recipe.start_output_bias(model, inputs)
        job = team_recipe.make_job(model, inputs, None, batch_size=self.batch, lr=RATE, dropout=self.DROPOUT, anneal=1)
        in_order = [i * self.batch + np.argsort(batch.lengths) for i, batch in enumerate(batches)]  # as training does
        return _stepper(job, in_order)

    @property
    def flops(self):
        tokens = np.mean([len(batch.words) for batch in self.inputs[0]]) + self.batch
        recurrent = tokens * (self.units + (self.units > 1)) * 3 * self.H * (self.D + self.H)
        head = self.batch * self.H * (self.H + self.ANSWERS)
        return 6 * (recurrent + head) + 4 * self.batch * self.IMAGE * self.D  # an image needs no gradient


@dataclass(frozen=True)
class Fabir:
    batch: int = 32
    n: int = 140
    m, CHARACTERS, CLIP = 11, 12, 5.0
    TABLES = 52, 281, 100  # trainable words, characters, and GloVe's width

    def __str__(self):
        return f"fabir: batch {self.batch}, {self.n:,} tokens"

    @property
    def spellings(self):
        """1,500 at the usual size, and the same share of the tokens at any other."""
        return round(1500 * self.batch * (self.n + self.m) / (32 * 151))

    @cached_property
    def inputs(self):
        """Random words, cut into a batch as training cuts them. The tables have the published model's size."""
        rng = np.random.default_rng(0)
        words = ["".join(word) for word in rng.choice(list(string.ascii_lowercase), (self.spellings, self.CHARACTERS))]
        zipf = 1 / np.arange(1, len(words) + 1)  # every word once, and the repeats spread as in real text
        repeats = rng.choice(words, self.batch * (self.n + self.m) - len(words), p=zipf / zipf.sum())
        rows = rng.permutation([*words, *repeats]).reshape(self.batch, -1).tolist()
        texts = [(" ".join(row[: self.n]), " ".join(row[self.n :])) for row in rows]
        readings = [Reading(id="", passage=p, question=q, answers=("",), answer_start=0) for p, q in texts]
        lexicon = Lexicon(words[:50], [chr(33 + i) for i in range(279)], 100)
        glove = Glove(words[50:], 0.4 * rng.standard_normal((self.spellings - 50, 100), np.float32))
        tokens = Tokens(readings)
        starts = rng.integers(self.n - 3, size=self.batch)
        cut = _cut_once(Inputs(tokens, lexicon, glove).batch)
        batch = cut(np.arange(self.batch))
        return SimpleNamespace(tokens=tokens, cut=cut, batch=batch, starts=starts, ends=starts + 2)

    def model(self):
        nn.manual_seed(0)
        return fabir.Fabir(*self.TABLES, Config(dropout=1.0))

    def loss(self, model):
        batch = self.inputs.batch
        return span_loss(model(batch), self.inputs.starts, self.inputs.ends, batch.passage_mask)

    def ours(self):
        inputs = SimpleNamespace(tokens=self.inputs.tokens, batch=lambda examples, *_: self.inputs.cut(examples))
        spans = dict(enumerate(zip(self.inputs.starts, self.inputs.ends)))
        job = fabir_recipe.make_job(self.model(), inputs, spans, None, lr=RATE, warmup=1, epochs=1e6, clip=self.CLIP)
        job.is_stateless = True  # as in the command
        return _stepper(job, [np.array([(example, 0, self.n) for example in range(self.batch)])])

    @property
    def flops(self):
        """With the scores convolved as published. The folded form multiplies more, and gets no credit for that."""
        n, m = self.n, self.m

        def layer(d):
            maps = (n + m) * (4 + 2 + 4) * d * d  # Self, Cross and FF
            return maps + (n * n + m * m + n * m) * (2 * d + 80)  # the scores, their convolution and the mixing

        reduction = layer(200) + (n + m) * (2 * 100 * 100 + 200 * 100) + (n * n + m * m) * 100  # the positions, and R
        selector = n * 9 * (100 * 32 + 32 * 2)
        embedding = self.spellings * (100 * 100 + self.CHARACTERS * 5 * 8 * 100 + 4 * 200 * 200)
        return 6 * (embedding + self.batch * (reduction + 3 * layer(100) + selector))


@dataclass(frozen=True)
class Reader(Fabir):
    """BiDAF, or FABIR without one of its ideas, on the same batch. Dropout is off, as in training by default."""

    name: str = "FABIR"
    answering: bool = False
    READERS = {
        "FABIR": (fabir.Fabir, Config()),
        "No convolutional attention": (fabir.Fabir, Config(conv_attention=False)),
        "No column-wise attention": (fabir.Fabir, Config(column_attention=False)),
        "No reduction layer": (fabir.Fabir, Config(reduction=False)),
        "BiDAF": (Bidaf, Config()),
    }

    def model(self):
        nn.manual_seed(0)
        kind, config = self.READERS[self.name]
        return kind(*self.TABLES, config)

    def ours(self):
        if not self.answering:
            return super().ours()
        model, batch = self.model().eval(), self.inputs.batch
        return nn.no_grad()(lambda: model(batch).data)


@dataclass(frozen=True)
class Gpt:
    """The GPT of lesson 16, unless another size is given."""

    batch: int = 16
    context: int = 48
    width: int = 64
    heads: int = 4
    layers: int = 3
    VOCABULARY = 96

    def __str__(self):
        return f"gpt: batch {self.batch}, context {self.context}, width {self.width}, {self.layers} layers"

    @cached_property
    def inputs(self):
        """A text, and where each window starts."""
        rng = np.random.default_rng(0)
        return rng.integers(self.VOCABULARY, size=10_000), rng.integers(10_000 - self.context, size=self.batch)

    def model(self):
        nn.manual_seed(0)
        return gpt.GPT(self.VOCABULARY, self.context, self.width, self.heads, self.layers)

    def loss(self, model):
        return gpt.next_token_loss(model, *self.inputs)

    def ours(self):
        model = self.model()
        adamw = nn.AdamW(model.parameters(), RATE, (0.9, 0.99), weight_decay=0.1)
        return lambda: gpt.step(model, adamw, *self.inputs).data

    @property
    def flops(self):
        """With half of the scores, since the rest are masked."""
        for_a_token = self.layers * (12 * self.width + self.context) * self.width + self.width * self.VOCABULARY
        return 6 * self.batch * self.context * for_a_token


class Op:
    """One op, forward and backward. `shapes` are those of its inputs and then of its result."""

    @cached_property
    def inputs(self):
        rng = np.random.default_rng(0)
        return [0.1 * rng.standard_normal(shape, np.float32) for shape in self.shapes]

    def ours(self):
        *tensors, upstream = (nn.Tensor(x, requires_grad=True) for x in self.inputs)

        def step():
            for x in tensors:
                x.grad = None
            self.forward(*tensors).backward(upstream.data)

        return step


@dataclass(frozen=True)
class Gru(Op):
    batch: int
    time: int
    width: int
    forward = staticmethod(nn.gru)

    def __str__(self):
        return f"GRU: batch {self.batch}, {self.time} steps, width {self.width}"

    @property
    def shapes(self):
        sequences, weights = (self.batch, self.time, self.width), (3, 1, self.width, self.width)
        return sequences, weights, weights, weights[:3], sequences

    @property
    def flops(self):
        return 6 * self.batch * self.time * 6 * self.width**2


@dataclass(frozen=True)
class Attention(Op):
    batch: int
    length: int
    width: int
    forward = staticmethod(nn.attention)

    def __str__(self):
        return f"attention: batch {self.batch}, 4 heads of {self.width}, {self.length} tokens"

    @property
    def shapes(self):
        return [(self.batch, 4, self.length, self.width)] * 4

    @property
    def flops(self):
        return 6 * self.batch * 4 * self.length**2 * 2 * self.width


@dataclass(frozen=True)
class Convolution(Op):
    batch: int
    channels: int
    side: int

    def __str__(self):
        return f"3×3 convolution: batch {self.batch}, {self.channels} channels, {self.side}×{self.side}"

    def forward(self, x, weight, bias):
        return nn.conv2d(x, weight, bias, padding=1)

    @property
    def shapes(self):
        pictures = (self.batch, self.channels, self.side, self.side)
        return pictures, (self.channels, self.channels, 3, 3), (self.channels,), pictures

    @property
    def flops(self):
        return 6 * self.batch * self.side**2 * 9 * self.channels**2


@dataclass(frozen=True)
class Sgemm:
    """One large float32 matrix product: about the most arithmetic that the device can do in a second."""

    side: int

    @cached_property
    def inputs(self):
        return np.random.default_rng(0).standard_normal((2, self.side, self.side), np.float32)

    def ours(self):
        a, b = nn.Tensor(self.inputs).data
        product = nn.xp.empty_like(a)
        return lambda: nn.xp.matmul(a, b, out=product)

    @property
    def flops(self):
        return 2 * self.side**3


OPS = [
    Gru(16, 20, 64),
    Gru(64, 50, 256),
    Attention(8, 32, 16),
    Attention(16, 256, 64),
    Convolution(8, 8, 16),
    Convolution(16, 64, 32),
]

GROWTH = {  # FABIR starts from a batch of 4, so that ten times the tokens still fit a laptop
    "ateam: the batch": (Team(), Team(batch=640)),
    "ateam: the GRUs' length": (Team(), Team(shortest=40, longest=200)),
    "ateam: the units": (Team(), Team(units=50)),
    "fabir: the batch": (Fabir(batch=4), Fabir(batch=40)),
    "fabir: the passage": (Fabir(batch=4), Fabir(batch=4, n=1400)),
}
