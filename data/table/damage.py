"""Three kinds of damage that leave a table readable, but with wrong rows. Each is refused, and none is repaired."""

from collections import Counter

from data.errors import InputError
from data.table.cells import Cells
from data.table.delimited import split, usual


def check(cells: Cells, columns: dict[str, int]) -> None:
    label = columns.get("label")
    labels = Counter(row[label].strip() for _, row in cells.rows if label is not None)
    if cells.lines:
        _check_joined(cells, columns["text"], label, labels)
        _check_cut(cells, max(columns.values()), label)
    if label is not None:
        _check_moved(cells, label, labels)


def _check_joined(cells: Cells, text: int, label: int | None, labels: Counter[str]) -> None:
    """Two stray quotation marks join the rows between them. The sign is that each line of the cell looks like a row."""
    for first, row in cells.rows:
        if not (breaks := "".join(row).count("\n")):
            continue
        lines = [line for line in cells.lines[first - 1 : first + breaks] if line.strip()]
        width = len(split("\n".join(lines), cells.delimiter))
        parts = [line.split(cells.delimiter) for line in lines]
        are_rows = cells.delimiter == "\t" and all(len(part) == width > 1 for part in parts)
        if label is not None and all(len(part) >= width > label for part in parts):
            at = label if label < text else label - width  # the text may hold more delimiters
            are_rows |= sum(part[at].strip() in labels for part in parts) > len(parts) / 2 or "\n" in row[label]
        if are_rows:
            cause = f"a quotation mark joins {len(lines)} lines into one row, but each looks like a row"
            raise InputError(f"{cells.place(first)}: {cause}; remove the mark or, if they are one row, save as .xlsx")


def _check_cut(cells: Cells, last_used: int, label: int | None) -> None:
    """Where most rows leave out the last columns, a delimiter in a text makes a longer row that still fits."""
    most, delimiter = usual(cells.lengths.values()), cells.delimiter
    shorter = [(number, row) for number, row in cells.rows if cells.lengths[number] <= most]
    labels = {row[label].strip() for _, row in shorter if label is not None}
    is_spaced = all(f"{delimiter} " in cells.lines[number - 1] for number, _ in shorter)  # as in "a, b, c"
    for number, row in cells.rows:
        if (count := cells.lengths[number]) > max(most, last_used + 1) and '"' not in (line := cells.lines[number - 1]):
            has_new_label = label is not None and label < most and row[label].strip() not in labels and row[count - 1]
            if has_new_label or (f"{delimiter} " in line.rstrip() and not is_spaced):
                cause = f"{count} cells where most rows have {most}, so a {delimiter!r} may have cut its text in two"
                raise InputError(f"{cells.place(number)}: {cause}; put quotes around the text")


def _check_moved(cells: Cells, label: int, labels: Counter[str]) -> None:
    """A row has a label of its own, and a common label stands to its right, where other rows have none."""
    singles = sum(count == 1 for answer, count in labels.items() if answer)  # if they are many, they are no sign
    for later in range(label + 1, min(label + 10, len(cells.header))):
        found = [(n, row[label].strip()) for n, row in cells.rows if (cell := row[later].strip()) and labels[cell] > 1]
        moved = [(number, answer) for number, answer in found if answer and labels[answer] == 1]
        for number, answer in moved if len(moved) > max(len(found), singles - 1) / 2 else []:
            if not cells.lines or '"' not in cells.lines[number - 1]:
                cause = f"no other row has the label {answer[:40]!r}, and a common label stands after it"
                remedy = "put quotes around the text" if cells.lines else "correct the row, or empty that later cell"
                raise InputError(f"{cells.place(number)}: {cause}, so the cells seem to have moved; {remedy}")
