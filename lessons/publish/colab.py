"""The form of a notebook for Colab, where it stands alone on a machine that is new in every session."""

import json
import re
from urllib.parse import urlsplit

from nbformat import NotebookNode

from data.errors import InputError
from lessons.publish.links import FOLDER, GLOSSARY, link, nowhere
from lessons.publish.notebooks import INSTALL, NARROW, added

# It names the libraries of the extra "lessons" but for Jupyter, of which Colab is running its own.
_INSTALL = f"""{INSTALL}
# This does nothing where the course is already installed.
def install_the_course(*packages):
    import importlib.util
    import subprocess
    import sys

    found = importlib.util.find_spec("lessons")
    if not (found and found.origin):  # a plain folder called lessons has no origin
        command = [sys.executable, "-m", "pip", "install", "--quiet", *packages]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError("pip could not install the course: " + done.stderr)
        importlib.invalidate_caches()


install_the_course(
    REQUIREMENT,
    "jupytext", "nbclient", "huggingface_hub", "regex", "psutil",
    "jinja2", "hypothesis", "greenlet", "cloudpickle",
)"""
_ENGINE_ADVICE = """\
*On Colab, your engine is in the Files panel on the left. **Colab deletes its files when the session ends.** If you have
a `my_engine.py` from an earlier lesson, upload it there now. If not, the next cell makes a new one. Double-click the
file to edit it, and download it before you leave.*"""
_ENGINE = """from pathlib import Path

from lessons.engine import handouts

for file_name, file_text in handouts(solved=False).items():
    if not Path(file_name).exists():
        Path(file_name).write_text(file_text, "utf-8")"""
_WORDS = {  # JupyterLab's, and Colab's
    "Run → Run All Above Selected Cell": "Runtime → Run before",
    "click here, press Enter and type": "double-click here and type",
    NARROW: "",
}


def requirement(address: str) -> str:
    """What to tell pip, given the address of a git repository, a wheel or an archive."""
    if not re.fullmatch(r"(git\+)?(https?|file)://[!-~]+", address):
        raise InputError(f"--colab {address}: give an address such as https://github.com/YOU/attention-by-hand")
    url = urlsplit(address)
    is_file = url.query or re.search(r"(?i)\.(whl|zip|tgz|tar(\.\w+)?)$", url.path)  # git has no use for a query
    return f"attention-by-hand @ {'' if is_file or address.startswith('git+') else 'git+'}{address}"


def adapt(notebook: NotebookNode, wanted: str) -> None:
    """Add the cell that installs `wanted`, and what takes the place of the files beside a notebook."""
    cells = [added(_INSTALL.replace("REQUIREMENT", json.dumps(wanted)), "install", True, cellView="form")]
    for cell in notebook.cells:
        if {"advice", "answer"} & set(cell.metadata.get("tags", ())):
            for theirs, ours in _WORDS.items():
                cell.source = cell.source.replace(theirs, ours)
        if "jupyter" in cell.metadata:  # Colab folds a cell only if it is a form, with a title
            cell.source, cell.metadata.cellView = cell.source.replace("#", "# @title", 1), "form"
        if cell.cell_type == "code" and "check_engine(" in cell.source and all(c.id != "engine" for c in cells):
            cells += [added(_ENGINE_ADVICE, "advice"), added(_ENGINE, "engine", True)]
        cells.append(cell)
    glossary = link((FOLDER.parent / GLOSSARY).read_text("utf-8"), nowhere)
    notebook.cells = [*cells, added(glossary, "glossary")]
