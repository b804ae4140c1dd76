"""The built site, served under a sub-path, in Chromium."""

import ast
import re
from functools import cache
from html.parser import HTMLParser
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
    *["index", "search", "models/shipped/fabir/pretrained/README", "nn/index"],
    *["nn/gru.py", "tests/models/fabir/test_conv_attention.py"],  # all the pages of source are alike
]
TARGET_STARTS_IN_VIEW = """() => {
  const top = document.querySelector(":target").getBoundingClientRect().top;
  return 0 < top && top < innerHeight;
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
            page.evaluate("window.MathJax?.startup.promise")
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
    page.set_viewport_size({"width": 390, "height": 844})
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
        <span class="math">\(\nothing\)</span> <div class="math">\[{"x + " * 25}x\]</div> <p>$x</p>
        <pre>{"x" * 120}</pre> <p style="width: 400px">d</p></article>"""
    page = site / "lessons/bad.html"
    page.write_text((site / "lessons/01_derivatives.html").read_text("utf-8").replace("</article>", bad), "utf-8")
    found = [*broken_links(site, page), *faults(visit("lessons/bad"))]
    page.unlink()
    assert len(found) == 9 and kinds(found) == {
        *["broken link", "broken anchor", "formula error", "formula cut off", "not typeset"],
        *["code or table cut off", "no alt text", "scrolls sideways"],
    }


def test_a_request_to_another_server_would_be_noticed(browser, tmp_path):
    with serving(tmp_path) as ours, serving(tmp_path) as other:
        (tmp_path / "index.html").write_text(f'<script src="{other}/library.js"></script>')
        with pytest.raises(AssertionError, match="another host"), window(browser, ours) as page:
            page.goto(ours)


def test_search_finds_a_term(visit):
    def results(term):
        page = visit("index")
        page.get_by_role("textbox", name="Search").fill(term)
        page.keyboard.press("Enter")
        page.locator(".search-summary", has_text=re.compile("finished|did not match")).wait_for()
        return page.locator(".search a").evaluate_all("links => links.map(link => link.pathname)")

    assert {"/course/lessons/06_adam.html", "/course/nn/adam.py.html"} <= set(results("Adam"))
    assert results("xylophone") == []


def test_an_equation_leads_to_the_lines_of_its_code_and_its_test(site, visit):
    assert all("#" in tag["href"] for tag in tags(site / "docs/equations.html") if ".py.html" in tag.get("href", ""))
    for name, file in [("smoothed", "models/fabir/spans.py"), ("test_f1", "tests/data/test_squad.py")]:
        page = visit("docs/equations")
        page.get_by_role("link", name=name, exact=True).first.click()
        page.wait_for_url(f"**/{file}.html#{name}")
        [function] = [node for node in ast.parse((ROOT / file).read_bytes()).body if getattr(node, "name", "") == name]
        assert ast.dump(ast.parse(page.locator(":target").text_content()).body[0]) == ast.dump(function)
        page.wait_for_function(TARGET_STARTS_IN_VIEW)  # the theme scrolls smoothly, so it takes a moment


def test_a_lesson_opens_one_solution_on_request_and_can_be_downloaded(visit):
    page = visit("lessons/01_derivatives")
    assert not page.locator("details[open]").count() and page.locator("details.drawing").count()
    page.get_by_text("Solution of exercise 1.2").click()
    assert page.locator("details.solution").count() > 2 and page.locator("details[open]").count() == 1
    with page.expect_download() as download:
        page.get_by_text("Download this lesson").click()
    assert nbformat.read(download.value.path(), 4).metadata.lesson.name == "01_derivatives"


def test_figures_keep_their_white_paper_in_the_dark_theme(visit):
    page = visit("lessons/01_derivatives")
    page.locator(".theme-toggle:visible").click()
    colour = "element => getComputedStyle(element).backgroundColor"
    assert max(map(int, re.findall(r"\d+", page.locator("body").evaluate(colour)))) < 50
    assert page.locator(".paper").first.evaluate(colour) == "rgb(255, 255, 255)"
