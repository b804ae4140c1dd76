"""The site's pages before Sphinx reads them, and the folder that it is written to."""

import io
import shutil
import subprocess
import zipfile

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from data.errors import InputError
from lessons.__main__ import main
from lessons.publish import site
from lessons.publish.site import archive, folder, lesson, pages, source


def files_in(path):
    found = [file for file in path.rglob("*") if file.is_file() and file.name != folder.RECORD]
    return {file.relative_to(path).as_posix(): file.read_bytes() for file in found}


def test_a_second_build_replaces_the_first_and_keeps_all_else(tmp_path):
    (tmp_path / "CNAME").write_bytes(b"mine")
    folder.update(tmp_path, {"index.html": b"1", "a/old.html": b"1", "a/edited.html": b"1"})
    (tmp_path / "a/edited.html").write_bytes(b"mine")
    folder.update(tmp_path, {"index.html": b"2"})
    assert files_in(tmp_path) == {"CNAME": b"mine", "a/edited.html": b"mine", "index.html": b"2"}


@pytest.mark.parametrize("name", ["index.html", "a", "a/new.html", "a/new.html/notes.txt", folder.RECORD])
def test_a_file_in_the_way_stops_the_build_and_nothing_changes(name, tmp_path):
    folder.update(tmp_path, {"index.html": b"1", "old.html": b"1"})
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_bytes(b"mine")
    before = files_in(tmp_path)
    with pytest.raises(InputError, match="another folder"):
        folder.update(tmp_path, {"index.html": b"2", "a/new.html": b"2"})
    assert files_in(tmp_path) == before and (tmp_path / name).read_bytes() == b"mine"


@pytest.mark.parametrize(
    ("missing", "cause"),
    [
        ("package", r'no_generator is not installed: pip install -e "\.\[site\]"'),
        ("clone", "a clone"),
        ("", "is a file"),
    ],
)
def test_a_mistake_gets_one_line(missing, cause, tmp_path, monkeypatch):
    monkeypatch.setattr(site, "_PACKAGES", ["no_generator"] if missing == "package" else [])
    if missing == "clone":
        monkeypatch.setattr(pages, "ROOT", tmp_path)
    (tmp_path / "site").touch()
    with pytest.raises(SystemExit, match=f"^error: .*{cause}.*$"):
        main(["site", str(tmp_path / "site")])


@pytest.mark.parametrize(
    ("written", "wanted"),
    [
        ("[`GRU.forward`](../nn/gru.py)", "[`GRU.forward`](../nn/gru.py.html#GRU.forward)"),
        ("[`nn/gru.py`](../nn/gru.py)", "[`nn/gru.py`](../nn/gru.py.html)"),
        ("[8](../lessons/08_gru.ipynb#The-GRU)", "[8](../lessons/08_gru.html#the-gru)"),
        ("[a](../README.md#limits) [b](../lessons)", "[a](../README.html#limits) [b](../lessons/README.html)"),
        ("`f[0](x)` $g[1](y)$\n```python\nh[2](z)\n```\n![a](backward-pass.png) [b](https://example.org/a.md)", None),
    ],
)
def test_a_link_leads_to_the_sites_page_and_code_is_left_alone(written, wanted):
    assert pages._relink(written, pages.ROOT / "docs/nn.md")[0] == (wanted or written)


@pytest.mark.skipif(not shutil.which("git"), reason="no git")
def test_the_download_has_only_the_courses_own_files_that_git_tracks(tmp_path):
    for name in ["nn/größe.py", "nn/deleted.py", "mine/week4.py", "data/class.csv"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name, "utf-8")
    subprocess.run(["git", "init", "--quiet"], cwd=tmp_path, check=True)
    with pytest.raises(InputError, match="in a clone"):
        archive.pack(tmp_path)
    subprocess.run(["git", "add", "nn", "mine"], cwd=tmp_path, check=True)
    (tmp_path / "nn/deleted.py").unlink()
    [content] = archive.pack(tmp_path).values()
    assert zipfile.ZipFile(io.BytesIO(content)).namelist() == ["attention-by-hand/nn/größe.py"]


def test_a_link_to_nothing_is_named():
    with pytest.raises(InputError, match="docs/nn.md: links to gone.md"):
        pages._relink("[a](gone.md)", pages.ROOT / "docs/nn.md")


def test_a_definition_has_all_its_lines(tmp_path):
    (path := tmp_path / "a.py").write_text(
        "\nclass A:\n    @property\n    def b(self):\n        x, y = '<b>', 1\n        x = 2\n\nC = {'d': (\n1)}\n"
    )
    lines = {"A": (2, 6), "A.b": (3, 6), "A.b.x": (5, 5), "A.b.y": (5, 5), "C": (8, 9), "C.d": (8, 9)}
    assert source.definitions(path) == lines
    html = source.as_html(path)
    assert 'id="A.b"><span class="line" id="L3"' in html and "<b>" not in html


def test_a_prediction_is_folded_and_an_output_stays_text(tmp_path):
    printed = new_output("stream", text="<script>\n```\n")
    cells = [
        new_markdown_cell("# T"),
        new_code_cell("f()", metadata={"tags": ["predict"], "hidden_outputs": [printed]}),
    ]
    nbformat.write(new_notebook(cells=cells), tmp_path / "a.ipynb")
    shown, folded = lesson.as_markdown(tmp_path / "a.ipynb").split('<details class="result">')
    assert "f()" in shown and "script" not in shown
    assert "````{raw} html" in folded and "&lt;script&gt;" in folded
