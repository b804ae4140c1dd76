"""Make the committed student notebooks: run, small, and the same from one build to the next."""

import base64
import hashlib
import io
import re
import sys
from pathlib import Path

import nbformat
from nbclient.exceptions import CellExecutionError
from nbformat import NotebookNode
from PIL import Image

from data.errors import InputError
from lessons.kernel import execute
from lessons.listing import listing
from lessons.notebooks import from_source


def why_stale(source: Path, target: Path) -> str:
    """Why the notebook must be built again. Empty if it need not be."""
    if not target.exists():
        return "it has not been built"
    notebook = nbformat.read(target, 4)
    if notebook.metadata.get("lesson", {}).get("source") != _digest(source):
        return "its source has changed"
    for cell in notebook.cells:
        for output in cell.get("outputs", ()):
            if name := output.get("metadata", {}).get("shows"):
                try:
                    if output.data["text/markdown"] != listing(name):
                        return f"{name} has changed"
                except (ImportError, AttributeError):
                    return f"{name} has gone"
    return ""


def build(source: Path, target: Path) -> None:
    digest, notebook = _digest(source), from_source(source, solved=False)
    language = notebook.metadata.language_info
    try:
        execute(notebook)
    except CellExecutionError as error:
        failed = [cell for cell in notebook.cells if cell.get("execution_count")][-1]
        raise InputError(f"{source}: {_which(failed)} raised {error.ename}: {error.evalue}") from error
    notebook.metadata.language_info = language  # without the version of Python
    notebook.metadata.lesson.source = digest
    for cell in notebook.cells:
        for output in cell.get("outputs", ()):
            text = output.get("text") or output.get("data", {}).get("text/plain", "")
            if output.get("name") == "stderr" or _is_local(text):
                raise InputError(f"{source}: {_which(cell)} shows a warning, a path or an address: {text!r:.200}")
            if "image/png" in output.get("data", ()):
                output.data["image/png"] = _shrink(output.data["image/png"])
    target.write_text(nbformat.writes(notebook) + "\n", "utf-8", newline="\n")


def _digest(source: Path) -> str:
    return hashlib.sha256(source.read_text("utf-8").encode()).hexdigest()[:16]


def _which(cell: NotebookNode) -> str:
    return f"the cell that starts {cell.source.splitlines()[0]!r}"


def _is_local(text: str) -> bool:
    """Whether the text would be different on another computer."""
    folders = Path(__file__).parents[1], Path(sys.prefix), Path.home()
    return any(str(folder / "_")[:-1] in text for folder in folders if folder.name) or bool(re.search(" at 0x", text))


def _shrink(png: str) -> str:
    """With a palette, a plot takes a third of the space."""
    picture = Image.open(io.BytesIO(base64.b64decode(png))).convert("RGB")
    file = io.BytesIO()
    picture.quantize(255, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(file, "PNG", optimize=True)
    return base64.b64encode(file.getvalue()).decode()
