import os
import shutil

import pytest

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-gpu",  # without a GPU, imitating one costs much CPU time
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="module")
def browser():
    """Chromium, driven by playwright. Without them a test is skipped, unless REQUIRE_CHROMIUM is set.

    It closes after each file of tests, because playwright's event loop would stop nbclient from starting its own.
    """
    program = shutil.which("chromium")
    if not os.environ.get("REQUIRE_CHROMIUM"):
        pytest.importorskip("playwright")
        if not program:
            pytest.skip("there is no chromium on PATH")
    assert program, "REQUIRE_CHROMIUM is set, but there is no chromium on PATH"
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=program, args=OFFLINE, ignore_default_args=["--hide-scrollbars"], timeout=120_000
        )
        yield chromium
        chromium.close()
