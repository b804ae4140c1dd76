"""What a reader would see as a fault, in JupyterLab and on the site alike."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

UNFOLD = "root => root.querySelectorAll('details').forEach(details => details.open = true)"
FORMULA_FAULTS = r"""root => {
  const faults = [];
  for (const box of root.querySelectorAll(".jp-RenderedMarkdown, article")) {
    const edge = box.getBoundingClientRect().right - parseFloat(getComputedStyle(box).paddingRight);
    for (const math of box.querySelectorAll("mjx-container > mjx-math")) {
      const name = math.parentElement.textContent.normalize("NFKC").slice(0, 60);
      // JupyterLab shows an unknown command in red.
      if (math.querySelector("mjx-merror, mjx-mtext[style*=red]")) faults.push(`formula error: ${name}`);
      const extra = Math.round(math.getBoundingClientRect().right - edge);
      if (extra > 1) faults.push(`formula cut off: ${name} (by ${extra} px)`);
    }
    const prose = box.cloneNode(true);
    prose.querySelectorAll("pre, code, script, style, mjx-container").forEach(part => part.remove());
    for (const [text] of prose.textContent.matchAll(/(\$|\\[a-zA-Z([]).{0,40}/g)) faults.push(`not typeset: ${text}`);
  }
  return faults;
}"""
CODE_FAULTS = r"""root => [...root.querySelectorAll("pre, .cm-scroller, .table-wrapper, .output")]
  .filter(box => box.scrollWidth > box.clientWidth + 1)
  .map(box => `code or table cut off: ${box.innerText.split("\n").sort((a, b) => b.length - a.length)[0]}`)"""


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def serving(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def window(browser, origin):
    """A window of 1024 px. A request to anywhere but the origin fails the test."""
    requests = []
    with browser.new_context(viewport={"width": 1024, "height": 768}) as context:
        context.set_default_timeout(120_000)
        context.on("request", lambda request: requests.append(request.url))
        yield context.new_page()
    elsewhere = [url for url in requests if not url.startswith((f"{origin}/", "data:", "blob:"))]
    assert not elsewhere, f"requests to another host: {elsewhere}"


def changes_when_used(figure):
    """Whether the picture in this iframe changes when its first slider or menu is set to its last value."""
    picture = figure.content_frame.locator("svg, #passage").first
    before = picture.inner_html()
    figure.content_frame.locator("input[type=range], select").first.press("End")
    return picture.is_visible() and picture.inner_html() != before


def kinds(faults):
    return {fault.partition(":")[0] for fault in faults}
