"""The one error that the commands show as a single line."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(Exception):
    """A file or a flag cannot be used. The message is one line that names it and gives the cause."""


@contextmanager
def refusing(message: str, *errors: type[Exception]) -> Iterator[None]:
    """Inside the block, each of these errors becomes an InputError: the message, and then the error's own words."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except errors as error:
        cause = f"{error} is missing" if type(error) is KeyError else getattr(error, "strerror", None) or str(error)
        raise InputError(f"{message} ({' '.join(cause.split()) or type(error).__name__:.400})") from None
