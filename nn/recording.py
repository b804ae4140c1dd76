"""Whether ops are being recorded. Each thread has its own setting."""

import inspect
from collections.abc import Callable, Generator
from contextvars import ContextVar, Token
from functools import wraps
from typing import Any

recording = ContextVar("recording", default=True)


class no_grad:
    """Record nothing inside a `with` block, or in a function under `@no_grad()`."""

    def __init__(self, *mistake: Any) -> None:
        if mistake:
            raise TypeError("no_grad takes no arguments: write @nn.no_grad()")
        self._tokens: list[Token] = []

    def __enter__(self) -> None:
        self._tokens.append(recording.set(False))

    def __exit__(self, *error: Any) -> None:
        recording.reset(self._tokens.pop())

    def __call__(self, function: Callable) -> Any:
        @wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            with no_grad():
                return function(*args, **kwargs)

        @wraps(function)
        def generate(*args: Any, **kwargs: Any) -> Generator:
            # A generator's body runs later, in pieces. Its caller records between them.
            generator, sent = function(*args, **kwargs), None
            while True:
                try:
                    with no_grad():
                        value = generator.send(sent)
                except StopIteration as end:
                    return end.value
                sent = yield value

        return generate if inspect.isgeneratorfunction(function) else call
