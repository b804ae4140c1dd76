import tarfile

import pytest

from data import babi
from data.examples import Question
from tests.data.samples import STORIES, refused, save


def write(folder, text, task=1):
    for split in ("train", "test"):
        save(folder / f"qa{task}_some-name_{split}.txt", text)
    return folder


def test_a_question_follows_its_own_story_so_far(tmp_path):
    (task,) = babi.load(write(tmp_path, STORIES), [1, 1])
    assert task.test == [
        Question("Zoë went home. Where is Zoë?", "home", "babi1"),
        Question("Zoë went home. Zoë left. Is Zoë home?", "no", "babi1"),
        Question("Al ran. Who?", "Al", "babi1"),
    ]
    assert (task.name, task.train, task.validation) == ("babi1", task.test[:2], task.test[2:])


def test_the_larger_english_set_is_preferred_in_an_archive_and_a_folder(tmp_path):
    for name, task, copies in (("en", 1, 1), ("en", 10, 2), ("en-10k", 1, 3), ("hn", 1, 4), ("hn-10k", 10, 5)):
        write(tmp_path / "tasks" / name, STORIES * copies, task)
    with tarfile.open(tmp_path / "tasks.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "tasks", "tasks")
    for path in (tmp_path / "tasks.tar.gz", tmp_path / "tasks", tmp_path):
        assert [(task.name, len(task.test)) for task in babi.load(path, [10, 1])] == [("babi10", 6), ("babi1", 9)]


@pytest.mark.parametrize("line", ["4 Al sat.", "Al sat.", "3 Who?", "3 Who?\tAl"])
def test_a_bad_line_is_named(line, tmp_path):
    with refused("train.txt, line 7"):
        babi.load(write(tmp_path, f"{STORIES}{line}\n{STORIES}"), [1])


def test_there_are_twenty_tasks(tmp_path):
    with refused("no task 21"):
        babi.load(tmp_path, [21])


def test_repeating_a_story_has_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("data.files.MAX_MEGABYTES", 1)
    story = f"1 {'Al ran. ' * 12_500}\n" + "".join(f"{n} Who?\tAl\t1\n" for n in range(2, 100))
    with refused("line 11", "limit of 1 MB"):
        babi.load(write(tmp_path, story), [1])


@pytest.mark.slow
def test_the_real_tasks(shared):
    tasks = babi.load(shared / "babi/tasks_1-20_v1-2.en.tar.gz", range(1, 21))
    assert [len(task.test) for task in tasks] == [1000] * 20
    assert (len(tasks[0].train), len(tasks[0].validation)) == (9000, 1000)
