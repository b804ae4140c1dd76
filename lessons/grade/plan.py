"""Decide which statements of a notebook to run, and where to check each answer.

Most of a notebook trains, draws or downloads, and no answer needs that. Leaving it out makes marking quick, and keeps
a fault in it from costing a mark.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from lessons.grade.notebook import Notebook
from lessons.grade.statements import ANY_NAME, Statement, statements

_MOST_EXTRAS = 500  # a lesson has about 100 statements in all
_SUPPLIED_TAGS = {"network", "figure", "checks", "engine"}
_CALLS_THE_COURSE = re.compile(r"(lessons\.|recorded\.)?(check|check_engine)\(|lessons\.(show|solution)\(")


class Placed(NamedTuple):
    cell: int  # the first code cell is 1
    statement: Statement
    is_own: bool  # the student wrote it or changed it


class Plan:
    """A statement is known by its index in `self.all`."""

    def __init__(self, notebook: Notebook, supplied: frozenset[str]) -> None:
        self.all = [
            Placed(number, statement, statement.form not in supplied and not _SUPPLIED_TAGS & set(cell.tags))
            for number, cell in enumerate(notebook.code, 1)
            if "install" not in cell.tags and not cell.text.startswith("# @title Install the course")
            for statement in statements(cell.text)
            if statement.error or not _CALLS_THE_COURSE.match(statement.code)
        ]
        definitions = [statement for _, statement, _ in self.all if statement.is_definition]
        self._defined = {name for statement in definitions for name in statement.binds}
        self._modules = {name for statement in definitions if _is_import(statement) for name in statement.binds}

    def checkpoints(self, name: str) -> list[int]:
        """The last statement of each cell that binds this name: there the student saw the answer checked."""
        ends = {placed.cell: index for index, placed in enumerate(self.all)}
        return sorted({ends[cell] for cell, statement, _ in self.all if name in statement.binds})

    def needs(self, names: Iterable[str], last: int, cautious: bool = False) -> set[int]:
        """The statements up to index `last` that give these names their values, and those that they need in turn.

        A call such as train(x) may change x. That is assumed for the student's own calls, or if `cautious` for all.
        """
        wanted, found = {*names, ANY_NAME}, set[int]()
        while new := {
            index
            for index, placed in enumerate(self.all[: last + 1])
            if index not in found and wanted & self._affects(placed, cautious)
        }:
            found |= new
            wanted = wanted.union(*(self.all[index].statement.reads for index in new))
        return found

    def extras(self, needed: set[int]) -> set[int]:
        """The student's other statements, with the imports that they need.

        They run so that their errors can be reported, and in case an answer needs one in a way that names do not show.
        An experiment with the lesson's own data or functions, such as a longer training, is left out with those.
        """
        imports = {index for index, placed in enumerate(self.all) if _is_import(placed.statement)}
        own = [index for index, placed in enumerate(self.all) if placed.is_own and _is_worth_running(placed.statement)]
        running = set(needed)
        for index in own[:_MOST_EXTRAS]:
            wanted = self.needs(self.all[index].statement.reads, index - 1, cautious=True)
            if wanted <= running | imports:
                running |= {index, *wanted}
        return running - needed

    def _affects(self, placed: Placed, cautious: bool) -> frozenset[str]:
        statement = placed.statement
        changed = statement.calls_method_of | (statement.passes if placed.is_own or cautious else frozenset())
        return statement.binds | (statement.stores_into - self._modules) | (changed - self._defined)


def _is_import(statement: Statement) -> bool:
    return statement.is_definition and statement.code.startswith(("import", "from"))


def _is_worth_running(statement: Statement) -> bool:
    """Not an import from the course, since an older copy of a lesson may import what has moved."""
    return not statement.error and not re.match(r"(from|import) (nn|data|models|lessons)\b", statement.code)
