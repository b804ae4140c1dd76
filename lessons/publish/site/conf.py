"""Sphinx's settings. Sphinx runs this file."""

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
    """Give each heading the anchor that it has on GitHub too, since the links are written for GitHub."""
    for section in page.findall(nodes.section):
        if (name := anchor(section[0].astext())) not in page.ids:
            section["ids"].append(name)
            page.ids[name] = section


def setup(app: Sphinx) -> None:
    app.connect("doctree-read", _add_anchors)
