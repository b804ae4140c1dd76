"""The order of the course, and the links between its notebooks, its pages and the code."""

import posixpath
import re
from collections.abc import Callable
from pathlib import Path

from data.errors import InputError

FOLDER = Path(__file__).parents[1]
CONTENTS, GLOSSARY = "lessons/README.md", "lessons/glossary.md"

# Says where a link leads, given a path in the repository such as "nn/gru.py". None means that it stays plain text.
Address = Callable[[str], str | None]

_PARTS = {  # by their first lesson
    0: "Start here",
    1: "The engine",
    11: "After the engine: two published models",
    16: "After the engine: the Transformer",
}
_NEXT = {10: [11, 16], 17: [11]}  # the last two parts can be taken in either order
_PREVIOUS = {16: [10]}

_REFERENCE = re.compile(
    r"""(?P<skip> ```.*?``` | \$\$.*?\$\$ | \$[^$\n]*\$ | <summary>.*?</summary> | ^\#[^\n]* | !\[[^]]*\]\([^)]*\) )
    | \[(?P<text>[^][]*)\]\((?P<target>[^)\s]+)\)
    | `(?P<code>[^`]*)`
    | \b[Ll]esson\s\d+\b(?!\.\d)
    | \b[Ll]essons\s\d+(?:(?:,\s|,?\s(?:and|or|to)\s)\d+\b)*""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)


def sources() -> dict[str, Path]:
    """The source of each lesson, under a name such as 01_derivatives."""
    return {path.stem: path for path in sorted((FOLDER / "source").glob("[0-9]*.py"))}


def by_number() -> dict[int, Path]:
    return {int(name.partition("_")[0]): path for name, path in sources().items()}


def chosen(numbers: list[int] | None) -> list[Path]:
    """The sources of these lessons, in order. No numbers means all."""
    lessons = by_number()
    if unknown := set(numbers or ()) - lessons.keys():
        raise InputError(f"there is no lesson {min(unknown)}; they are numbered {min(lessons)} to {max(lessons)}")
    return [source for number, source in lessons.items() if not numbers or number in numbers]


def in_repository(path: str) -> str | None:
    """The addresses that the committed notebooks use. They work on GitHub, and in a clone."""
    is_built = path == CONTENTS or path in map(_notebook, sources().values())
    return posixpath.relpath(path, "lessons") if is_built or (FOLDER.parent / path).is_file() else None


def nowhere(path: str) -> None:
    """The addresses for a notebook that has no files beside it."""


def link(markdown: str, address: Address) -> str:
    """Turn "lesson 4" and `nn/gru.py` into links, and point the text's own relative links to their addresses."""
    lessons = by_number()

    def lesson(found: re.Match) -> str:
        source = lessons.get(int(found["number"]))
        return _link(found[0], address(_notebook(source)) if source else None)

    def reference(found: re.Match) -> str:
        if found["skip"]:
            return found[0]
        if found["target"]:
            path, sign, place = found["target"].partition("#")
            if not path or ":" in path:
                return found[0]
            target = address(posixpath.normpath(f"lessons/{path}"))
            return _link(found["text"], target and target + sign + place)
        if found["code"] is not None:
            is_file = re.fullmatch(r"\w[\w/-]*\.(py|md)", found["code"])
            return _link(found[0], address(found["code"]) if is_file else None)
        return re.sub(r"(?:[Ll]esson\s)?(?P<number>\d+)", lesson, found[0])

    return _REFERENCE.sub(reference, markdown)


def navigation(source: Path, address: Address) -> str:
    """One line of links: previous, contents, glossary and next. What has no address is left out."""
    lessons = by_number()

    def neighbours(label: str, numbers: list[int]) -> str:
        found = [(lessons[number], address(_notebook(lessons[number]))) for number in numbers if number in lessons]
        links = [_link(_title(path), target) for path, target in found if target]
        return f"{label}: {' or '.join(links)}" if links else ""

    pages = {"Contents": address(CONTENTS), "Glossary": address(GLOSSARY)}
    parts = [_link(name, target) for name, target in pages.items() if target]
    for number, path in lessons.items():
        if path == source:
            parts.insert(0, neighbours("Previous", _PREVIOUS.get(number, [number - 1])))
            parts.append(neighbours("Next", _NEXT.get(number, [number + 1])))
    return " · ".join(filter(None, parts))


def contents(address: Address) -> str:
    """The contents page. A lesson that has no address is listed in plain text."""
    lines = [
        "# Contents",
        "",
        "Take the lessons in order as far as the end of the engine. Then take the last two parts in either order.",
        f"The {_link('glossary', address(GLOSSARY))} explains the terms and the symbols.",
    ]
    for number, source in by_number().items():
        if number in _PARTS:
            lines += ["", f"## {_PARTS[number]}", ""]
        title = _title(source).replace(".", "\\.", 1)  # or markdown would start a numbered list
        lines.append(f"- {_link(title, address(_notebook(source)))}")
    return "\n".join(lines) + "\n"


def _notebook(source: Path) -> str:
    return f"lessons/{source.stem}.ipynb"


def _title(source: Path) -> str:
    heading = re.search(r"(?m)^# # (.+)", source.read_text("utf-8"))
    return heading[1] if heading else source.stem


def _link(text: str, target: str | None) -> str:
    return f"[{text}]({target})" if target else text
