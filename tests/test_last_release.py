"""The Python in the last release's docs runs against today's code, with only the upgrade steps of CHANGELOG.md."""

import re
import subprocess

import pytest

from tests.test_docs import ROOT, readers_folder, run_examples, small_encoder  # noqa: F401

RELEASE = "0c18a00"
PAGES = ["README.md", *(f"docs/{name}.md" for name in ["architecture", "commands", "nn", "own-data", "teaching"])]
UPGRADES = {"tests.nn.ops": "nn.testing", "tests.nn.tester": "nn.testing"}
pytestmark = pytest.mark.slow


@pytest.mark.parametrize("page", PAGES)
def test_a_page(page, readers_folder):  # noqa: F811
    shown = subprocess.run(["git", "show", f"{RELEASE}:{page}"], cwd=ROOT, capture_output=True, encoding="utf-8")
    if shown.returncode:
        pytest.skip(f"git cannot read commit {RELEASE} here, as in a shallow clone")
    text = re.sub("|".join(map(re.escape, UPGRADES)), lambda old: UPGRADES[old[0]], shown.stdout)
    run_examples(page.removeprefix("docs/"), re.sub(r"(?m)^.*python -m models\.claims.*\n", "", text))


def test_the_changelog_has_each_upgrade():
    changelog = (ROOT / "CHANGELOG.md").read_text("utf-8")
    assert not [name for name in [*UPGRADES, *UPGRADES.values(), "models.claims"] if name not in changelog]
