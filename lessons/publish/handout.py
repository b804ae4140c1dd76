"""python -m lessons copy: write the notebooks into a folder, with everything that their links lead to."""

import argparse
import posixpath
import re
from functools import partial
from pathlib import Path

import nbformat

from data.errors import InputError
from data.writing import write_whole
from lessons import engine
from lessons.publish import colab, links, private
from lessons.publish.links import CONTENTS, FOLDER, GLOSSARY
from lessons.publish.listing import COPIES, file_of
from lessons.publish.notebooks import from_source

# The manual and the code, but not the files that hold solutions.
_FOR_READING = re.compile(r"(docs|nn|data|models|lessons(?!/source/|/checks/))/.+\.(py|md|png)")


def add_command(commands: argparse._SubParsersAction) -> None:
    about = "Write the notebooks and their files into a folder. A file that is already there is never overwritten."
    command = commands.add_parser("copy", help=about, description=about)
    command.add_argument("folder", metavar="DIR", type=Path)
    command.add_argument("--only", metavar="NN", type=int, nargs="+", help="which lessons; default: all")
    command.add_argument(
        "--private",
        metavar="FILE",
        type=Path,
        help="your own exercises, with their checks in FILE_checks.py; no lessons are added, unless --only names some",
    )
    command.add_argument("--colab", metavar="URL", help="write notebooks for Colab, which install the course from URL")
    solutions = command.add_mutually_exclusive_group()
    solutions.add_argument("--solutions", action="store_true", help="write the solved notebooks instead")
    solutions.add_argument("--no-solutions", action="store_true", help="do not offer a solution after each exercise")
    command.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    if args.folder.is_file():
        raise InputError(f"{args.folder}: is a file; name a folder for the notebooks")
    wanted = None if args.colab is None else colab.requirement(args.colab)
    sources = links.chosen(args.only) if args.only or not args.private else []
    solved, offers = args.solutions, not args.no_solutions
    notebooks: dict[str, nbformat.NotebookNode] = {}
    files: dict[str, bytes] = {}
    if wanted:
        notebooks = {_name(path, solved): from_source(path, solved, links.nowhere, offers) for path in sources}
    elif sources:
        notebooks, files = _with_their_files(sources, solved, offers)
    if args.private:
        if not solved and args.private.resolve().is_relative_to(args.folder.resolve()):
            raise InputError(f"{args.folder}: holds {args.private}, with its solutions; name another folder")
        if _name(args.private, solved) in notebooks:
            raise InputError(f"{args.private}: has the name of a lesson; rename it")
        notebooks[_name(args.private, solved)] = private.notebook(args.private, solved)
    for name, notebook in notebooks.items():
        if wanted:
            colab.adapt(notebook, wanted)
        files[name] = nbformat.writes(notebook).encode()
    _write(args.folder, files)


def _name(source: Path, solved: bool) -> str:
    return f"{source.stem}_solved.ipynb" if solved else f"{source.stem}.ipynb"


def _with_their_files(sources: list[Path], solved: bool, offers: bool) -> tuple[dict, dict[str, bytes]]:
    """The notebooks, and the content of each other file, by their paths in the student's folder."""
    handouts = engine.handouts(solved)
    # No file is overwritten, so each choice of lessons needs a contents page of its own.
    choice = [] if len(sources) == len(links.sources()) else [path.stem[:2] for path in sources]
    places = {name: name for name in handouts}  # from a path in the repository to one in the student's folder
    places |= {f"lessons/{path.stem}.ipynb": _name(path, solved) for path in sources}
    places[CONTENTS] = "_".join(["contents", *choice]) + ("_solved.md" if solved else ".md")
    copied = [GLOSSARY, *(f"lessons/examples/{path.name}" for path in sorted(FOLDER.glob("examples/[a-z]*.py")))]
    places |= {path: path.removeprefix("lessons/") for path in copied}

    def address(path: str, start: str = "") -> str | None:
        """A file is copied when something links to it. In its sub-folder, code cannot hide the installed package."""
        if path not in places and _FOR_READING.fullmatch(path) and links.installed(path).is_file():
            places[path] = path if path.startswith("docs/") else f"{COPIES}/{path}"
            copied.append(path)
        return posixpath.relpath(places[path], start or ".") if path in places else None

    notebooks = {_name(path, solved): from_source(path, solved, address, offers) for path in sources}
    for path in sources:
        for name in _listings(path):
            address(file_of(name))
    files = {name: text.encode() for name, text in (handouts | {places[CONTENTS]: links.contents(address)}).items()}
    for name in copied:  # the list grows as links are found
        files[places[name]] = links.installed(name).read_bytes()
        if name.endswith(".md"):
            from_there = partial(address, start=posixpath.dirname(places[name]))
            files[places[name]] = links.link(files[places[name]].decode(), from_there, posixpath.dirname(name)).encode()
    return notebooks, files


def _listings(source: Path) -> list[str]:
    """What the lesson shows with lessons.show. Only running it can tell, so read the built notebook."""
    built = FOLDER / f"{source.stem}.ipynb"
    cells = nbformat.read(built, 4).cells if built.exists() else []
    notes = [output.get("metadata", {}) for cell in cells for output in cell.get("outputs", ())]
    return [note["shows"] for note in notes if "shows" in note]


def _write(folder: Path, files: dict[str, bytes]) -> None:
    for name, content in sorted(files.items(), key=lambda item: ("/" not in item[0], item[0])):
        target = folder / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists() or target.is_symlink():
            differs = not target.is_file() or target.read_bytes() != content
            print(f"kept {target}, which was already there{' and differs from the new one' if differs else ''}")
        else:
            write_whole(target, content)  # half a notebook would be kept for ever
            print(f"wrote {target}")
