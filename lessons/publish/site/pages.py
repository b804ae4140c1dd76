"""The files that Sphinx reads: the manual, the lessons, the engine, and everything that they link to.

The site has the layout of the repository, so a link changes only its ending.
"""

import ast
import os
import re
from pathlib import Path
from urllib.parse import unquote

from data.errors import InputError
from lessons.publish import links
from lessons.publish.site import lesson, source

ROOT = Path(__file__).resolve().parents[3]
_FRONT = ROOT / "index.md"  # front.md is read as if it stood here
_PICTURES = (".png", ".jpg", ".svg")
# Code and formulas are matched first, so that f[0](x) in them is not taken for a link.
_LINK = re.compile(
    r"""^\ *(`{3,}) .*? ^\ *\1$ | (`+) .+? \2 | \$\$ .*? \$\$ | \$ [^$\n]* \$
    | \]\( (?![a-z]+:) (?P<file>[^)#\s]*) \#? (?P<at>[^)\s]*) \)""",
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)
_NAME_BEFORE_LINK = re.compile(r"\[`([\w.]+)`$")


def collect() -> dict[str, bytes]:
    notebooks = [ROOT / f"lessons/{name}.ipynb" for name in links.sources()]
    manual = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("models/shipped/*/*/README.md"))]
    menu = {
        "Lessons": [ROOT / links.CONTENTS, *notebooks, ROOT / links.GLOSSARY],
        "Manual": manual,
        "Source": [ROOT / "nn", ROOT / "lessons/examples"],
    }
    in_menu = [_FRONT, *(path for paths in menu.values() for path in paths)]
    files, wanted = {}, in_menu.copy()
    for path in wanted:  # the list grows as links are found
        if path.suffix in _PICTURES:
            files[_name(path)] = path.read_bytes()
            continue
        text, linked = _relink(_markdown(path), path)
        wanted += sorted(linked - set(wanted))
        if path not in in_menu:  # searching the tests and the lessons' sources too would bury the lessons
            no_search = "nosearch: true\n" if _name(path).startswith(("tests/", "lessons/source/")) else ""
            text = f"---\norphan: true\n{no_search}---\n{text}"
        files[f"{_page(path)}.md"] = text.encode()
    for caption, paths in menu.items():
        entries = "\n".join(map(_page, paths))
        files["index.md"] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}\n```\n".encode()
    return files


def anchor(heading: str) -> str:
    """GitHub's anchor for a heading, or for Jupyter's anchor of it."""
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def _name(path: Path) -> str:
    return path.relative_to(ROOT).as_posix()


def _page(path: Path) -> str:
    """Its address in the site, without .html."""
    return f"{_name(path)}/index" if path.is_dir() else re.sub(r"\.(md|ipynb)$", "", _name(path))


def _markdown(path: Path) -> str:
    if path == _FRONT:
        return Path(__file__).with_name("front.md").read_text("utf-8")
    if path == ROOT / "README.md":
        return "# About the project\n" + path.read_text("utf-8").partition("\n")[2]
    if path.is_dir():
        rows = "".join(f"| [`{file.name}`]({file.name}) | {_summary(file)} |\n" for file in sorted(path.glob("*.py")))
        return f"# `{_name(path)}/`\n\n| File | Subject |\n|---|---|\n{rows}"
    if path == ROOT / links.GLOSSARY:
        return links.link(path.read_text("utf-8"), links.in_repository)
    if path.suffix == ".md":
        return path.read_text("utf-8")
    if path.suffix == ".ipynb":
        return lesson.as_markdown(path)
    return f"# `{_name(path)}`\n\n{lesson.raw(source.as_html(path))}"


def _summary(path: Path) -> str:
    first_paragraph = (ast.get_docstring(ast.parse(path.read_text("utf-8"))) or "").partition("\n\n")[0]
    return re.sub(r"[|<*$[]", r"\\\g<0>", " ".join(first_paragraph.split()))


def _relink(text: str, path: Path) -> tuple[str, set[Path]]:
    """The text with its links led to the site's pages, and the files that they name."""
    folder, linked = path if path.is_dir() else path.parent, set()

    def replace(link: re.Match) -> str:
        if link["file"] is None:
            return link[0]
        target = (folder / unquote(link["file"])).resolve() if link["file"] else path
        if not (target.exists() and target.is_relative_to(ROOT)):
            raise InputError(f"{_name(path)}: links to {link['file']}, which is not in the repository")
        if (target / "README.md").exists():  # as GitHub shows for a folder
            target /= "README.md"
        linked.add(target)
        if target.suffix in _PICTURES:
            return link[0]
        at = anchor(unquote(link["at"])) if target.suffix in (".md", ".ipynb") else link["at"]
        # A link that shows the name of a function, as in the tables of equations, leads to its lines.
        if not at and (name := _NAME_BEFORE_LINK.search(text, max(link.start() - 200, 0), link.start())):
            at = name[1] if name[1] in source.definitions(target) else ""
        address = Path(os.path.relpath(ROOT / f"{_page(target)}.html", folder)).as_posix()
        return f"]({address}#{at})" if at else f"]({address})"

    return _LINK.sub(replace, text), linked
