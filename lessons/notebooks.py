"""One source for each lesson gives two notebooks: the student's, and the solved one."""

import re
from pathlib import Path

import jupytext
import nbformat
from nbformat import NotebookNode

from data.errors import InputError
from data.writing import write_whole

FOLDER = Path(__file__).parent
_SOLUTION = re.compile(r"^( *)# BEGIN SOLUTION\n(.*?)\n *# END SOLUTION$", re.MULTILINE | re.DOTALL)


def sources() -> dict[str, Path]:
    """The source of each lesson, under a name such as 01_derivatives."""
    return {path.stem: path for path in sorted((FOLDER / "source").glob("[0-9]*.py"))}


def from_source(path: Path, solved: bool) -> NotebookNode:
    """The notebook, not yet run."""
    cells = []
    for number, cell in enumerate(jupytext.reads(path.read_text("utf-8"), "py:percent").cells):
        if "solution" in cell.metadata.get("tags", ()) and not solved:
            if cell.cell_type == "code":
                continue
            cell.source = "*Your answer: double-click here to write it.*"
        cell.source = _SOLUTION.sub(r"\2" if solved else _blank, cell.source)
        if re.search("(BEGIN|END) SOLUTION", cell.source):
            raise InputError(f"{path}: cell {number + 1} has a BEGIN SOLUTION or END SOLUTION without its partner")
        cell.id, cell.metadata = f"cell-{number}", {}
        cells.append(cell)
    metadata = {
        "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
        "language_info": {"name": "python", "pygments_lexer": "ipython3"},
        "lesson": {"version": 1, "name": path.stem},
    }
    return nbformat.v4.new_notebook(cells=cells, metadata=metadata)


def _blank(solution: re.Match) -> str:
    indent = solution[1]
    return f"{indent}raise NotImplementedError  # replace this line with yours" if indent else "# Your code goes here."


def copy(folder: Path, solved: bool) -> None:
    """Write every lesson and every example into the folder, but never over a file that is there."""
    if solved:
        texts = {f"{name}_solved.ipynb": nbformat.writes(from_source(path, solved)) for name, path in sources().items()}
    else:
        texts = {f"{name}.ipynb": (FOLDER / f"{name}.ipynb").read_text("utf-8") for name in sources()}
    texts |= {f"examples/{path.name}": path.read_text("utf-8") for path in sorted(FOLDER.glob("examples/[a-z]*.py"))}
    for name, text in texts.items():
        target = folder / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists() or target.is_symlink():
            print(f"kept {target}, which was already there")
        else:
            write_whole(target, text.encode())  # half a notebook would be kept for ever
            print(f"wrote {target}")
