"""Show real source in a notebook, and find out later whether it is still the real source."""

import ast
import inspect
import pkgutil
import sys
import textwrap
from pathlib import Path
from typing import Any

from lessons.publish.links import link_to

COPIES = "source"  # the folder beside a student's notebooks that has the files to read
PACKAGES = ("nn", "data", "models", "lessons")


def show(obj: Any, optional: bool = False) -> None:
    """Display the source of a function, class, method or module, or of a name such as "nn.graph:gradients".

    An optional listing is production code that a first reading can skip. It is folded.
    """
    from IPython.display import display

    name = obj if isinstance(obj, str) else _name(obj)
    folder = COPIES if Path(COPIES, file_of(name)).is_file() else None
    # Markdown is highlighted by Jupyter and by GitHub, which would strip the colours from HTML.
    forms = {"text/markdown": listing(name, optional, folder), "text/plain": f"<the source of {name}>"}
    display(forms, metadata={"shows": name} | ({"optional": True} if optional else {}), raw=True)


def listing(name: str, optional: bool = False, folder: str | None = None) -> str:
    """Markdown for the source of "module" or "module:Class.method". It links to the file if given its folder."""
    obj = pkgutil.resolve_name(name if ":" in name else f"{name}:")
    source = textwrap.dedent(inspect.getsource(getattr(obj, "fget", obj)))  # fget is the function of a property
    file = f"`{file_of(name)}`"
    text = f"From {link_to(file, folder and f'{folder}/{file_of(name)}')}:\n\n```python\n{source}```"
    if calls := "".join(f'lessons.show("{called}")\n' for called in _calls(name, source)):
        advice = "Run one of these lines in a new cell. `lessons.show(nn.Tensor.reshape)` shows a method."
        text += "\n\n" + _folded("See the functions that this code calls", f"{advice}\n\n```python\n{calls}```")
    if optional:
        title = name.rpartition(":")[2]
        return _folded(f"Optional: the code of <code>{title}</code>. You can skip it on a first reading.", text)
    return text


def file_of(name: str) -> str:
    return name.partition(":")[0].replace(".", "/") + ".py"


def _name(obj: Any) -> str:
    obj = obj.fget if isinstance(obj, property) else obj
    return obj.__name__ if inspect.ismodule(obj) else f"{obj.__module__}:{obj.__qualname__}"


def _calls(name: str, source: str) -> list[str]:
    """The course's functions and classes that the source calls by name, and does not define itself."""
    module, _, inside = name.partition(":")
    known = vars(sys.modules[module])
    known = known | {"self": known.get(inside.partition(".")[0])}

    def find(node: ast.expr) -> Any:
        if isinstance(node, ast.Attribute):
            return getattr(find(node.value), node.attr, None)
        return known.get(node.id) if isinstance(node, ast.Name) else None

    nodes = list(ast.walk(ast.parse(source)))
    called = [node.func for node in nodes if isinstance(node, ast.Call)]
    called += [decorator for node in nodes for decorator in getattr(node, "decorator_list", ())]
    found = {_name(obj) for obj in map(find, called) if inspect.isfunction(obj) or inspect.isclass(obj)}
    ours = [other for other in found if other.startswith(tuple(f"{package}." for package in PACKAGES))]
    shown = f"{name}." if inside else f"{module}:"
    return sorted(other for other in ours if "<" not in other and not f"{other}.".startswith(shown))


def _folded(summary: str, markdown: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{markdown}\n\n</details>"
