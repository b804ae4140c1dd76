"""Which column of a table holds what."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from data.errors import InputError
from data.table.cells import plain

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
    literal: bool = False  # take the cells as they are: look for no damage, and remove no apostrophe

    def matches(self, role: str, header: Sequence[str]) -> list[int]:
        """The columns that could have this role."""
        if role in self.named:
            return _among(header, [self.named[role]])
        if role in self.preferred and (found := _among(header, [self.preferred[role]])):
            return found
        taken = _among(header, [*self.named.values(), *self.preferred.values()])
        own = [i for i in _among(header, OWN_NAMES[role]) if i not in taken]
        spelled = ["_".join(cell.replace("-", " ").split()) for cell in header]
        return own or [i for i in _among(spelled, _USUAL_NAMES[role]) if i not in taken]

    def known(self, row: list[str]) -> int:
        """A header names the text. A row that names the label too is preferred."""
        return 1 + bool(self.matches("label", row)) if self.matches("text", row) else 0

    def wanted(self) -> str:
        """For the message about a table in which no row names the text."""
        column = f"the column {self.named['text']!r}" if "text" in self.named else "a column such as text or question"
        return f"{column}; name the column with --text-column NAME, or add --no-header --text-column 1 --label-column 2"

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


def _among(header: Sequence[str], names: Sequence[str]) -> list[int]:
    wanted = set(plain(names))
    return [i for i, cell in enumerate(plain(header)) if cell in wanted]
