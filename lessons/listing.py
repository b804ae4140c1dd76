"""Show real source in a notebook, and find out later whether it is still the real source."""

import inspect
import pkgutil
import textwrap
from typing import Any


def show(obj: Any) -> None:
    """Display the source of a function, class, method or module, as it stands in its file."""
    from IPython.display import display

    obj = obj.fget if isinstance(obj, property) else obj
    name = obj.__name__ if inspect.ismodule(obj) else f"{obj.__module__}:{obj.__qualname__}"
    # Markdown is highlighted by Jupyter and by GitHub, which would strip the colours from HTML.
    display(
        {"text/markdown": listing(name), "text/plain": f"<the source of {name}>"}, metadata={"shows": name}, raw=True
    )


def listing(name: str) -> str:
    """Markdown for the source of "module" or "module:Class.method"."""
    module = name.partition(":")[0]
    obj = pkgutil.resolve_name(name if ":" in name else f"{name}:")
    source = textwrap.dedent(inspect.getsource(getattr(obj, "fget", obj)))  # fget is the function of a property
    return f"From `{module.replace('.', '/')}.py`:\n\n```python\n{source}```"
