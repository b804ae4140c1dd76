"""One source for each lesson gives the student's notebook, the solved one, and each solution alone."""

import re
from itertools import groupby
from pathlib import Path

import jupytext
import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell

from data.errors import InputError
from lessons.publish.links import FOLDER as FOLDER
from lessons.publish.links import Address, by_number, in_repository, link, navigation
from lessons.publish.links import sources as sources
from lessons.publish.markers import fill_in

ANSWER = re.compile(r"\*Your answer to exercise (\S+): [^*]*\*")  # the instruction in a cell for a written answer
INSTALL = "# @title Install the course"  # the first line of the first cell on Colab

_HEADING = re.compile(r"(?ms)^```.*?^```|^###? (?:Exercise (?P<number>\d+))?")  # a fence may hold a line like ## x
_TAGS = {"figure", "network", "predict", "solution"}
NARROW = " If code is cut off at the right, close the list of files with Ctrl+B (⌘B on a Mac)."
_START = (
    "*Run the cells in order, from the top: click a cell and press Shift+Enter. A cell that only draws a figure shows"
    " just its first line: run it too. When you open this notebook again, or restart its Python (the kernel), click the"
    " cell where you stopped and choose Run → Run All Above Selected Cell. A `NameError` usually means that a cell"
    f" above has not been run.{NARROW}*"
)
_RUN_ABOVE = (
    "*If you have just opened this notebook, or restarted its Python (the kernel), first click here and choose"
    " Run → Run All Above Selected Cell.*"
)


def read(path: Path) -> list[NotebookNode]:
    """The cells of a source. Each cell of an exercise has its number, such as "9.2", in metadata.exercise."""
    lesson = next((str(number) for number, source in by_number().items() if source == path), "")
    lesson = lesson or "_".join(path.stem.split())  # a teacher's own exercises are numbered like week4.2
    cells, exercise = [], None
    try:
        written = jupytext.reads(path.read_text("utf-8-sig"), "py:percent").cells
    except (ValueError, nbformat.ValidationError) as error:
        raise InputError(f"{path}: cannot be read as a lesson: {str(error).splitlines()[0]}") from error
    for count, cell in enumerate(written, 1):
        if fault := _fault(cell):
            raise InputError(f"{path}: cell {count} {fault}")
        tags = {"tags": cell.metadata.tags} if cell.metadata.get("tags") else {}
        starts: dict[int, str | None] = {0: exercise}  # a heading that starts or ends an exercise starts a new cell
        if cell.cell_type == "markdown" and not _has(cell, "solution"):
            for heading in _HEADING.finditer(cell.source):
                if heading[0].startswith("#") and (exercise or heading["number"]):
                    exercise = starts[heading.start()] = heading["number"] and f"{lesson}.{heading['number']}"
        for (start, number), end in zip(starts.items(), [*list(starts)[1:], None]):
            new_cell = new_code_cell if cell.cell_type == "code" else new_markdown_cell
            metadata = tags | ({"exercise": number} if number else {})
            cells.append(new_cell(cell.source[start:end].strip("\n"), metadata=metadata))
    numbers = [heading["number"] for cell in cells for heading in _HEADING.finditer(cell.source) if heading["number"]]
    if len(set(numbers)) < len(numbers):
        raise InputError(f"{path}: two exercises have the number {max(numbers, key=numbers.count)}")
    return cells


def _fault(cell: NotebookNode) -> str:
    """Each of these mistakes could put a solution into the student's notebook."""
    if cell.metadata.keys() & {"incorrectly_encoded_metadata", "tag", "title"}:
        return 'has a first line that cannot be read; write it as # %% tags=["solution"] or # %% [markdown]'
    if unknown := set(cell.metadata.get("tags", ())) - _TAGS:
        return f"has the tag {min(unknown)!r}; the tags are {', '.join(sorted(_TAGS))}"
    unmarked = fill_in(cell.source, solved=True)
    if re.search(r"(?im)(BEGIN|END)[ _]+SOLUTION\s*$|(?-i:(BEGIN|END) SOLUTION)", unmarked):
        return "has a BEGIN SOLUTION or END SOLUTION without its partner, or spelled in another way"
    if "**Solution" in cell.source and not _has(cell, "solution"):
        return 'holds a solution, and needs tags=["solution"]'
    return ""


