"""Files of records, where each value has a name: JSON lines, a JSON list of objects, and Parquet."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from data import files
from data.errors import InputError, refusing

_SPACE = re.compile(r"\s*")


class Record(NamedTuple):
    unit: str  # "line", "record" or "row"
    number: int  # from 1
    fields: dict[str, Any]


def read(path: Path, members: Sequence[str] = ()) -> list[Record]:
    if files.binary_kind(path) == files.PARQUET:
        return from_parquet(path)
    return from_json(path, files.read_text(path, members))


def from_json(path: Path, text: str) -> list[Record]:
    """One object after another, usually one on each line, or one list of objects."""
    values = [("line", line, value) for line, value in _json_values(path, text)]
    if len(values) == 1 and isinstance(values[0][2], list):
        values = [("record", number, value) for number, value in enumerate(values[0][2], 1)]
    for unit, number, value in values:
        if not isinstance(value, dict):
            raise InputError(f'{path}: {unit} {number}: expected a JSON object, such as {{"name": "value"}}')
    return [Record(*value) for value in values]


def _json_values(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    """Each value, with the line on which it starts."""
    decoder, line, start, end = json.JSONDecoder(object_pairs_hook=_without_repeats), 1, 0, 0
    while (following := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line, start = line + text.count("\n", start, following), following
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            is_one_line = text[start:].partition("\n")[0].strip() not in "[{"
            line = line if is_one_line else getattr(error, "lineno", line)
            raise InputError(f"{path}: line {line}: is not JSON, or is cut off ({error})") from None
        yield line, value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs) and (name := next((name for name, value in pairs if fields[name] != value), None)):
        raise ValueError(f"an object has two values for {name!r}")
    return fields


def from_parquet(path: Path) -> list[Record]:
    """A class that Hugging Face stores as a number is given its name."""
    with refusing(f"{path}: is a Parquet file; to read it, run `pip install pyarrow`", ImportError):
        import pyarrow.parquet
    rows: list[dict[str, Any]] = []
    size, errors = 0, (pyarrow.ArrowException, OSError, ValueError, OverflowError)
    with refusing(f"{path}: is a Parquet file that is cut off or damaged", *errors), path.open("rb") as stream:
        # With pre_buffer, Arrow's own threads read the stream, and may still use Python after we return.
        file = pyarrow.parquet.ParquetFile(stream, pre_buffer=False, page_checksum_verification=True)
        names = file.schema_arrow.names
        if len(set(names)) < len(names):
            raise InputError(f"{path}: two of its columns have the same name; rename one")
        for batch in file.iter_batches(batch_size=256, use_threads=False):
            size += batch.nbytes + 8 * batch.num_rows * batch.num_columns  # an empty cell counts too
            files.check_size(path, size)
            rows += [dict(zip(names, row)) for row in zip(*map(_values, batch.columns))]
    for column, labels in _class_names(file.schema_arrow.metadata or {}).items():
        for row in rows:
            if type(row.get(column)) is int:
                row[column] = labels.get(row[column], row[column])
    return [Record("row", number, row) for number, row in enumerate(rows, 1)]


def _values(column: Any) -> list[Any]:
    try:
        return column.to_pylist()
    except (ValueError, OverflowError):  # times that Python cannot hold, such as nanoseconds
        if getattr(column.type, "tz", None):  # Windows has no table of time zones, so these are given in UTC
            column = column.cast(f"timestamp[{column.type.unit}]")
        return [b""] * len(column) if column.type.num_fields else column.cast("string").to_pylist()


def _class_names(metadata: dict[bytes, bytes]) -> dict[str, dict[int, str | None]]:
    """For each column of classes, the name of each number. −1 means that the class is not published."""
    try:
        features = json.loads(metadata[b"huggingface"])["info"]["features"]
        classes = {name: one for name, one in features.items() if isinstance(one, dict) and "names" in one}
        return {name: {-1: None, **dict(enumerate(one["names"]))} for name, one in classes.items()}
    except (LookupError, TypeError, ValueError, AttributeError):  # another program wrote the file
        return {}
