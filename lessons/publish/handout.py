"""python -m lessons copy: write the notebooks into a folder, with everything that their links lead to."""

import argparse
from pathlib import Path

import nbformat

from data.errors import InputError
from data.writing import write_whole
from lessons import engine
from lessons.publish import colab, links, private
from lessons.publish.links import CONTENTS, FOLDER, GLOSSARY
from lessons.publish.listing import COPIES, PACKAGES, file_of
from lessons.publish.notebooks import from_source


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
    texts: dict[str, str] = {}
    if wanted:
        notebooks = {_name(path, solved): from_source(path, solved, links.nowhere, offers) for path in sources}
    elif sources:
        notebooks, texts = _with_their_files(sources, solved, offers)
    if args.private:
        if not solved and args.private.resolve().is_relative_to(args.folder.resolve()):
            raise InputError(f"{args.folder}: holds {args.private}, with its solutions; name another folder")
        if _name(args.private, solved) in notebooks:
            raise InputError(f"{args.private}: has the name of a lesson; rename it")
        notebooks[_name(args.private, solved)] = private.notebook(args.private, solved)
    for name, notebook in notebooks.items():
        if wanted:
            colab.adapt(notebook, wanted)
        texts[name] = nbformat.writes(notebook)
    _write(args.folder, texts)


def _name(source: Path, solved: bool) -> str:
    return f"{source.stem}_solved.ipynb" if solved else f"{source.stem}.ipynb"


def _with_their_files(sources: list[Path], solved: bool, offers: bool) -> tuple[dict, dict[str, str]]:
    """The notebooks, and the text of each other file, by their paths in the student's folder."""
    texts = {f"examples/{path.name}": path.read_text("utf-8") for path in sorted(FOLDER.glob("examples/[a-z]*.py"))}
    places = {f"lessons/{name}": name for name in texts}
    texts |= engine.handouts(solved)
    places |= {name: name for name in texts}
    places |= {f"lessons/{path.stem}.ipynb": _name(path, solved) for path in sources}
    # No file is overwritten, so each choice of lessons needs a contents page of its own.
    choice = [] if len(sources) == len(links.sources()) else [path.stem[:2] for path in sources]
    places[CONTENTS] = "_".join(["contents", *choice]) + ("_solved.md" if solved else ".md")
    places[GLOSSARY] = "glossary.md"

    def address(path: str) -> str | None:
        """A file of code is copied when something links to it. In its sub-folder, it cannot hide the installed one."""
        file = FOLDER.parent / path
        if path not in places and path.partition("/")[0] in PACKAGES and file.suffix == ".py" and file.is_file():
            places[path] = f"{COPIES}/{path}"
            texts[places[path]] = file.read_text("utf-8")
        return places.get(path)

    notebooks = {_name(path, solved): from_source(path, solved, address, offers) for path in sources}
    for notebook in notebooks.values():
        advice = next(cell for cell in notebook.cells if cell.metadata.get("tags") == ["advice"])
        advice.source += " *If code is cut off at the right, close the file browser with Ctrl+B (⌘B on a Mac).*"
    for path in sources:
        for name in _listings(path):
            address(file_of(name))
    texts[places[CONTENTS]] = links.contents(address)
    texts[places[GLOSSARY]] = links.link((FOLDER.parent / GLOSSARY).read_text("utf-8"), address)
    return notebooks, texts


def _listings(source: Path) -> list[str]:
    """What the lesson shows with lessons.show. Only running it can tell, so read the built notebook."""
    built = FOLDER / f"{source.stem}.ipynb"
    cells = nbformat.read(built, 4).cells if built.exists() else []
    notes = [output.get("metadata", {}) for cell in cells for output in cell.get("outputs", ())]
    return [note["shows"] for note in notes if "shows" in note]


def _write(folder: Path, texts: dict[str, str]) -> None:
    for name, text in sorted(texts.items(), key=lambda item: ("/" not in item[0], item[0])):
        target = folder / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists() or target.is_symlink():
            differs = not target.is_file() or target.read_bytes() != text.encode()
            print(f"kept {target}, which was already there{' and differs from the new one' if differs else ''}")
        else:
            write_whole(target, text.encode())  # half a notebook would be kept for ever
            print(f"wrote {target}")
