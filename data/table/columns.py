"""Which row of a table is its header, and which column holds what."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from data.errors import InputError

T = TypeVar("T")
TITLE_LINES = 20  # the header is among the first lines, which may also hold a title

# Each role's own names. Only where a table has none of them are the other usual names tried.
OWN_NAMES = {"text": ("question", "text"), "label": ("answer", "label"), "image": ("image",), "split": ("split",)}
_USUAL_NAMES = {
    "text": ("sentence", "review", "review_text", "comment", "comment_text", "tweet", "message", "sms", "content"),
    "label": ("sentiment", "polarity", "class", "category", "target", "labels"),
    "image": ("image_id", "image_name", "image_path", "image_file", "picture"),
    "split": (),
}


@dataclass(frozen=True)
class Layout:
    """What the flags say about a table."""

    named: Mapping[str, str] = field(default_factory=dict)  # the column that must be there, for some of the roles
    preferred: Mapping[str, str] = field(default_factory=dict)  # the column that is taken if it is there
    sheet: str | None = None
    header: bool = True  # without one, the columns are called 1, 2, …
    rules: int = 2  # version 1 is kept for the runs that were trained with it; docs/formats.md has the differences

    def matches(self, role: str, header: Sequence[str]) -> list[int]:
        """The columns that could have this role."""
        if role in self.named:
            return _among(header, [self.named[role]])
        if role in self.preferred and (found := _among(header, [self.preferred[role]])):
            return found
        taken = _among(header, [*self.named.values(), *self.preferred.values()])
        own = [i for i in _among(header, OWN_NAMES[role]) if i not in taken]
        if own or self.rules == 1:
            return own
        spelled = ["_".join(cell.replace("-", " ").split()) for cell in header]
        return [i for i in _among(spelled, _USUAL_NAMES[role]) if i not in taken]

    def find_header(self, candidates: Iterable[tuple[T, list[str], list[str]]]) -> tuple[T, list[str]] | None:
        """The first row that names a text and a label, or else the first that names a text.

        Each candidate is a key, a row, and the row above it.
        """
        with_text = [(key, cells, above) for key, cells, above in candidates if self.matches("text", cells)]
        if self.rules > 1:
            with_both = [found for found in with_text if self.matches("label", found[1])]
            # Under a row that is just as wide, a cell such as `question` is more probably a label than a column's name.
            under_a_title = [found for found in with_text if _width(found[2]) < max(2, _width(found[1]))]
            with_text = with_both + (with_text if "text" in self.named else under_a_title)
        return with_text[0][:2] if with_text else None

    def find_columns(self, source: str, header: Sequence[str]) -> dict[str, int]:
        """The column of each role that the table has."""
        columns = {}
        for role in OWN_NAMES:
            found = self.matches(role, header)
            if len(found) > 1 and (role == "text" or role in self.named or _among(header, OWN_NAMES[role])):
                both = f"columns {found[0] + 1} and {found[1] + 1} could both hold the {role}"
                raise InputError(f"{source}: {both}; rename one, or choose with --{role}-column NAME")
            if len(found) == 1:
                columns[role] = found[0]
            elif role == "text" or role in self.named:
                raise self.missing(source, role, header)
        if len(set(columns.values())) < len(columns):
            raise InputError(f"{source}: the flags give one column two roles; name a different column for each")
        return columns

    def missing(self, source: str, role: str, header: Sequence[str]) -> InputError:
        shown = f"its columns are {str(list(header))[:200]}"
        if role in self.named:
            return InputError(f"{source}: has no column {self.named[role]!r}, which --{role}-column names; {shown}")
        names, value = " or ".join(OWN_NAMES[role]), "NAME" if self.header else "NUMBER"
        return InputError(f"{source}: needs a column named {names}, or the flag --{role}-column {value}; {shown}")

    def no_header(self, source: str, start: str) -> InputError:
        wanted = f"the column {self.named['text']!r}" if "text" in self.named else "a column such as text or question"
        remedy = "name the column with --text-column NAME, or add --no-header --text-column 1 --label-column 2"
        return InputError(f"{source}: has no header with {wanted}, and starts {start[:60]!r}; {remedy}")


def plain(cells: Iterable[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells]


def numbered(source: str, first_row: list[str], width: int) -> list[str]:
    """The header of a table that has none."""
    if all(Layout().matches(role, first_row) for role in ("text", "label")):
        raise InputError(f"{source}: starts with the header {str(first_row)[:100]}; leave out --no-header")
    return [str(number) for number in range(1, width + 1)]


def _width(cells: Iterable[str]) -> int:
    return sum(map(bool, plain(cells)))


def _among(header: Sequence[str], names: Iterable[str]) -> list[int]:
    wanted = set(plain(names))
    return [i for i, cell in enumerate(plain(header)) if cell in wanted]
