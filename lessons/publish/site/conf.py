"""Sphinx's settings. Sphinx runs this file."""

from collections import Counter

from docutils import nodes
from sphinx.application import Sphinx

from lessons.publish.site.pages import anchor

project = html_title = "Attention by Hand"
extensions = [
    "myst_parser",
    "sphinx.ext.mathjax",
    "sphinx-mathjax-offline",
    "sphinx.ext.githubpages",
    "sphinx_copybutton",
]
source_suffix = {".md": "markdown"}
smartquotes = False
highlight_language = "text"
suppress_warnings = ["misc.highlighting_failure", "myst.header"]

myst_enable_extensions = ["dollarmath"]
myst_dmath_allow_labels = False
myst_all_links_external = True  # pages.py has already checked them, and led them to the site's pages
mathjax3_config = {
    "tex": {"packages": {"[-]": ["noundefined"]}},  # an unknown command is an error, not red text
    "options": {"enableMenu": False},  # some of its entries load files from another host
}

html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["site.css"]
html_js_files = [("site.js", {"defer": "defer"})]
copybutton_selector = "div[class^=highlight-] pre"  # code and commands, and not what they print
copybutton_prompt_text = "$ "
copybutton_line_continuation_character = "\\"
html_copy_source = html_use_index = html_show_copyright = html_scaled_image_link = False


def _add_anchors(app: Sphinx, page: nodes.document) -> None:
    """Give each heading the anchor that it has on GitHub, since the links are written for GitHub."""
    earlier: Counter[str] = Counter()
    for section in page.findall(nodes.section):
        name = anchor(section[0].astext())
        section["ids"] = [f"{name}-{earlier[name]}" if earlier[name] else name]
        earlier[name] += 1


def setup(app: Sphinx) -> None:
    app.connect("doctree-read", _add_anchors, priority=100)  # before the table of contents is made
