"""A source file as a page, in which each line and each definition has an address."""

import ast
from collections.abc import Iterator
from pathlib import Path

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer, TextLexer


def definitions(path: Path) -> dict[str, tuple[int, int]]:
    """The first and last line of each function and class, and of each method as Class.method."""

    def inside(parent: ast.Module | ast.ClassDef, prefix: str) -> Iterator[tuple[str, tuple[int, int]]]:
        for node in parent.body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                first = min(part.lineno for part in [node, *node.decorator_list])
                yield prefix + node.name, (first, node.end_lineno or first)
                if isinstance(node, ast.ClassDef):
                    yield from inside(node, f"{prefix}{node.name}.")

    return dict(inside(ast.parse(path.read_text("utf-8")), "")) if path.suffix == ".py" else {}


def as_html(path: Path) -> str:
    """#L12 is line 12, and #GRU.forward is all the lines of that method."""
    lexer = (PythonLexer if path.suffix == ".py" else TextLexer)(stripnl=False)
    coloured = highlight(path.read_text("utf-8"), lexer, HtmlFormatter(nowrap=True)).split("\n")[:-1]
    lines = [f'<span class="line" id="L{n}" data-line="{n}">{line}\n</span>' for n, line in enumerate(coloured, 1)]
    for name, (first, last) in reversed(definitions(path).items()):  # a method before its class
        lines[first - 1] = f'<span class="definition" id="{name}">{lines[first - 1]}'
        lines[last - 1] += "</span>"
    return f'<div class="highlight source"><pre>{"".join(lines)}</pre></div>'
