"""Make the committed student notebooks: run, small, and the same from one build to the next."""

import argparse
import base64
import io
import re
import sys
from pathlib import Path

import nbformat
from nbclient.exceptions import CellExecutionError
from nbformat import NotebookNode
from PIL import Image

from data.errors import InputError
from lessons import engine
from lessons.publish import links
from lessons.publish.kernel import execute
from lessons.publish.listing import listing
from lessons.publish.notebooks import from_source


def add_command(commands: argparse._SubParsersAction) -> None:
    about = "For authors: run the student notebooks whose source has changed, and save them in the package."
    command = commands.add_parser("build", help=about, description=about)
    command.add_argument("numbers", metavar="NN", type=int, nargs="*", help="which lessons; default: all, and contents")
    command.add_argument("--force", action="store_true", help="build them even if nothing has changed")
    command.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    for source in links.chosen(args.numbers):
        target = links.FOLDER / f"{source.stem}.ipynb"
        if args.force or why_stale(source, target):
            build(source, target)
            print(f"built {target.name}, {target.stat().st_size // 1000} kB")
        else:
            print(f"{target.name} is up to date")
    if not args.numbers:
        (links.FOLDER.parent / links.CONTENTS).write_text(links.contents(links.in_repository), "utf-8", newline="\n")


def why_stale(source: Path, target: Path) -> str:
    """Why the notebook must be built again. Empty if it need not be."""
    if not target.exists():
        return "it has not been built"
    cells = nbformat.read(target, 4).cells
    if list(map(_written, cells)) != list(map(_written, from_source(source, solved=False).cells)):
        return "its source has changed"
    for cell in cells:
        for output in outputs(cell):
            if name := output.get("metadata", {}).get("shows"):
                try:
                    if output.data["text/markdown"] != _listing(output):
                        return f"{name} has changed"
                except (ImportError, AttributeError):
                    return f"{name} has gone"
    return ""


def outputs(cell: NotebookNode) -> list[NotebookNode]:
    """The outputs of a built cell. Those of a "predict" cell are in its metadata, where no front end shows them."""
    return cell.get("outputs") or cell.metadata.get("hidden_outputs", [])


def build(source: Path, target: Path) -> None:
    notebook = from_source(source, solved=False)
    language = notebook.metadata.language_info
    run(notebook, source)
    notebook.metadata.language_info = language  # without the version of Python
    for cell in notebook.cells:
        for output in outputs(cell):
            text = output.get("text") or output.get("data", {}).get("text/plain", "")
            if output.get("name") == "stderr" or _is_local(text):
                raise InputError(f"{source}: {_which(cell)} shows a warning, a path or an address: {text!r:.200}")
            if "image/png" in output.get("data", ()):
                output.data["image/png"] = _shrink(output.data["image/png"])
                output.data.pop("text/html", None)  # the same picture again
            if "shows" in output.get("metadata", ()):
                output.data["text/markdown"] = _listing(output)
        if "predict" in cell.metadata.get("tags", ()) and cell.cell_type == "code":
            cell.metadata.hidden_outputs, cell.outputs, cell.execution_count = cell.outputs, [], None
    target.write_text(nbformat.writes(notebook) + "\n", "utf-8", newline="\n")


def run(notebook: NotebookNode, source: Path) -> None:
    """Fill in the outputs. An error is reported in one line."""
    try:
        execute(notebook, files=engine.handouts(solved=False))  # as in a student's folder
    except CellExecutionError as error:
        failed = [cell for cell in notebook.cells if cell.get("execution_count")][-1]
        raise InputError(f"{source}: {_which(failed)} raised {error.ename}: {error.evalue}") from error
    for cell in notebook.cells:
        if "network" in cell.metadata.get("tags", ()):  # a download writes its progress there
            cell.outputs = [output for output in cell.outputs if not _is_progress(output)]


def _is_progress(output: NotebookNode) -> bool:
    return output.get("name") == "stderr" or "application/vnd.jupyter.widget-view+json" in output.get("data", ())


def _written(cell: NotebookNode) -> tuple:
    return cell.cell_type, cell.source, cell.metadata.get("tags")


def _listing(output: NotebookNode) -> str:
    return listing(output.metadata.shows, output.metadata.get("optional", False), folder="..")


def _which(cell: NotebookNode) -> str:
    lines = cell.source.splitlines()
    return f"the cell with the line {next((line for line in lines if not line.startswith('#')), lines[0])!r}"


def _is_local(text: str) -> bool:
    """Whether the text would be different on another computer."""
    folders = Path(__file__).parents[2], Path(sys.prefix), Path.home()
    return any(str(folder / "_")[:-1] in text for folder in folders if folder.name) or bool(re.search(" at 0x", text))


def _shrink(png: str) -> str:
    """With a palette, a plot takes a third of the space."""
    picture = Image.open(io.BytesIO(base64.b64decode(png))).convert("RGB")
    file = io.BytesIO()
    picture.quantize(255, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(file, "PNG", optimize=True)
    return base64.b64encode(file.getvalue()).decode()
