"""Three models that train on your own engine, my_engine.py. In a cell of a notebook:

    !python milestones.py classifier      needs pieces 2 to 6
    !python milestones.py team            needs pieces 2 to 10
    !python milestones.py gpt             needs pieces 2 to 9; lesson 16 explains it

Each one trains twice: on your engine, and then on the course's engine, `nn`. The code
is the same, because it gets the engine as an argument. Each takes a minute or two.
"""

import argparse
import sys
import time

import my_engine
import numpy as np

import nn
from data.synthetic import sentiment, shapes
from data.text import words
from lessons.gpt.text import bigram_bits, encode_and_split


def train(engine, model, next_batch, steps, lr):
    """The training loop of lesson 5, with Adam. The rate falls to 0."""
    optimiser = engine.Adam(model.parameters(), lr)
    for step in range(steps):
        optimiser.lr = lr * min(1, 2 * (1 - step / steps))
        inputs, targets = next_batch()
        loss = engine.cross_entropy(model(*inputs), targets)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if (step + 1) % (steps // 4) == 0:
            print(f"  step {step + 1}: loss {float(loss.data):.3f}", flush=True)


def classifier(engine):
    """Which of three spirals is a point on?"""
    rng = np.random.default_rng(0)

    def spirals(count):
        labels, radius = rng.integers(0, 3, count), rng.uniform(0.2, 2, count)
        angle = 2 * np.pi * labels / 3 + 2.5 * radius + rng.normal(0, 0.2, count)
        points = radius[:, None] * np.stack([np.cos(angle), np.sin(angle)], axis=1)
        return [engine.Tensor(points)], labels

    class Network(engine.Module):
        def __init__(self):
            self.hidden = [engine.Linear(2, 64), engine.Linear(64, 64)]
            self.output = engine.Linear(64, 3)

        def forward(self, x):
            for layer in self.hidden:
                x = engine.relu(layer(x))
            return self.output(x)

    model = Network()
    train(engine, model, lambda: spirals(64), steps=600, lr=0.01)
    inputs, labels = spirals(1000)
    accuracy = 100 * np.mean(model(*inputs).data.argmax(axis=1) == labels)
    return f"{accuracy:.1f}% right on new points (the goal is 95%)", accuracy >= 95


def team(engine):
    """An Attention Team (lesson 11) judges reviews, and answers about pictures."""
    rng, D, H = np.random.default_rng(0), 32, 32
    reviews, (questions, pictures) = sentiment.generate(), shapes.generate()
    examples = reviews.train + questions.train
    vocabulary = sorted({word for example in examples for word in words(example.text)})
    answers = sorted({example.answer for example in examples})

    def batch(chosen):
        texts = [[vocabulary.index(word) for word in words(x.text)] for x in chosen]
        lengths = np.array([len(text) for text in texts])
        ids = np.array([text + [0] * (lengths.max() - len(text)) for text in texts])
        black = np.zeros((36, 36, 3))  # a review has no picture
        pixels = np.array([pictures.get(x.image, black) for x in chosen]) / 255
        images = engine.Tensor(pixels.transpose(0, 3, 1, 2).astype(np.float32))
        return [ids, lengths, images], np.array(
            [answers.index(x.answer) for x in chosen]
        )

    class Team(engine.Module):
        def __init__(self):
            self.L = engine.Embedding(len(vocabulary), D)
            self.filters = engine.Parameter(rng.normal(0, 0.05, (D, 3, 12, 12)))
            self.bias = engine.Parameter(np.zeros(D))
            self.W_I = engine.Linear(D, D)
            self.grus = [engine.GRU(D, H) for _ in range(3)]  # two units and the leader
            self.W_a = engine.Linear(2 * H, 1)
            self.W, self.output = engine.Linear(H, H), engine.Linear(H, len(answers))

        def forward(self, ids, lengths, images):
            # The picture is the first "word": the mean of its nine cells' features.
            cells = engine.relu(engine.conv2d(images, self.filters, self.bias, 12))
            mean = cells.reshape(-1, D, 9) @ engine.Tensor(np.full((9, 1), 1 / 9))
            x_0 = self.W_I(mean.swapaxes(1, 2))  # (batch, 1, D)
            x = engine.concatenate([x_0, self.L(ids)], axis=1)
            last = np.arange(len(ids)), lengths
            *m, e = [gru(x)[last][:, None] for gru in self.grus]  # (batch, 1, H) each
            scores = [self.W_a(engine.concatenate([m_i, e], axis=2)) for m_i in m]
            a = engine.softmax(engine.tanh(engine.concatenate(scores, axis=2)))
            m_tilde = a @ engine.concatenate(m, axis=1)  # the weighted sum of the units
            return self.output(engine.relu(self.W(m_tilde[:, 0])))

    def next_batch():  # one task at a time, so that short questions need no padding
        task = questions.train if rng.random() < 0.75 else reviews.train
        return batch([task[i] for i in rng.integers(0, len(task), 32)])

    def accuracy(task):
        inputs, targets = batch(task.validation)
        return 100 * np.mean(model(*inputs).data.argmax(axis=1) == targets)

    model = Team()
    train(engine, model, next_batch, steps=800, lr=0.01)
    text, seen = accuracy(reviews), accuracy(questions)
    result = f"reviews {text:.1f}%, pictures {seen:.1f}% (the goals are 90% and 50%)"
    return result, text >= 90 and seen >= 50


def gpt(engine):
    """The GPT of lesson 16, smaller. It learns the next character of this course."""
    rng, context, width, heads = np.random.default_rng(0), 32, 48, 2
    characters, seen, held_out = encode_and_split()

    class Block(engine.Module):
        def __init__(self):
            self.norms = [engine.LayerNorm(width), engine.LayerNorm(width)]
            self.qkv, self.mix = (
                engine.Linear(width, 3 * width),
                engine.Linear(width, width),
            )
            self.up, self.down = (
                engine.Linear(width, 4 * width),
                engine.Linear(4 * width, width),
            )

        def forward(self, x):
            batch, length, _ = x.shape
            qkv = self.qkv(self.norms[0](x)).reshape(batch, length, 3, heads, -1)
            q, k, v = (qkv[:, :, i].swapaxes(1, 2) for i in range(3))
            y = engine.attention(q, k, v, np.tri(length, dtype=bool))  # the causal mask
            x = x + self.mix(y.swapaxes(1, 2).reshape(*x.shape))
            return x + self.down(engine.gelu(self.up(self.norms[1](x))))

    class GPT(engine.Module):
        def __init__(self):
            self.tokens = engine.Embedding(len(characters), width, std=0.1)
            self.positions = engine.Embedding(context, width, std=0.1)
            self.blocks, self.norm = [Block(), Block()], engine.LayerNorm(width)

        def forward(self, ids):
            x = self.tokens(ids) + self.positions(np.arange(ids.shape[1]))
            for block in self.blocks:
                x = block(x)
            return self.norm(x).reshape(-1, width) @ self.tokens.weight.swapaxes(0, 1)

    def batch(text, starts):
        windows = text[starts[:, None] + np.arange(context + 1)]
        return [windows[:, :-1]], windows[:, 1:].ravel()

    def next_batch():
        return batch(seen, rng.integers(0, len(seen) - context, 16))

    model = GPT()
    train(engine, model, next_batch, steps=600, lr=0.01)
    sample = list(held_out[:context])
    for _ in range(70):
        p = engine.softmax(model(np.array([sample[-context:]]))).data[-1]
        sample.append(rng.choice(len(p), p=p / p.sum()))
    print(f"  it writes: {''.join(characters[i] for i in sample[context:])!r}")
    inputs, targets = batch(held_out, np.arange(0, len(held_out) - context, context))
    bits = engine.cross_entropy(model(*inputs), targets).data / np.log(2)
    goal = (
        bigram_bits(seen, held_out) - 0.25
    )  # clearly better than lesson 16's baseline
    return (
        f"{bits:.2f} bits per character (the goal is {goal:.2f} or less)",
        bits <= goal,
    )


if __name__ == "__main__":
    milestones = {"classifier": classifier, "team": team, "gpt": gpt}
    parser = argparse.ArgumentParser(description="Train a model on my_engine.py.")
    parser.add_argument("milestone", choices=milestones)
    milestone = milestones[parser.parse_args().milestone]
    nn.manual_seed(0)
    reached = {}
    for engine in (my_engine, nn):
        print(f"On {engine.__name__}:")
        start = time.perf_counter()
        try:
            result, reached[engine] = milestone(engine)
        except NotImplementedError:
            sys.exit("A piece is not written yet. See which: lessons.check_engine()")
        print(f"  {result}, in {time.perf_counter() - start:.0f} s")
    if not reached[my_engine]:
        sys.exit("Your engine missed the goal. Check it: lessons.check_engine()")
    print("Your engine has reached this milestone.")
