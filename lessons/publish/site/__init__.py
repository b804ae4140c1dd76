"""python -m lessons site FOLDER: the lessons, the manual and the source as a static website, built by Sphinx."""

import argparse
import tempfile
from importlib.util import find_spec
from pathlib import Path

from data.errors import InputError
from lessons.publish.site import archive, folder, lesson, pages

_PACKAGES = ["sphinx", "myst_parser", "furo", "sphinx-mathjax-offline", "sphinx_copybutton"]


def add_command(commands: argparse._SubParsersAction) -> None:
    about = "Build the website into a folder. It replaces an earlier site there, and no other file."
    command = commands.add_parser("site", help=about, description=about)
    command.add_argument("folder", metavar="FOLDER", type=Path)
    command.set_defaults(run=lambda args: build(args.folder))


def build(target: Path) -> None:
    if not (pages.ROOT / "docs" / "models.md").is_file():
        raise InputError("the site needs the manual, which is not installed: run this in a clone of the repository")
    if missing := [name for name in _PACKAGES if not find_spec(name)]:
        raise InputError(f'{missing[0]} is not installed: pip install -e ".[site]"')
    folder.make(target)  # before the long wait
    downloads = archive.pack(pages.ROOT) | lesson.downloads()
    with tempfile.TemporaryDirectory() as scratch:
        folder.update(target, _run_sphinx(pages.collect(), Path(scratch)) | downloads)
    print(f"wrote the site; open {target / 'index.html'}")


def _run_sphinx(files: dict[str, bytes], scratch: Path) -> dict[str, bytes]:
    """From the files that Sphinx reads to the files of the site."""
    from sphinx.cmd.build import build_main

    source, html = scratch / "source", scratch / "html"
    for name, content in files.items():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_bytes(content)
    folders = ["--conf-dir", Path(__file__).parent, "--doctree-dir", scratch / "cache", source, html]
    if build_main(["--quiet", "--fail-on-warning", *map(str, folders)]):
        raise InputError("the site was not written, because Sphinx found the faults above")
    return {path.relative_to(html).as_posix(): path.read_bytes() for path in html.rglob("*") if path.is_file()}
