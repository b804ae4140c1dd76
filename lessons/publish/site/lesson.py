"""A committed notebook as a page. Nothing is run: the outputs are those that the notebook holds."""

from html import escape
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from lessons.publish import build, links, notebooks

_INSTALL = '<a href="../index.html#install-the-course">install the course</a>'


def as_markdown(path: Path) -> str:
    cells = nbformat.read(path, 4).cells
    first_title = next(cell for cell in cells if cell.source.startswith("# ") and cell.cell_type == "markdown")
    title, _, rest = first_title.source.partition("\n")
    download = f'<a class="download" href="{path.name}" download>Download this lesson</a>'
    first_title.source = f"{title}\n\n{download} and {_INSTALL} to run it.\n{rest}"
    parts = [_cell(cell) for cell in cells[cells.index(first_title) :] if cell.metadata.get("tags") != ["navigation"]]
    return "\n\n".join([*parts, _equations(path), cells[0].source if cells[0] is not first_title else ""]) + "\n"


def _equations(path: Path) -> str:
    """The rows of the manual's tables of equations that name this lesson."""
    rows = [line.split(" | ") for line in links.installed("docs/models.md").read_text("utf-8").splitlines()]
    ours = [" | ".join([row[0], *row[2:]]) for row in rows if len(row) == 4 and f"/{path.name}" in row[1]]
    heading = "## The equations in the code\n\n[Models and equations](../docs/models.md) has those of every lesson."
    return "\n".join([heading, "", "| Equation | Code | Test |", "|---|---|---|", *ours]) if ours else ""


def downloads() -> dict[str, bytes]:
    """Each lesson as a student gets it, not yet run. It has no links, since the other files are not beside it."""
    fresh = {name: notebooks.from_source(path, False, lambda _: None) for name, path in links.sources().items()}
    return {f"lessons/{name}.ipynb": nbformat.writes(notebook).encode() for name, notebook in fresh.items()}


def raw(html: str) -> str:
    return _fenced("{raw} html", html)


def _cell(cell: NotebookNode) -> str:
    tags = cell.metadata.get("tags", ())
    if "advice" in tags or "answer" in tags:  # these make sense only in Jupyter
        return ""
    if "offer" in tags:
        solution = links.link(notebooks.solution_text(cell.metadata.exercise), links.in_repository)
        return _folded(f"Solution of exercise {cell.metadata.exercise}", solution, "solution")
    if cell.cell_type == "markdown":
        return cell.source
    code, outputs = _fenced("python", cell.source), "\n\n".join(map(_output, build.outputs(cell)))
    if "figure" in tags:
        code = _folded("The code of this figure", _fenced("python", cell.source.partition("\n")[2]), "drawing")
    if "predict" in tags:
        outputs = _folded("Predict the result, then open this to see it", outputs, "result")
    return f"{code}\n\n{outputs}"


def _output(output: NotebookNode) -> str:
    forms = output.get("data", {})
    if "image/png" in forms:
        alt = escape(output.metadata.get("image/png", {}).get("alt", ""))
        return raw(f'<div class="paper"><img alt="{alt}" src="data:image/png;base64,{forms["image/png"]}"></div>')
    if "text/html" in forms:
        return raw(f'<div class="output">{forms["text/html"]}</div>')
    if "text/markdown" in forms:
        return forms["text/markdown"]
    text = escape((output.get("text") or forms.get("text/plain", "")).rstrip())
    if text.startswith("○"):  # a check says that the exercise has not been attempted
        return ""
    return raw(f'<div class="output"><div class="highlight"><pre>{text}</pre></div></div>')


def _folded(summary: str, markdown: str, kind: str) -> str:
    return f'<details class="{kind}"><summary>{summary}</summary>\n\n{markdown}\n\n</details>'


def _fenced(kind: str, text: str) -> str:
    fence = "```"
    while fence in text:
        fence += "`"
    return f"{fence}{kind}\n{text}\n{fence}"
