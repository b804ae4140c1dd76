"""A source file as a page, in which each line and each definition has an address."""

import ast
from pathlib import Path
from typing import Any

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer, TextLexer


def definitions(path: Path) -> dict[str, tuple[int, int]]:
    """The first and last line of each thing that has a name.

    A name such as GRU.forward is a method, step.z is where the function step first sets z, and OPS.gru is an entry of
    the dict OPS.
    """
    found: dict[str, tuple[int, int]] = {}

    def visit(node: Any, prefix: str) -> None:
        names = []
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names = [node.name]
        elif isinstance(node, ast.Assign):
            names = [part.id for part in getattr(node.targets[0], "elts", node.targets) if isinstance(part, ast.Name)]
        elif isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values):
                if isinstance(key, ast.Constant) and (entry := str(key.value).replace(" ", "_")).isidentifier():
                    found.setdefault(prefix + entry, (key.lineno, value.end_lineno or key.lineno))
        for name in names:
            first = min(part.lineno for part in [node, *getattr(node, "decorator_list", ())])
            found.setdefault(prefix + name, (first, node.end_lineno))
        for child in ast.iter_child_nodes(node):
            visit(child, f"{prefix}{names[0]}." if names else prefix)

    visit(ast.parse(path.read_text("utf-8") if path.suffix == ".py" else ""), "")
    return found


def as_html(path: Path) -> str:
    """#L12 is line 12, and #GRU.forward is all the lines of that method."""
    lexer = (PythonLexer if path.suffix == ".py" else TextLexer)(stripnl=False)
    coloured = highlight(path.read_text("utf-8"), lexer, HtmlFormatter(nowrap=True)).split("\n")[:-1]
    lines = [f'<span class="line" id="L{n}" data-line="{n}">{line}\n</span>' for n, line in enumerate(coloured, 1)]
    for name, (first, last) in reversed(definitions(path).items()):  # from the inside out
        lines[first - 1] = f'<span class="definition" id="{name}">{lines[first - 1]}'
        lines[last - 1] += "</span>"
    return f'<div class="highlight source"><pre>{"".join(lines)}</pre></div>'
