"""The order of the course, and the links between its notebooks, its pages and the code."""

import posixpath
import re
from collections.abc import Callable
from pathlib import Path

from data.errors import InputError

FOLDER = Path(__file__).parents[1]
CONTENTS, GLOSSARY, REFERENCE = "lessons/README.md", "lessons/glossary.md", "docs/nn.md"

# Says where a link leads, given a path in the repository such as "nn/gru.py". None means that it stays plain text.
Address = Callable[[str], str | None]

_ORDER = [*range(8), 18, 8, 9, 19, *range(10, 17), 20, 17]  # a lesson that is not named here comes last
_PARTS = {  # by their first lesson
    0: "Start here",
    1: "The engine",
    11: "After the engine: two published models",
    16: "After the engine: the Transformer",
}
_NEXT = {10: [11, 16], 17: [11]}  # the last two parts can be taken in either order
_PREVIOUS = {16: [10]}

_REFERENCE = re.compile(
    r"""(?P<skip> ```.*?``` | \$\$.*?\$\$ | \$[^$\n]*\$ | <summary>.*?</summary> | ^\#[^\n]* )
    | (?P<picture>!?)\[(?P<text>[^][]*)\]\((?P<target>[^)\s]+)\)
    | `(?P<code>[^`]*)`
    | \b[Ll]esson\s\d+\b(?!\.\d)
    | \b[Ll]essons\s\d+(?:(?:,\s|,?\s(?:and|or|to)\s)\d+\b)*""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)


def sources() -> dict[str, Path]:
    """The source of each lesson, under a name such as 01_derivatives, in the order of the course."""
    paths = {int(path.stem.partition("_")[0]): path for path in (FOLDER / "source").glob("[0-9]*.py")}
    return {paths[number].stem: paths[number] for number in [*_ORDER, *sorted(paths)] if number in paths}


def by_number() -> dict[int, Path]:
    return {int(name.partition("_")[0]): path for name, path in sources().items()}


def chosen(numbers: list[int] | None) -> list[Path]:
    """The sources of these lessons, in order. No numbers means all."""
    lessons = by_number()
    if unknown := set(numbers or ()) - lessons.keys():
        raise InputError(f"there is no lesson {min(unknown)}; they are numbered {min(lessons)} to {max(lessons)}")
    return [source for number, source in lessons.items() if not numbers or number in numbers]


def installed(path: str) -> Path:
    """Where a file of the repository is on this computer. A wheel keeps docs/ inside this package."""
    is_packed = path.startswith("docs/") and (FOLDER / "docs").is_dir()
    return (FOLDER if is_packed else FOLDER.parent) / path


def in_repository(path: str) -> str | None:
    """The addresses that the committed notebooks use. They work on GitHub, and in a clone."""
    is_built = path == CONTENTS or path in map(_notebook, sources().values())
    return posixpath.relpath(path, "lessons") if is_built or installed(path).is_file() else None


def nowhere(path: str) -> None:
    """The addresses for a notebook that has no files beside it."""


def link(markdown: str, address: Address, folder: str = "lessons") -> str:
    """Turn "lesson 4" and `nn/gru.py` into links, and point the text's own links, from `folder`, to their addresses."""
    lessons = by_number()

    def lesson(found: re.Match) -> str:
        source = lessons.get(int(found["number"]))
        return link_to(found[0], address(_notebook(source)) if source else None)

    def reference(found: re.Match) -> str:
        if found["skip"]:
            return found[0]
        if found["target"]:
            path, sign, place = found["target"].partition("#")
            if not path or ":" in path:
                return found[0]
            target = address(posixpath.normpath(f"{folder}/{path}"))
            return found["picture"] + link_to(found["text"], target + sign + place) if target else found["text"]
        if found["code"] is not None:
            is_file = re.fullmatch(r"\w[\w/-]*\.(py|md)", found["code"])
            return link_to(found[0], address(found["code"]) if is_file else None)
        return re.sub(r"(?:[Ll]esson\s)?(?P<number>\d+)", lesson, found[0])

    return _REFERENCE.sub(reference, markdown)


def navigation(source: Path, address: Address) -> str:
    """One line of links: previous, contents, glossary, reference and next. What has no address is left out."""
    lessons = by_number()

    def neighbours(label: str, numbers: list[int]) -> str:
        found = [(lessons[number], address(_notebook(lessons[number]))) for number in numbers if number in lessons]
        links = [link_to(_title(path), target) for path, target in found if target]
        return f"{label}: {' or '.join(links)}" if links else ""

    pages = {"Contents": address(CONTENTS), "Glossary": address(GLOSSARY), "Reference": address(REFERENCE)}
    parts = [link_to(name, target) for name, target in pages.items() if target]
    order = list(lessons)
    for place, number in enumerate(order):
        if lessons[number] == source:
            parts.insert(0, neighbours("Previous", _PREVIOUS.get(number, order[:place][-1:])))
            parts.append(neighbours("Next", _NEXT.get(number, order[place + 1 :][:1])))
    return " · ".join(filter(None, parts))


def contents(address: Address) -> str:
    """The contents page. A lesson that has no address is listed in plain text."""
    lines = [
        "# Contents",
        "",
        "Take the lessons in the order of this list, which is not always the order of their numbers. After the engine,",
        "take the last two parts in either order.",
        "",
        f"The {link_to('glossary', address(GLOSSARY))} explains the terms and the symbols.",
        f"The {link_to('reference', address(REFERENCE))} describes our engine, `nn`.",
        f"The {link_to('results', address('docs/results.md'))} say which of the papers' claims held.",
    ]
    for number, source in by_number().items():
        if number in _PARTS:
            lines += ["", f"## {_PARTS[number]}", ""]
        title = _title(source).replace(".", "\\.", 1)  # or markdown would start a numbered list
        lines.append(f"- {link_to(title, address(_notebook(source)))}")
    return "\n".join(lines) + "\n"


def link_to(text: str, target: str | None) -> str:
    """A link, or the text alone if there is no target. It loses its code font, in which JupyterLab hides its colour."""
    plain = re.sub(r"`([^`]*)`", lambda code: re.sub(r"[*<$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", code[1]), text)
    return f"[{plain}]({target})" if target else text


def _notebook(source: Path) -> str:
    return f"lessons/{source.stem}.ipynb"


def _title(source: Path) -> str:
    heading = re.search(r"(?m)^# # (.+)", source.read_text("utf-8"))
    return heading[1] if heading else source.stem
