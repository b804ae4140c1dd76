"""The README and the docs: their links lead somewhere, their commands parse, and their quick examples run."""

import csv
import re
import shlex
import shutil
from functools import partial
from importlib import import_module, invalidate_caches
from pathlib import Path

import pytest

import nn
from data.synthetic import reading, sentiment, shapes
from tests.data.samples import save_workbook
from tests.models.commands import commands_of, run, write_reviews
from tests.models.vision.weights import picture, resnet_layers, write_weights

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
WALK_THROUGHS = ["architecture.md", "own-data.md"]  # every command of these must run
BLOCK = re.compile(r"(?ms)^ *```(\w*)\n(.*?)^ *```$")
every_page = pytest.mark.parametrize("page", PAGES)


def text_of(page):
    return PAGES[page].read_text("utf-8")


def commands_in(text):
    """Each `python -m models.…` or `python -m lessons` that has a command, as (program, words)."""
    for program, line in re.findall(r"python3? -m (models\.\w+|lessons) (.*)", text.replace("\\\n", " ")):
        words = shlex.split(re.split(r" (?:&&|[|>]) ", line)[0], comments=True)
        if words and not words[0].isupper() and words[0] not in ("--help", "…"):
            yield program, words


def parse(program, words):
    """With the real parser. A placeholder such as NAME stands for any one of its flag's choices."""
    parser = commands_of(program)[words[0]]
    choices = {flag: action.choices for flag, action in parser._option_string_actions.items() if action.choices}
    filled = [choices[flag][0] if word.isupper() and flag in choices else word for flag, word in zip(words, words[1:])]
    try:
        return [words[0], *filled], parser.parse_args(filled)
    except SystemExit as stop:
        assert stop.code == 0, f"python -m {program} {shlex.join(words)} does not parse"  # 0 is --help
        return words, None


@every_page
def test_every_link_leads_somewhere(page):
    def anchors(path):
        headings = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8"))
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", text_of(page)):
        target = PAGES[page].parent / name if name else PAGES[page]
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
            broken.append((name, anchor))
    assert not broken


def test_the_reference_names_all_of_the_engine():
    assert not [name for name in nn.__all__ if not re.search(rf"`(nn\.)?{name}\b", text_of("nn.md"))]


def test_every_command_that_is_shown_parses():
    shown = []
    for text in map(text_of, PAGES):
        in_prose = [span.replace("\n", " ") for span in re.findall(r"`([^`]+)`", BLOCK.sub("", text))]
        shown += commands_in("\n".join([*(code for _, code in BLOCK.findall(text)), *in_prose]))
    assert len(shown) > 40
    for program, words in shown:
        parse(program, words)


def test_a_stale_command_would_be_noticed():
    [command] = commands_in("a && .venv/bin/python -m models.ateam train \\\n  --unit 2 # and more")
    with pytest.raises(AssertionError, match="train --unit 2 does not parse"):
        parse(*command)


class NeedsDownload(BaseException):
    """No command catches it."""


@pytest.fixture(scope="module")
def small_encoder(tmp_path_factory):
    return write_weights(tmp_path_factory.mktemp("encoder") / "small.safetensors", resnet_layers(width=2))


@pytest.fixture
def readers_folder(tmp_path, monkeypatch, no_pictures, small_encoder):
    """The files that the pages tell their reader to have. It is offline, and the built-in tasks are small."""

    def no_download(*_, **__):
        raise NeedsDownload

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    lines = write_reviews(Path("reviews.csv"), 20).read_text("utf-8").splitlines()
    save_workbook(Path("reviews.xlsx"), Sheet=csv.reader(lines))
    monkeypatch.setattr("pooch.retrieve", no_download)
    monkeypatch.setattr("models.vision.encoder._download", lambda _: small_encoder)
    for task in (reading, sentiment, shapes):
        monkeypatch.setattr(task, "generate", partial(task.generate, train=40, validation=10))
    [table] = [code for language, code in BLOCK.findall(text_of("own-data.md")) if language == "csv"]
    Path("pets.csv").write_text(table, "utf-8")
    Path("new.csv").write_text("question,image\nWhat animal is this?,felix.jpg\n", "utf-8")
    for seed, name in enumerate(["photos/tom.jpg", "photos/garden/rex.jpg", "new/felix.jpg"]):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        picture(seed).save(name)
    shutil.copy(ROOT / "tests/data/features-v1.safetensors", "example.safetensors")


def lacks_a_file(arguments):
    read = [value for name, value in vars(arguments).items() if name not in ("out", "predictions", "plot")]
    paths = [item for value in read for item in (value if isinstance(value, list) else [value])]
    return any(not Path(p).exists() for p in paths if isinstance(p, Path) or (type(p) is str and Path(p).is_absolute()))


def try_command(program, words):
    """Whether it ran. Training takes one step. Building a lesson takes too long."""
    words, arguments = parse(program, words)
    if (program, words[0]) == ("lessons", "copy") and not arguments.private:  # test_private.py has a teacher's files
        import_module("lessons.__main__").main(words)
        return True
    if program == "lessons" or not arguments or arguments.device == "cuda":
        return False
    if lacks_a_file(arguments):
        return False
    try:
        status, _, err = run(program.removeprefix("models."), *words, *["--max-steps", 1] * ("max_steps" in arguments))
    except NeedsDownload:
        return False
    assert status == 0, f"python -m {program} {shlex.join(words)}\n{err}"
    return True


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(text_of(page))])
def test_the_quick_examples_run_from_top_to_bottom(page, readers_folder):
    run_examples(page, text_of(page))


def run_examples(page, text):
    names = {}  # a page's Python blocks build on one another
    for language, code in BLOCK.findall(text):
        if language == "python":
            if file := re.match(r"# (\w+\.py)\n", code):  # the page tells its reader to save this block
                Path(file[1]).write_text(code, "utf-8")
                invalidate_caches()
            exec(compile(code, page, "exec"), names)
        elif language not in ("bat", "powershell"):
            for command in commands_in(code):
                assert try_command(*command) or page not in WALK_THROUGHS, f"{command} could not be run"
