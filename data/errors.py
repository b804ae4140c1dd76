"""The one error that the commands show as a single line."""


class InputError(Exception):
    """A file or a flag cannot be used. The message is one line that names it and gives the cause."""
