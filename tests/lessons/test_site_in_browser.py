"""The built site, served under a sub-path, in Chromium."""

import os
import re
import subprocess
import sys
import sysconfig
from functools import cache
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

import nbformat
import pytest

from lessons.__main__ import main
from lessons.publish import links
from lessons.publish.site.pages import ROOT
from tests.lessons.browsing import CODE_FAULTS, FORMULA_FAULTS, UNFOLD, changes_when_used, kinds, serving, window

pytestmark = pytest.mark.slow
PAGES = [
    *(f"lessons/{name}" for name in [*links.sources(), "README", "glossary"]),
    *(path.relative_to(ROOT).with_suffix("").as_posix() for path in sorted(ROOT.glob("docs/*.md"))),
    *["index", "README", "search", "models/shipped/fabir/pretrained/README", "nn/index"],
    *["nn/gru.py", "tests/models/fabir/test_conv_attention.py"],  # all the pages of source are alike
]
TARGET_STARTS_IN_VIEW = """() => {
  const top = document.querySelector(":target")?.getBoundingClientRect().top;
  return 0 < top && top < innerHeight;
}"""


NARROW_FAULTS = """async root => {
  await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));  // the page sees its new size
  const faults = [];
  for (const math of root.querySelectorAll("mjx-container > mjx-math")) {
    const name = math.parentElement.textContent.normalize("NFKC").slice(0, 60), box = math.closest(".math");
    if (!box || !math.offsetWidth) continue;
    if (getComputedStyle(box, "::before").content.includes("Scroll")) continue;
    if (math.offsetWidth > box.offsetWidth + 1) faults.push(`formula cut off with no sign: ${name}`);
    for (const part of [box, box.parentElement]) {
      const bar = Math.max(part.offsetHeight - part.clientHeight, part.offsetWidth - part.clientWidth);
      if (getComputedStyle(part).overflowX != "visible" && bar > 5) faults.push(`stray scrollbar: ${name}`);
    }
  }
  for (const box of root.querySelectorAll(".table-wrapper"))
    if (box.scrollWidth > box.clientWidth + 1) faults.push(`hidden column: ${box.innerText.slice(0, 60)}`);
  return faults;
}"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    pytest.importorskip("furo")
    folder = tmp_path_factory.mktemp("www") / "course"
    main(["site", str(folder)])
    return folder


@pytest.fixture(scope="module")
def visit(browser, site):
    with serving(site.parent) as origin, window(browser, f"{origin}/course") as page:

        def visit(name):
            page.set_viewport_size({"width": 1024, "height": 768})
            assert page.goto(f"{origin}/course/{name}.html").ok
            page.evaluate("window.MathJax?.startup.promise.then(() => {})")
            return page

        yield visit


@cache
def tags(path):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append(dict(attributes, tag=tag))
    parser.feed(path.read_text("utf-8"))
    return found


def broken_links(site, page):
    for address in {tag[name] for tag in tags(page) for name in ("href", "src") if name in tag}:
        url = urlsplit(address)
        target = (page.parent / unquote(url.path)).resolve() if url.path else page
        if url.scheme:
            continue
        if not (target.is_file() and target.is_relative_to(site)):
            yield f"broken link: {address} in {page.name}"
        elif url.fragment and not any(tag.get("id") == unquote(url.fragment) for tag in tags(target)):
            yield f"broken anchor: {address} in {page.name}"


def faults(page):
    root = page.locator("body")
    root.evaluate(UNFOLD)
    found = root.evaluate(FORMULA_FAULTS) + root.evaluate(CODE_FAULTS)
    found += ["no alt text"] * page.locator("img:not([alt]), img[alt='']").count()
    for width in (683, 390):
        page.set_viewport_size({"width": width, "height": 844})
        found += root.evaluate(NARROW_FAULTS)
    widths = "boxes => boxes.map(box => box.scrollWidth - box.clientWidth)"
    if extra := max(page.locator("html, .content").evaluate_all(widths)):  # the theme's column can scroll by itself
        found.append(f"scrolls sideways: by {extra} px")
    return found


def test_no_link_is_broken(site):
    pages = list(site.rglob("*.html"))
    assert len(pages) > 90
    assert [fault for page in pages for fault in broken_links(site, page)] == []


@pytest.mark.parametrize("name", PAGES)
def test_a_page_fits_a_window_and_a_phone_and_its_figures_can_be_used(name, visit):
    page, source = visit(name), links.sources().get(name.removeprefix("lessons/"))
    figures = page.locator(".interactive-figure").all()
    assert len(figures) == (len(re.findall(r"(?m)^interactive\.\w+\(", source.read_text("utf-8"))) if source else 0)
    assert all(map(changes_when_used, figures))
    found = faults(page)
    assert not found, "\n".join(found)


def test_each_fault_would_be_noticed(site, visit):
    bad = rf"""<a href="gone.html">a</a> <a href="/index.html">b</a> <a href="02_graph.html#gone">c</a> <img>
        <span class="math">\(\nothing\)</span> <p>$x</p>
        <div class="math">\[{"y" * 200}\]</div> <style>.scrolls::before
        {{ content: none !important }}</style> <div class="table-wrapper"><p style="width: 400px">e</p></div>
        <pre>{"x" * 120}</pre> <p style="width: 400px">d</p></article>"""
    page = site / "lessons/bad.html"
    page.write_text((site / "lessons/01_derivatives.html").read_text("utf-8").replace("</article>", bad), "utf-8")
    found = [*broken_links(site, page), *faults(visit("lessons/bad"))]
    page.unlink()
    assert kinds(found) == {
        *["broken link", "broken anchor", "formula error", "formula cut off", "not typeset"],
        *["code or table cut off", "no alt text", "scrolls sideways"],
        *["formula cut off with no sign", "stray scrollbar", "hidden column"],
    }


def test_a_request_to_another_server_would_be_noticed(browser, tmp_path):
    with serving(tmp_path) as ours, serving(tmp_path) as other:
        (tmp_path / "index.html").write_text(f'<script src="{other}/library.js"></script>')
        with pytest.raises(AssertionError, match="another host"), window(browser, ours) as page:
            page.goto(ours)


def test_search_puts_a_terms_own_lesson_first_and_shows_no_tex(site, visit):
    def results(term):
        page = visit("index")
        page.get_by_role("textbox", name="Search").fill(term)
        page.keyboard.press("Enter")
        page.locator(".search-summary", has_text=re.compile("finished|did not match")).wait_for()
        return page.locator(".search a").evaluate_all("links => links.map(link => link.pathname)")

    assert {"/course/lessons/06_adam.html", "/course/nn/adam.py.html"} <= set(results("Adam"))
    assert results("xylophone") == []
    for term, lesson in {"attention": "09_attention", "layer norm": "07_embeddings", "softmax": "04_softmax"}.items():
        assert results(term)[0] == f"/course/lessons/{lesson}.html"
    page = visit("search")
    html = (site / "lessons/09_attention.html").read_text("utf-8")
    prose = page.evaluate("html => Search.htmlToText(html)", html)  # what the snippets are cut from
    assert "\\sum" in html and "softmax" in prose and not re.findall(r"\\[([]|\\sum", prose)


def test_an_equation_leads_to_its_own_line_its_own_case_and_its_heading_in_a_lesson(site, visit):
    def follow(start, link):
        page = visit(start)
        page.locator("tr", has_text="r = σ(W_r [h, x])").get_by_role("link", name=link, exact=True).click()
        page.wait_for_function(TARGET_STARTS_IN_VIEW)  # the theme scrolls smoothly, so it takes a moment
        return page.locator(":target").text_content().strip()

    [line] = follow("docs/models", "gates.r").splitlines()
    assert line.startswith("r = ") and line.endswith("# r = σ(W_r [h, x])")
    assert follow("docs/models", "8").startswith("The GRU")
    case = follow("lessons/08_gru", "OPS.gru")  # a lesson ends with its own rows
    assert case.startswith('"gru": Op(') and "textbook.gru" in case and case.endswith("),")
    assert all("#" in tag["href"] for tag in tags(site / "docs/models.html") if "/nn/gru.py" in tag.get("href", ""))


def test_a_lesson_opens_one_solution_on_request_and_can_be_downloaded(visit):
    page = visit("lessons/01_derivatives")
    assert not page.locator("details[open]").count() and page.locator("details.drawing").count()
    page.get_by_text("Solution of exercise 1.2").click()
    assert page.locator("details.solution").count() > 2 and page.locator("details[open]").count() == 1
    with page.expect_download() as download:
        page.get_by_text("Download this lesson").click()
    assert nbformat.read(download.value.path(), 4).metadata.lesson.name == "01_derivatives"


def test_on_a_phone_a_figure_can_be_enlarged_and_a_table_hides_no_column(visit):
    page = visit("docs/results")
    page.set_viewport_size({"width": 390, "height": 844})
    picture = page.locator("article img").first
    assert picture.bounding_box()["width"] < 390
    page.get_by_role("button", name="Enlarge the figure").first.click()
    assert picture.bounding_box()["width"] > 600 and page.locator("html").evaluate("page => page.scrollWidth") <= 390
    cards = page.locator(".cards").first
    headings = cards.locator("th").all_text_contents()
    assert [
        cell.partition(":")[0] for cell in cards.locator("tbody tr").first.locator(".heading").all_inner_texts()
    ] == [heading.strip() for heading in headings]


@pytest.mark.skipif(os.name == "nt", reason="it runs the commands for Linux and macOS")
def test_a_visitor_installs_the_course_from_the_site_alone(visit, tmp_path):
    page = visit("lessons/01_derivatives")
    page.get_by_role("link", name="install the course").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the course").click()
    download.value.save_as(tmp_path / download.value.suggested_filename)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.locator("#install-the-course .copybtn").first.click()
    *commands, start_jupyter = page.evaluate("navigator.clipboard.readText()").splitlines()

    # To save minutes, the course's libraries are borrowed from this environment. The course itself is not.
    borrowed = {"PYTHONPATH": sysconfig.get_path("purelib")}
    env = os.environ | borrowed | {"PATH": f"{Path(sys.executable).parent}:{os.defpath}"}
    python = start_jupyter.split()[0]
    for command in [*commands, f"{start_jupyter} --version", f"{python} -c 'import nn; print(nn.__file__)'"]:
        done = subprocess.run(command, shell=True, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    assert Path(done.stdout).is_relative_to(tmp_path)
    assert all((tmp_path / name).is_file() for name in [start_jupyter.split()[-1], "my-lessons/docs/results.md"])


def test_figures_keep_their_white_paper_in_the_dark_theme(visit):
    page = visit("lessons/01_derivatives")
    page.locator(".theme-toggle:visible").click()
    colour = "element => getComputedStyle(element).backgroundColor"
    assert max(map(int, re.findall(r"\d+", page.locator("body").evaluate(colour)))) < 50
    assert page.locator(".paper").first.evaluate(colour) == "rgb(255, 255, 255)"
