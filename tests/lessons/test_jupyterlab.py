"""A student's copy of the course, in real JupyterLab and Chromium."""

import json
import os
import re
import subprocess
import sys
import time
import uuid
from urllib.parse import unquote, urlsplit

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from lessons.__main__ import main
from lessons.publish import links, notebooks
from tests.lessons.browsing import CODE_FAULTS, FORMULA_FAULTS, UNFOLD, changes_when_used, kinds, window

pytestmark = pytest.mark.slow
SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},  # or only the cells on the screen would be drawn
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}
FIGURES = """from lessons import interactive
from models import fabir
interactive.optimisers(), interactive.gru_gate(), interactive.query_among_keys()
interactive.reader_attention(fabir.load("pretrained"), "Who built it?", "Ada built the engine in 1843.")"""


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    folder = tmp_path_factory.mktemp("course")
    main(["copy", str(folder), "--solutions"])  # these have all the student's text, and the solutions too
    main(["copy", str(folder), "--only", "1", "2", "11"])
    return folder


@pytest.fixture(scope="module")
def server(course, tmp_path_factory):
    """JupyterLab on loopback, with none of the user's settings. Its environment has not been activated."""
    home = tmp_path_factory.mktemp("jupyter")
    for name, values in SETTINGS.items():
        file = home / f"lab/user-settings/@jupyterlab/{name}.jupyterlab-settings"
        file.parent.mkdir(parents=True)
        file.write_text(json.dumps(values))
    folders = dict.fromkeys(["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"], str(home))
    flags = "--no-browser --allow-root --ip=127.0.0.1 --port=0 --expose-app-in-browser --log-level=ERROR"
    command = [sys.executable, "-m", "jupyterlab", *flags.split(), "--LabApp.extension_manager=readonly", course]
    with subprocess.Popen(command, env=os.environ | folders | {"PATH": os.defpath}) as process:
        try:
            while not any(home.glob("jpserver-*.html")):  # written after the .json
                assert process.poll() is None, "JupyterLab did not start"
                time.sleep(0.2)
            yield json.loads(next(home.glob("jpserver-*.json")).read_text())
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def lab(browser, server):
    with window(browser, server["url"].rstrip("/")) as page:
        page.goto(f"{server['url']}lab?token={server['token']}")
        page.wait_for_selector(".jp-Launcher")
        page.evaluate("jupyterapp.restored")
        yield page


def open_notebook(lab, name, kernel=False):
    lab.evaluate(
        """async ([path, kernel]) => {
          for (const panel of [...jupyterapp.shell.widgets("main")]) if (panel.context) panel.dispose();
          const kernelPreference = {shouldStart: kernel, canStart: kernel};
          const panel = await jupyterapp.commands.execute("docmanager:open", {path, kernelPreference});
          await panel.revealed;
          if (kernel) await panel.sessionContext.ready;
        }""",
        [name, kernel],
    )
    code = ".jp-InputArea, .jp-InputPlaceholder"  # the second is a folded cell
    is_drawn = f"cell => cell.node.querySelector(cell.model.type == 'code' ? '{code}' : '.jp-RenderedMarkdown > *')"
    lab.wait_for_function(f"jupyterapp.shell.currentWidget.content.widgets.every({is_drawn})", polling=200)
    return lab.locator(".jp-Notebook")


def save(course, *cells):
    name = f"{uuid.uuid4()}.ipynb"
    kernel = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(new_notebook(cells=list(cells), metadata={"kernelspec": kernel}), course / name)
    return name


def sources(path, kind):
    cells = nbformat.read(path, 4).cells if path.suffix == ".ipynb" else [new_markdown_cell(path.read_text("utf-8"))]
    return "\n\n".join(cell.source for cell in cells if cell.cell_type == kind)


def faults(lab, path):
    """A whole lesson takes JupyterLab 6 s to draw, so it gets only the paragraphs and lines that could have a fault.

    The formulas inside sentences are checked on the site, which has the same typesetter.
    """
    text, code = sources(path, "markdown"), sources(path, "code")
    paragraphs = [paragraph for paragraph in text.split("\n\n") if re.search(r"\$\$|\]\(|</?details", paragraph)]
    longest = sorted(code.splitlines(), key=len)[-5:]
    cells = new_code_cell("\n".join(longest)), new_markdown_cell("\n\n".join([*paragraphs, "$1$"]))
    notebook = open_notebook(lab, save(path.parent, *cells))
    lab.wait_for_selector(".jp-RenderedMarkdown > :last-child mjx-math")  # typesetting has reached the end
    notebook.evaluate(UNFOLD)
    found = notebook.evaluate(FORMULA_FAULTS)

    for link in notebook.locator("a[href]").evaluate_all("links => links.map(link => link.getAttribute('href'))"):
        url = urlsplit(link)
        if url.hostname in (None, "127.0.0.1"):
            target = path.parent / unquote(url.path).removeprefix("/files/") if url.path else path
            if not target.is_file() or (url.fragment and unquote(url.fragment) not in anchors(target)):
                found.append(f"broken link: {target.name}#{url.fragment}")

    # Formulas fit beside the file browser. Code of 88 columns fits only when that is closed.
    lab.evaluate("jupyterapp.shell.collapseLeft()")
    lab.wait_for_function("document.querySelector('.jp-Notebook').clientWidth > 900")
    found += notebook.evaluate(CODE_FAULTS)
    lab.evaluate("jupyterapp.shell.expandLeft()")
    return found


