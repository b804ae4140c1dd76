"""The twenty bAbI tasks (Weston et al. 2015), with each story put before its question."""

import re
from collections.abc import Sequence
from pathlib import Path

from data import files
from data.download import fetch
from data.errors import InputError
from data.examples import Question, Task

MAX_MEGABYTES = 500

_URL = "https://s3.amazonaws.com/text-datasets/babi_tasks_1-20_v1-2.tar.gz"
_SHA256 = "84f5296ab9a1ad0dc9464e08c491d65cd08830fca3acae9ab86f75e0fb81573c"
# "2 Mary went home." or "3 Where is Mary?<tab>home<tab>2", which ends with the numbers of the lines that tell.
_LINE = re.compile(r"(?P<number>[0-9]{1,9})\s(?P<text>[^\t]+)(?:\t(?P<answer>[^\t]+)\t[0-9\s]+)?")


def load(path: str | Path | None, numbers: Sequence[int]) -> list[Task]:
    """From the official archive or its folder. The last tenth of each training file is held out for validation."""
    for number in numbers:
        if not 1 <= number <= 20:
            raise InputError(f"--babi: there is no task {number}; choose from 1 to 20")
    path = files.expand_home(path or fetch(_URL, _SHA256, "--babi-data FILE"))
    tasks = []
    for number in dict.fromkeys(numbers):
        questions, test = _read(path, number, "train"), _read(path, number, "test")
        cut = len(questions) * 9 // 10
        tasks.append(Task(f"babi{number}", questions[:cut], questions[cut:], test))
    return tasks


def _read(path: Path, task: int, split: str) -> list[Question]:
    name = f"qa{task}_*{split}.txt"
    patterns = [f"en-10k/{name}", f"en/{name}", name]  # the set of 10,000 questions is preferred to that of 1,000
    questions: list[Question] = []
    story: list[str] = []
    previous = characters = 0
    lines = files.read_part(path, patterns, f"bAbI's archive, or a folder with {name}", MAX_MEGABYTES)
    for index, line in enumerate(lines, 1):
        if not line.strip():
            continue
        match = _LINE.fullmatch(line.strip())
        if not match or int(match["number"]) not in (1, previous + 1) or match[0].endswith("?"):
            expected = "the story's next number, then a sentence or a question, its answer and its supporting lines"
            raise InputError(f"{path}: {name}, line {index}: expected {expected}")
        if (previous := int(match["number"])) == 1:
            story = []
        if match["answer"]:
            text = " ".join([*story, match["text"].strip()])
            questions.append(Question(text, match["answer"].strip(), f"babi{task}"))
            if (characters := characters + len(text)) > files.MAX_MEGABYTES * 10**6:
                cause = f"with a story before each, the questions pass the limit of {files.MAX_MEGABYTES} MB"
                raise InputError(f"{path}: {name}, line {index}: {cause}")
        else:
            story.append(match["text"])
    if len(questions) < 2 or "\t" not in lines[-1]:
        raise InputError(f"{path}: {name} is cut off: it needs two questions or more, and must end with one")
    return questions
