"""Continue a text with a trained GPT-2, on the course's own engine.

    python -m lessons.examples.gpt2 "The lesson was" --tokens 40 --temperature 0.8

The first run downloads distilgpt2, 355 MB, from Hugging Face. The model is the one in
gpt.py. Lesson 17 explains the tokeniser and the KV cache.
"""

import argparse
import sys
import time

import numpy as np

import nn
from data.errors import InputError
from data.files import from_system
from lessons.examples.gpt import sample
from lessons.gpt import checkpoint
from lessons.gpt.cache import KVCache
from models.training.progress import say
from models.workshop.messages import OneLineParser, explain, show
from models.workshop.settings import COUNT, number


def write(arguments: argparse.Namespace) -> str:
    try:
        device = nn.use(arguments.device)
    except RuntimeError as error:
        raise InputError(f"--device cuda: {error}") from None
    if arguments.model == checkpoint.DEFAULT:
        say(f"Loading {arguments.model}. The first time, this downloads 355 MB.")
    model, tokeniser = checkpoint.load(arguments.model)
    prompt = tokeniser.encode(arguments.prompt)
    # In the model's training, every text came after a special token.
    unread = prompt or [i for i in tokeniser.starts if i in tokeniser.tokens]
    if not unread:
        raise InputError("this model has no token that starts a text: give a prompt")
    if len(unread) + arguments.tokens > model.context:
        raise InputError(
            f"the prompt has {len(unread):,} tokens and --tokens is"
            f" {arguments.tokens:,}, but together they may be {model.context:,} at most"
        )

    cache, rng = KVCache(model), np.random.default_rng(arguments.seed)
    written, start = [], time.perf_counter()
    for _ in range(arguments.tokens):
        token = sample(cache.read(unread), arguments.temperature, arguments.top_k, rng)
        if token in tokeniser.ends:
            break
        written.append(token)
        unread = [token]
    speed = len(written) / (time.perf_counter() - start)
    say(f"{len(written)} tokens, {speed:.1f} a second (device: {device})")
    return tokeniser.decode(prompt + written)


def main(argv: list[str] | None = None) -> None:
    parser = OneLineParser(
        prog="python -m lessons.examples.gpt2",
        description="Continue a text with GPT-2.",
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("prompt", type=from_system, help="the start of the text")
    add("--model", default=checkpoint.DEFAULT, help="a Hugging Face name, or a folder")
    add("--tokens", type=COUNT, default=40, help="the most tokens to write")
    add("--temperature", type=number(float, 0), default=0.8, help="0 is greedy")
    add("--top-k", type=COUNT, default=40, help="draw from this many likeliest tokens")
    add("--seed", type=number(int, 0), default=0, help="another gives another text")
    add(
        "--device", choices=["auto", "cpu", "cuda"], default="auto", help="where to run"
    )
    try:
        show(write(parser.parse_args(argv)))
    except (InputError, OSError) as error:
        sys.exit(explain(error))


if __name__ == "__main__":
    main()
