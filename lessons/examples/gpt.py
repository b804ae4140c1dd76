"""A GPT that learns to write, one character at a time. It takes about two minutes.

    python -m lessons.examples.gpt              learns from the text of this course
    python -m lessons.examples.gpt book.txt     learns from your own text

Lesson 16 explains every line. Copy this page and change it.
"""

import argparse
import sys

import numpy as np

import nn
from data.errors import InputError
from lessons.gpt.text import bigram_bits, encode_and_split
from nn import Tensor


class Block(nn.Module):
    """x ← x + attention(norm(x)), and then x ← x + feed-forward(norm(x))"""

    def __init__(self, width: int, heads: int) -> None:
        self.heads = heads
        self.norm_1, self.norm_2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.project(x)
        return self.update(x, nn.attention(q, k, v, is_causal=True))

    def project(self, x: Tensor) -> list[Tensor]:
        """The queries, keys and values, each (batch, heads, length, width / heads)."""
        qkv = self.qkv(self.norm_1(x)).reshape(*x.shape[:2], 3, self.heads, -1)
        return [qkv[:, :, i].swapaxes(1, 2) for i in range(3)]

    def update(self, x: Tensor, y: Tensor) -> Tensor:
        """Add the heads' outputs y to x, and then the feed-forward network's."""
        x = x + self.mix(y.swapaxes(1, 2).reshape(x.shape))
        return x + self.down(nn.gelu(self.up(self.norm_2(x))))


class GPT(nn.Module):
    def __init__(
        self, vocabulary: int, context: int, width: int, heads: int, layers: int
    ) -> None:
        self.context = context  # the largest number of tokens that it can read
        self.tokens = nn.Embedding(vocabulary, width, std=0.1)
        self.positions = nn.Embedding(context, width, std=0.1)
        self.blocks = [Block(width, heads) for _ in range(layers)]
        self.norm = nn.LayerNorm(width)

    def forward(self, ids: np.ndarray) -> Tensor:
        """From (batch, length) ids to (batch, length, vocabulary) logits."""
        x = self.tokens(ids) + self.positions(np.arange(ids.shape[1]))
        for block in self.blocks:
            x = block(x)
        return nn.linear(self.norm(x), self.tokens.weight)  # tied weights


def next_token_loss(model: GPT, ids: np.ndarray, starts: np.ndarray) -> Tensor:
    """Cut a window from the text at each start. Each token must predict the next."""
    windows = ids[starts[:, None] + np.arange(model.context + 1)]
    logits = model(windows[:, :-1])
    return nn.cross_entropy(logits.reshape(-1, logits.shape[2]), windows[:, 1:].ravel())


def held_out_bits(model: GPT, ids: np.ndarray) -> float:
    """The mean loss of all the windows. One at a time, they need little memory."""
    starts = np.arange(0, len(ids) - model.context, model.context)
    with nn.no_grad():
        losses = [next_token_loss(model, ids, s).item() for s in starts[:, None]]
    return float(np.mean(losses) / np.log(2))


def step(model: GPT, adamw: nn.AdamW, ids: np.ndarray, starts: np.ndarray) -> Tensor:
    loss = next_token_loss(model, ids, starts)
    adamw.zero_grad()
    loss.backward()
    nn.clip_grad_norm_(adamw.parameters, 1.0)
    adamw.step()
    return loss


def train(model: GPT, ids: np.ndarray, steps: int, rng: np.random.Generator) -> None:
    adamw = nn.AdamW(model.parameters(), betas=(0.9, 0.99), weight_decay=0.1)
    for t in range(1, steps + 1):
        adamw.lr = 0.006 * min(t / 50, 1 - (t - 1) / steps)  # up, then down to 0
        loss = step(model, adamw, ids, rng.integers(0, len(ids) - model.context, 16))
        if t % 200 == 0:
            print(f"step {t}: {loss.item() / np.log(2):.2f} bits", flush=True)


def sample(
    logits: np.ndarray, temperature: float, top_k: int, rng: np.random.Generator
) -> int:
    """Draw one of the `top_k` likeliest tokens. Temperature 0 takes the likeliest."""
    if temperature == 0:
        return int(logits.argmax())
    best = np.argsort(logits)[-top_k:]
    p = np.exp((logits[best] - logits.max()).astype(float) / temperature)
    return int(rng.choice(best, p=p / p.sum()))


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a GPT on characters.")
    parser.add_argument("file", nargs="?", help="a text file; default: this course")
    parser.add_argument("--steps", type=int, default=1600, help="default: 1600")
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    try:
        nn.use(arguments.device)
        characters, seen, held_out = encode_and_split(arguments.file)
    except (InputError, RuntimeError) as error:
        parser.exit(1, f"error: {error}\n")

    nn.manual_seed(0)
    model = GPT(len(characters), context=48, width=64, heads=4, layers=3)
    train(model, seen, arguments.steps, rng)

    ids = list(held_out[: model.context])
    for _ in range(400):
        with nn.no_grad():
            logits = model(np.array([ids[-model.context :]])).numpy()[0, -1]
        ids.append(sample(logits, temperature=0.7, top_k=10, rng=rng))
    print("".join(characters[i] for i in ids[model.context :]))
    ours, bigram = held_out_bits(model, held_out), bigram_bits(seen, held_out)
    print(f"held-out bits per character: GPT {ours:.2f}, bigram {bigram:.2f}")


if __name__ == "__main__":
    # On Windows, the encoding of a pipe or a file may lack the letters of the text.
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    main()