def from_source(path: Path, solved: bool, address: Address = in_repository, offers: bool = True) -> NotebookNode:
    """The notebook, not yet run. With `offers`, each exercise ends with the way to ask for its solution."""
    cells = []
    for number, group in groupby(read(path), lambda cell: cell.metadata.get("exercise")):
        part = list(group)
        cells += [_solved(cell) for cell in part] if solved else _for_a_student(part, number, offers)
    for cell in cells:
        if cell.cell_type == "markdown":
            cell.source = link(cell.source, address)
        elif _has(cell, "figure"):  # a folded cell still shows its first line
            cell.source = f"# This cell draws a figure. Run it.\n{cell.source}"
            cell.metadata.jupyter = {"source_hidden": True}
    first_code = next((index for index, cell in enumerate(cells) if cell.cell_type == "code"), len(cells))
    cells.insert(first_code, added(_START, "advice"))
    if links := navigation(path, address):
        cells = [added(links, "navigation"), *cells, added(links, "navigation")]
    for index, cell in enumerate(cells):
        is_answer = _has(cell, "answer") and "exercise" in cell.metadata
        cell.id = re.sub(
            r"[^A-Za-z0-9]", "-", f"answer-{cell.metadata.exercise[-50:]}" if is_answer else f"cell-{index}"
        )
    metadata = {
        "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
        "language_info": {"name": "python", "pygments_lexer": "ipython3"},
        "lesson": {"version": 1, "name": path.stem},
    }
    return nbformat.v4.new_notebook(cells=cells, metadata=metadata)


def added(text: str, tag: str, code: bool = False, **metadata: object) -> NotebookNode:
    """A cell that is not in the source."""
    return (new_code_cell if code else new_markdown_cell)(text, id=tag, metadata={"tags": [tag], **metadata})


def _for_a_student(part: list[NotebookNode], number: str | None, offers: bool) -> list[NotebookNode]:
    """One exercise, or the text between two, without its solutions."""
    has_solution = any(map(_holds_solution, part))
    cells: list[NotebookNode] = []
    for cell in part:
        if not _has(cell, "solution"):
            if number and cell.cell_type == "code" and not any(_has(earlier, "advice") for earlier in cells):
                cells.append(added(_RUN_ABOVE, "advice", exercise=number))
            cell.source = fill_in(cell.source, solved=False)
            cells.append(cell)
        elif number and cell.cell_type == "markdown" and not any(_has(earlier, "answer") for earlier in cells):
            # The cursor starts at the top of the cell, so the blank lines keep the answer apart from the instruction.
            text = f"\n\n*Your answer to exercise {number}: click here, press Enter and type. Then press Shift+Enter.*"
            cells.append(added(text, "answer", exercise=number))
    if number and has_solution and offers:
        # No space follows the second #, since Python would take it for an indent.
        text = "# To see the solution, remove the # from the next line and run this cell."
        cells.append(added(f'{text}\n#lessons.solution("{number}")', "offer", code=True, exercise=number))
    return cells


def solution(number: str) -> None:
    """Display the solution of one exercise: solution("9.2") for exercise 2 of lesson 9."""
    from IPython.display import display

    text = solution_text(str(number)) or (
        f'There is no solution {number!r}. For exercise 2 of lesson 9, write `lessons.solution("9.2")`.'
    )
    display({"text/markdown": text, "text/plain": text}, raw=True)


def solution_text(number: str) -> str:
    """The solution as markdown. Empty if there is no such exercise."""
    source = {str(lesson): path for lesson, path in by_number().items()}.get(number.partition(".")[0])
    cells = [cell for cell in read(source) if cell.metadata.get("exercise") == number] if source else []
    solved = [_solved(cell) for cell in cells if _holds_solution(cell)]
    return "\n\n".join(f"```python\n{cell.source}\n```" if cell.cell_type == "code" else cell.source for cell in solved)


def _has(cell: NotebookNode, tag: str) -> bool:
    return tag in cell.metadata.get("tags", ())


def _holds_solution(cell: NotebookNode) -> bool:
    return _has(cell, "solution") or "# BEGIN SOLUTION" in cell.source


def _solved(cell: NotebookNode) -> NotebookNode:
    cell.source = fill_in(cell.source, solved=True)
    return cell