def anchors(path):
    """JupyterLab's anchor is the heading, with hyphens for its spaces and with its capitals."""
    return {heading.replace(" ", "-") for heading in re.findall(r"(?m)^#+ (.*)", sources(path, "markdown"))}


@pytest.mark.parametrize("name", [*(f"{name}_solved.ipynb" for name in links.sources()), "glossary.md"])
def test_no_link_is_broken_and_nothing_is_cut_off(lab, course, name):
    found = faults(lab, course / name)
    assert not found, "\n".join(found)


def test_each_fault_would_be_noticed(lab, course):
    text = r"[a](gone.ipynb) [b](glossary.md#Gone) $\nothing$ $x^$ \beta" + f"\n\n$$\n{'x + ' * 18}x\n$$"
    found = faults(lab, course / save(course, new_markdown_cell(text), new_code_cell("x" * 120)))
    assert kinds(found) == {"broken link", "formula error", "not typeset", "formula cut off", "code or table cut off"}
    assert len(found) == 7


def test_a_student_writes_an_answer_as_told_and_goes_on_to_the_next_lesson(lab, course):
    name = "01_derivatives.ipynb"
    before = nbformat.read(course / name, 4).cells
    place = next(index for index, cell in enumerate(before) if notebooks.ANSWER.search(cell.source))
    notebook = open_notebook(lab, name)
    notebook.locator(".jp-RenderedMarkdown").get_by_text(
        "click here, press Enter and type. Then press Shift+Enter"
    ).first.click()
    lab.keyboard.press("Enter")
    lab.keyboard.type("add a box")  # in command mode, these letters would add, delete and cut cells
    lab.keyboard.press("Shift+Enter")
    notebook.locator(".jp-RenderedMarkdown").get_by_text("add a box", exact=True).wait_for()
    lab.evaluate("jupyterapp.shell.currentWidget.context.save()")
    before[place].source = f"add a box{before[place].source}"
    assert [cell.source for cell in nbformat.read(course / name, 4).cells] == [cell.source for cell in before]

    notebook.locator("a[href*='02_graph.ipynb']").last.click()
    lab.wait_for_function("jupyterapp.shell.currentWidget.context?.path == '02_graph.ipynb'")


def test_a_student_removes_one_character_for_a_solution_and_runs_a_command_in_a_cell(lab, course):
    cells = nbformat.read(course / "01_derivatives.ipynb", 4).cells
    imports = next(cell for cell in cells if cell.cell_type == "code")
    offer = next(cell for cell in cells if cell.metadata.get("tags") == ["offer"])
    notebook = open_notebook(lab, save(course, imports, offer), kernel=True)
    notebook.locator(".cm-line").first.click()
    lab.keyboard.press("Shift+Enter")
    notebook.locator(".cm-line", has_text="lessons.solution").click()
    for key in ("Home", "Delete", "Shift+Enter"):
        lab.keyboard.press(key)
    solution = notebook.locator(".jp-Cell").nth(1).locator(".jp-OutputArea-output")
    assert "Error" not in solution.inner_text() and solution.evaluate("box => box.matches('.jp-RenderedMarkdown')")

    notebook.locator(".cm-line").last.click()
    lab.keyboard.insert_text("!python -m lessons engine\n!python milestones.py classifier\nprint('the end')")
    lab.keyboard.press("Shift+Enter")
    printed = notebook.locator(".jp-OutputArea-output", has_text="the end").inner_text()
    assert "piece 2, backward" in printed and "On my_engine" in printed


@pytest.mark.parametrize("page", ["docs/nn.md", "docs/results.md"])
def test_a_link_to_the_manual_looks_like_a_link_and_opens_the_page(lab, course, page):
    paragraphs = sources(course / "11_attention_team.ipynb", "markdown").split("\n\n")
    text = next(paragraph for paragraph in paragraphs if f"]({page}" in paragraph)
    link = open_notebook(lab, save(course, new_markdown_cell(text))).locator(f"a[href*='{page}']").first
    colour = "element => getComputedStyle(element.querySelector('code') ?? element).color"
    assert link.evaluate(colour) != link.evaluate("link => getComputedStyle(link.parentElement).color")
    link.click()
    title = (course / page).read_text("utf-8").partition("\n")[0].strip("# ").replace("`", "")
    lab.locator(".jp-MarkdownViewer h1", has_text=title).wait_for()


def test_each_interactive_figure_changes_when_used(lab, course):
    notebook = open_notebook(lab, save(course, new_code_cell(FIGURES)), kernel=True)
    lab.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
    figures = notebook.locator(".interactive-figure")
    assert [changes_when_used(figures.nth(index)) for index in range(4)] == [True] * 4
    assert not changes_when_used(figures.first)  # its slider is at the end already, so the check can fail
