"""Read a student's file: its code, and its written answers. Saved outputs count for nothing."""

import json
import re
from difflib import get_close_matches
from typing import NamedTuple

from lessons.grade.statements import statements

_HEADING = re.compile(r"(?m)^(?:#{2,3} (?P<title>Exercise \d+\b.*)|## .*)")
_INSTRUCTION = re.compile(r"\*?Your answer to exercise \S+: (?:double-)?click here[^*\n]*\*?")
_PICTURE = re.compile(r"!\[[^\]\n]{0,200}\]\((attachment|data):[^)]*\)")


class Cell(NamedTuple):
    is_code: bool
    text: str
    tags: tuple[str, ...] = ()


class Notebook(NamedTuple):
    cells: list[Cell]

    @property
    def code(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.is_code]

    def misplaces(self, name: str) -> bool:
        """Whether no code defines this name, or a definition stands in a text cell or under a name like this one."""
        found = [(cell, own) for cell in self.cells for own in re.findall(r"\b(?:def|class) (\w{1,99})", cell.text)]
        strays = [own.lower() for cell, own in found if own != name or not cell.is_code]
        return name not in self.bound() or bool(get_close_matches(name.lower(), strays, cutoff=0.9))

    def exercises(self) -> set[str]:
        """The names that may be exercises: those that it defines or checks, even in a cell with a syntax error."""
        text = "\n".join(cell.text for cell in self.code)
        return self.bound().union(re.findall(r"""(?m)(?:^def |^class |^[\w.]*check\(\s*["'])(\w+)""", text))

    def bound(self) -> set[str]:
        return {name for cell in self.code for statement in statements(cell.text) for name in statement.binds}


def read(content: bytes) -> Notebook | None:
    """None if Jupyter could not open it either."""
    try:
        cells = []
        for cell in json.loads(content)["cells"]:
            if cell["cell_type"] in ("code", "markdown", "raw"):
                text = "".join(cell["source"]).encode(errors="replace").decode().replace("\r\n", "\n")
                tags = (cell.get("metadata") or {}).get("tags") or ()
                cells.append(Cell(cell["cell_type"] == "code", text, tuple(map(str, tags))))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None
    return Notebook(cells)


def plain_lines(text: str) -> list[str]:
    """Without the addresses of links, which depend on how the notebook was handed out."""
    return re.sub(r"\[([^\]\n]{1,200})\]\([^)\s]{1,300}\)", r"\1", text).strip().splitlines()


def written_answers(notebook: Notebook, handed_out: frozenset[str]) -> dict[str, str]:
    """The student's text under each exercise's heading, by that heading. `handed_out` has the lessons' own lines.

    An exercise is left out if it has neither a place for an answer nor any text.
    """
    answers: dict[str, list[str]] = {}
    title = None
    for cell in notebook.cells:
        text = cell.text
        if cell.is_code or {"advice", "navigation", "glossary"} & set(cell.tags):
            continue
        for heading in _HEADING.finditer(text) if "answer" not in cell.tags else ():
            if heading["title"] or handed_out.issuperset(plain_lines(heading[0])):  # a student may write headings too
                title = heading["title"]
                # The task ends with its hint. A student may have typed on under it.
                text = cell.text[heading.end() :].rpartition("</details>")[2] if "</details>" in cell.text else ""
        if re.match(r"# \d+\. ", cell.text):  # another lesson starts
            title = None
        own = _INSTRUCTION.sub("", text).strip()
        is_place = own != text.strip() or "answer" in cell.tags
        is_ours = handed_out.issuperset(plain_lines(text))
        if title and (is_place or not is_ours):
            answers.setdefault(title.strip(), []).append(_PICTURE.sub("[a picture: open the notebook to see it]", own))
    return {title: "\n\n".join(parts).strip() for title, parts in answers.items()}
