"""Notes for the user while work goes on."""

import re
import sys


def say(message: str) -> None:
    """Print progress. It goes to standard error, so that standard output holds only the result."""
    print(harmless(message), file=sys.stderr, flush=True)


def harmless(text: str) -> str:
    """Escape control characters. A terminal would obey them, and a user's file can hold any."""
    return re.sub(r"[\x00-\x08\x0e-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)
